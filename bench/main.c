/* bench WEIR [SECTION...]: runs the sections named, or all. docs/performance.md has the method. */
#include <stdio.h>
#include <string.h>

#include "bench/objects.h"

static bool is_wanted(const char *section, int count, const char *const *names)
{
    for (int i = 0; i < count; i++)
        if (strcmp(names[i], section) == 0)
            return true;
    return count == 0;
}

static void print_device(void *context, const weir_device_info *device)
{
    (void)context;
    printf("  %-10s  %s\n", device->name, device->detail);
}

int main(int argc, char **argv)
{
    static const char *const sections[] = {
        "breadth",       "calls",       "command",    "dedup-command", "codec-command",
        "codec-library", "anchors",     "density",    "link",          "dedup-library",
        "cpu",           "kernel",      "streams",    "hybrid",        "auto",
        "tasks",         "ready-tasks", "fake-tasks", "veth"};
    const int known = sizeof sections / sizeof *sections;
    const int count = argc - 2;
    const char *const *names = (const char *const *)argv + 2;
    bool is_understood = count >= 0;
    for (int i = 0; i < count; i++)
        is_understood &= is_wanted(names[i], known, sections);
    if (!is_understood) {
        fputs("usage: bench WEIR", stderr);
        for (int i = 0; i < known; i++)
            fprintf(stderr, " [%s]", sections[i]);
        fputc('\n', stderr);
        return 1;
    }

    /* First, because a child's peak memory starts from its parent's. */
    if (is_wanted("breadth", count, names))
        bench_breadth(argv[1]);
    if (is_wanted("command", count, names))
        bench_command(argv[1]);
    if (is_wanted("dedup-command", count, names))
        bench_dedup_command(argv[1]);
    if (is_wanted("auto", count, names))
        bench_auto(argv[1]);
    if (is_wanted("codec-command", count, names))
        bench_codec_command(argv[1]);
    if (is_wanted("codec-library", count, names))
        bench_codec_library();
    if (is_wanted("anchors", count, names))
        bench_anchors();
    if (is_wanted("density", count, names))
        bench_density();
    object_capture_remove();
    if (is_wanted("calls", count, names))
        bench_calls(argv[1]);
    if (is_wanted("link", count, names))
        bench_link();
    if (is_wanted("dedup-library", count, names))
        bench_dedup_library();
    if (is_wanted("cpu", count, names))
        bench_cpu();
    if (is_wanted("hybrid", count, names))
        bench_hybrid();
    if (is_wanted("ready-tasks", count, names))
        bench_ready_tasks();
    if (is_wanted("fake-tasks", count, names))
        bench_tasks_fake();
#ifdef WEIR_WITH_CUDA
    if (is_wanted("tasks", count, names) && has_gpu())
        bench_cuda_tasks();
    if (is_wanted("kernel", count, names) && has_gpu())
        bench_cuda_kernel();
    if (is_wanted("streams", count, names) && has_gpu())
        bench_cuda_streams();
#endif
    if (is_wanted("veth", count, names))
        bench_veth(argv[1]);
    print_heading("Measured on %u cores%s", core_count(),
                  has_gpu() ? "" : ", without the GPU figures");
    weir_list_devices(print_device, NULL);
    return 0;
}
