/* `weir dedup`, from start to exit, on cached files. */
#include <string.h>

#include "bench/child.h"

enum { MAX_ARGUMENTS = 16, RUNS = 5 };

struct capture {
    const char *weir, *path;
    weir_trace_totals totals;
};

struct dedup_run {
    const struct capture *capture;
    const char *options[3];
    bool leaves_out_startup;
    double peak_mebibytes;
};

static struct capture prepare(const char *weir, weir_trace_options options)
{
    const char *path = scratch_path(SCRATCH_INPUT);
    return (struct capture){weir, path, generate_capture(path, &options)};
}

static double run_weir(void *context)
{
    struct dedup_run *run = context;
    const char *arguments[MAX_ARGUMENTS] = {run->capture->weir, "dedup",        "-q", "-r",
                                            run->capture->path, "--stats-json", "-"};
    memcpy(arguments + 7, run->options, sizeof run->options);
    scratch_path(SCRATCH_OUTPUT);
    const struct child child = child_run(arguments);
    require_duplicates(stats_count(child.stats, "duplicates"), stats_count(child.stats, "evicted"),
                       run->capture->totals.duplicates);
    run->peak_mebibytes = child.peak_mebibytes;
    return child_finish(child, run->leaves_out_startup);
}

static double run_peer(void *arguments)
{
    scratch_path(SCRATCH_OUTPUT);
    return child_finish(child_run(arguments), false);
}

static double weir_rate(struct dedup_run *run)
{
    return gigabytes_a_second(run->capture->totals.frame_bytes,
                              median_seconds(run_weir, run, RUNS));
}

static double peer_rate(const struct capture *capture, const char **arguments, int runs)
{
    return gigabytes_a_second(capture->totals.frame_bytes,
                              median_seconds(run_peer, arguments, runs));
}

static void bench_file_to_file(const char *weir, const char *what, weir_trace_options options)
{
    const struct capture capture = prepare(weir, options);
    const char *out = scratch_path(SCRATCH_OUTPUT);
    const double rate = weir_rate(&(struct dedup_run){&capture, .options = {"-w", out}});
    print_figure(what, rate, "GB/s", "cp",
                 peer_rate(&capture, (const char *[]){"cp", capture.path, out, NULL}, RUNS));
    const char *editcap[] = {
        "sh",         "-c", "editcap -d -F nsecpcap \"$0\" \"$1\" >/dev/null 2>&1",
        capture.path, out,  NULL};
    if (has_program("editcap"))
        print_figure(what, rate, "GB/s", "editcap -d", peer_rate(&capture, editcap, 1));
}

static void bench_counting(const char *weir)
{
    print_heading("weir dedup, only counting, on a cached pcap of mixed sizes at 25 Mpps");
    const struct capture capture =
        prepare(weir, trace_with_copies(MIXED_SIZES, 10 * MILLION, 25 * MILLION));
    const char *fingerprint[] = {weir, "fingerprint", "-q", "-r", capture.path, NULL};
    struct dedup_run run = {.capture = &capture};
    print_figure("defaults", weir_rate(&run), "GB/s", "weir fingerprint",
                 peer_rate(&capture, fingerprint, RUNS));
    print_figure("peak resident memory", run.peak_mebibytes, "MiB", NULL, 0);
    if (child_has_gpu()) {
        run = (struct dedup_run){&capture, {"--backend=cuda"}, .leaves_out_startup = true};
        print_figure("cuda, first read to last result", weir_rate(&run), "GB/s", NULL, 0);
    }
}

void bench_dedup_command(const char *weir)
{
    print_heading("weir dedup, file to file, on 2 cores, at 2 Mpps");
    const cpu_set_t all = keep_to_cores(2);
    bench_file_to_file(weir, "mixed sizes",
                       trace_with_copies(MIXED_SIZES, 2 * MILLION, 2 * MILLION));
    bench_file_to_file(weir, "64-byte packets", trace_with_copies(64, 4 * MILLION, 2 * MILLION));
    confine_every_thread(&all);
    bench_counting(weir);
}
