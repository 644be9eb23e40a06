/* The whole command, from start to exit, on cached files. */
#include <pcap/pcap.h>
#include <string.h>

#include "bench/child.h"

enum { MAX_ARGUMENTS = 16 };

struct command {
    const char *weir, *path;
    const char *options[4];
    struct answer expected;
    bool leaves_out_startup;
    double peak_mebibytes;
};

static struct child fingerprint(const struct command *command)
{
    const char *arguments[MAX_ARGUMENTS] = {command->weir, "fingerprint",  "-q", "-r",
                                            command->path, "--stats-json", "-"};
    memcpy(arguments + 7, command->options, sizeof command->options);
    return child_run(arguments);
}

static double run_command(void *context)
{
    struct command *command = context;
    struct child child = fingerprint(command);
    require_answer(stats_answer(child.stats), command->expected);
    if (child.peak_mebibytes > command->peak_mebibytes)
        command->peak_mebibytes = child.peak_mebibytes;
    return child_finish(child, command->leaves_out_startup);
}

static double run_empty_libpcap_loop(void *context)
{
    const struct command *command = context;
    char cause[PCAP_ERRBUF_SIZE];
    double start = seconds_now();
    pcap_t *capture = pcap_open_offline(command->path, cause);
    if (!capture)
        die("%s", cause);
    struct pcap_pkthdr *header;
    const u_char *frame;
    while (pcap_next_ex(capture, &header, &frame) == 1)
        continue;
    pcap_close(capture);
    return seconds_now() - start;
}

static double run_version(void *context)
{
    const struct command *command = context;
    return child_finish(child_run((const char *[]){command->weir, "--version", NULL}), false);
}

/* Makes a capture of mixed sizes, and has the scalar kernel find its answer. */
static struct command prepare(const char *weir, uint64_t size, uint64_t *bytes)
{
    struct command command = {.weir = weir, .path = scratch_path(SCRATCH_INPUT)};
    weir_trace_options options = weir_trace_defaults();
    options.file_bytes = size;
    *bytes = generate_capture(command.path, &options).file_bytes;
    struct child scalar = fingerprint(
        &(struct command){.weir = weir, .path = command.path, .options = {"--isa", "scalar"}});
    command.expected = stats_answer(scalar.stats);
    json_decref(scalar.stats);
    return command;
}

void bench_command(const char *weir)
{
    uint64_t bytes = 0;
    const struct command large = prepare(weir, UINT64_C(8) << 30, &bytes);
    print_heading("The whole command, on a cached 8 GiB pcap of mixed sizes");
    struct command command = large;
    const char *peer = "an empty libpcap loop";
    double libpcap = gigabytes_a_second(bytes, median_seconds(run_empty_libpcap_loop, &command, 1));

    double seconds = median_seconds(run_command, &command, 5);
    print_figure("defaults, summary only", gigabytes_a_second(bytes, seconds), "GB/s", peer,
                 libpcap);
    command.options[0] = "--write=/dev/null";
    seconds = median_seconds(run_command, &command, 3);
    print_figure("text to /dev/null", gigabytes_a_second(bytes, seconds), "GB/s", peer, libpcap);
    print_figure("peak resident memory", command.peak_mebibytes, "MiB", NULL, 0);

    if (child_has_gpu()) {
        command = large;
        command.options[0] = "--backend=cuda";
        seconds = median_seconds(run_command, &command, 3);
        print_figure("cuda, start to exit", gigabytes_a_second(bytes, seconds), "GB/s", peer,
                     libpcap);
        command.leaves_out_startup = true;
        seconds = median_seconds(run_command, &command, 5);
        print_figure("cuda, first read to last result", gigabytes_a_second(bytes, seconds), "GB/s",
                     peer, libpcap);
        print_figure("cuda, peak resident memory", command.peak_mebibytes, "MiB", NULL, 0);
    }

    command = prepare(weir, 100000, &bytes);
    print_figure("defaults, on a 100 KB file", 1e3 * median_seconds(run_command, &command, 51),
                 "ms", "weir --version", 1e3 * median_seconds(run_version, &command, 51));
}
