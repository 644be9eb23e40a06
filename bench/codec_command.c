/* `weir encode` and `weir decode` on the object workload, from start to exit, beside zstd. */
#include <stdio.h>
#include <sys/stat.h>

#include "bench/child.h"
#include "bench/objects.h"

enum { RUNS = 3 };

/* A run whose output was decoded and compared with the input. */
struct checked_run {
    const char *weir, *backend; /* the option that chooses it */
    const char *original, *encoded;
    uint64_t original_size, encoded_size, redundant_bytes;
};

struct codec_run {
    const struct checked_run *checked;
    bool decodes;
    uint64_t encoded_size;
    double peak_mebibytes;
};

/* The script has the command as $0, the original as $1, and the encoded file as $2. */
static struct child run_script(const struct checked_run *checked, const char *script)
{
    return child_run((const char *[]){"bash", "-o", "pipefail", "-c", script, checked->weir,
                                      checked->original, checked->encoded, NULL});
}

static struct checked_run check_round_trip(const char *weir, const char *backend)
{
    const struct object_capture *capture = object_capture();
    struct checked_run checked = {
        .weir = weir,
        .backend = backend,
        .original = capture->path,
        .encoded = scratch_path(SCRATCH_OUTPUT),
        .original_size = capture->totals.file_bytes,
    };
    const struct child child =
        child_run((const char *[]){weir, "encode", backend, "-q", "-r", checked.original, "-w",
                                   checked.encoded, "--stats-json", "-", NULL});
    checked.encoded_size = stats_count(child.stats, "bytes_out");
    checked.redundant_bytes = stats_count(child.stats, "redundant_bytes");
    child_finish(child, false);
    child_finish(run_script(&checked, "\"$0\" decode -q -r \"$2\" -w - | cmp - \"$1\" >&2"), false);
    return checked;
}

/* The decoder checks every frame's content itself. */
static double run_weir(void *context)
{
    struct codec_run *run = context;
    const struct checked_run *checked = run->checked;
    const struct child child = child_run(
        (const char *[]){checked->weir, run->decodes ? "decode" : "encode", "-q", "-r",
                         run->decodes ? checked->encoded : checked->original, "-w", "/dev/null",
                         "--stats-json", "-", run->decodes ? NULL : checked->backend, NULL});
    if (stats_count(child.stats, run->decodes ? "bytes_out" : "bytes_in") != checked->original_size)
        die("wrong result: not the size of the original");
    if (stats_count(child.stats, "batches_redone") > 0)
        die("the GPU was given up");
    run->encoded_size = stats_count(child.stats, run->decodes ? "bytes_in" : "bytes_out");
    require_like_checked_run(run->encoded_size, checked->encoded_size, "bytes encoded");
    require_like_checked_run(stats_count(child.stats, "redundant_bytes"), checked->redundant_bytes,
                             "bytes matched");
    run->peak_mebibytes = child.peak_mebibytes;
    return child_finish(child, false);
}

/* A `zstd_rate` of 0 is none. */
static void print_runs(const char *what, const struct checked_run *checked, bool decodes,
                       double zstd_rate)
{
    struct codec_run run = {.checked = checked, .decodes = decodes};
    const double seconds = median_seconds_cold(run_weir, &run, RUNS);
    const char *peer = decodes ? "zstd -d --long=31" : "zstd -1 --long=31";
    print_figure(what, gigabytes_a_second(checked->original_size, seconds), "GB/s",
                 zstd_rate > 0 ? peer : NULL, zstd_rate);
    if (!decodes)
        print_figure("  output, of the input", percent(run.encoded_size, checked->original_size),
                     "%", NULL, 0);
    print_figure("  peak resident memory", run.peak_mebibytes, "MiB", NULL, 0);
}

struct zstd_figures {
    double encode_rate, decode_rate;
    uint64_t size;
};

/* It is slow, so one run gives its time, its size and its decoder's input. It writes on a
 * thread of its own. */
static struct zstd_figures bench_zstd(const struct object_capture *capture)
{
    const char *encoded = scratch_path(SCRATCH_OUTPUT);
    char threads[16];
    snprintf(threads, sizeof threads, "-T%u", core_count());
    const struct child encoder = child_run((const char *[]){
        "zstd", "-q", "-1", "--long=31", threads, capture->path, "-o", encoded, NULL});
    const struct child decoder = child_run(
        (const char *[]){"zstd", "-q", "-d", "--long=31", encoded, "-o", "/dev/null", NULL});
    struct stat status;
    if (stat(encoded, &status) != 0)
        die("zstd wrote nothing");
    print_figure("zstd's peak resident memory, encoding", encoder.peak_mebibytes, "MiB", NULL, 0);
    print_figure("  decoding", decoder.peak_mebibytes, "MiB", NULL, 0);
    return (struct zstd_figures){
        gigabytes_a_second(capture->totals.file_bytes, child_finish(encoder, false)),
        gigabytes_a_second(capture->totals.file_bytes, child_finish(decoder, false)),
        (uint64_t)status.st_size,
    };
}

static void print_size_through_zstd(const struct checked_run *checked, uint64_t zstd_size)
{
    const struct child child = run_script(
        checked, "size=$(zstd -q -1 -T0 <\"$2\" | wc -c) && echo \"{\\\"size\\\": $size}\"");
    const uint64_t size = stats_count(child.stats, "size");
    child_finish(child, false);
    print_figure("the encoded file through zstd -1", (double)size / 1e6, "MB", "zstd -1 --long=31",
                 (double)zstd_size / 1e6);
    print_figure("  larger than that by", percent(size, zstd_size) - 100, "%", NULL, 0);
}

void bench_codec_command(const char *weir)
{
    const struct object_capture *capture = object_capture();
    print_heading("weir encode and decode, file to /dev/null: %.2f GB of objects, %.2f GB repeated",
                  (double)capture->totals.file_bytes / 1e9,
                  (double)capture->totals.repeated_bytes / 1e9);
    const struct zstd_figures zstd =
        has_program("zstd") ? bench_zstd(capture) : (struct zstd_figures){0};
    const struct checked_run cpu = check_round_trip(weir, "--backend=cpu");
    print_runs("encode on all cores", &cpu, false, zstd.encode_rate);
    print_runs("decode on all cores", &cpu, true, zstd.decode_rate);
    if (zstd.size > 0)
        print_size_through_zstd(&cpu, zstd.size);
    const cpu_set_t all = keep_to_cores(1);
    print_runs("encode on one core", &cpu, false, 0);
    print_runs("decode on one core", &cpu, true, zstd.decode_rate);
    confine_every_thread(&all);
    if (child_has_gpu()) {
        const struct checked_run cuda = check_round_trip(weir, "--backend=cuda");
        print_runs("encode with cuda", &cuda, false, zstd.encode_rate);
    }
    scratch_path(SCRATCH_OUTPUT);
}
