/* bench WEIR [SECTION...]: runs the sections named, or all. docs/performance.md has the method. */
#include <stdio.h>
#include <string.h>

#include "bench/objects.h"

/* Those that run the command come first, because a child's peak memory starts from its parent's. */
static const struct section {
    const char *name;
    void (*run_command)(const char *weir);
    void (*run)(void);
    bool shares_objects, needs_gpu;
} sections[] = {
    {"breadth", .run_command = bench_breadth},
    {"command", .run_command = bench_command},
    {"dedup-command", .run_command = bench_dedup_command},
    {"auto", .run_command = bench_auto},
    {"codec-command", .run_command = bench_codec_command, .shares_objects = true},
    {"codec-library", .run = bench_codec_library, .shares_objects = true},
    {"anchors", .run = bench_anchors, .shares_objects = true},
    {"density", .run = bench_density, .shares_objects = true},
    {"calls", .run_command = bench_calls},
    {"link", .run = bench_link},
    {"dedup-library", .run = bench_dedup_library},
    {"cpu", .run = bench_cpu},
    {"hybrid", .run = bench_hybrid},
    {"ready-tasks", .run = bench_ready_tasks},
    {"fake-tasks", .run = bench_tasks_fake},
#ifdef WEIR_WITH_CUDA
    {"tasks", .run = bench_cuda_tasks, .needs_gpu = true},
    {"kernel", .run = bench_cuda_kernel, .needs_gpu = true},
    {"streams", .run = bench_cuda_streams, .needs_gpu = true},
#endif
    {"veth", .run_command = bench_veth},
};
enum { SECTIONS = sizeof sections / sizeof *sections };

static void choose(const char *name, bool *is_chosen)
{
    for (size_t i = 0; i < SECTIONS; i++)
        if (strcmp(sections[i].name, name) == 0) {
            is_chosen[i] = true;
            return;
        }
    fputs("usage: bench WEIR", stderr);
    for (size_t i = 0; i < SECTIONS; i++)
        fprintf(stderr, " [%s]", sections[i].name);
    die("%s", "");
}

static void run_section(const struct section *section, const char *weir)
{
    if (!section->shares_objects)
        object_capture_remove();
    if (section->run_command)
        section->run_command(weir);
    else if (!section->needs_gpu || has_gpu())
        section->run();
}

static void print_device(void *context, const weir_device_info *device)
{
    (void)context;
    printf("  %-10s  %s\n", device->name, device->detail);
}

int main(int argc, char **argv)
{
    bool is_chosen[SECTIONS] = {0};
    if (argc < 2)
        choose("", is_chosen);
    for (int i = 2; i < argc; i++)
        choose(argv[i], is_chosen);
    for (size_t i = 0; i < SECTIONS; i++)
        if (is_chosen[i] || argc == 2)
            run_section(&sections[i], argv[1]);
    print_heading("Measured on %u cores%s", core_count(),
                  has_gpu() ? "" : ", without the GPU figures");
    weir_list_devices(print_device, NULL);
    return 0;
}
