/* The whole command, from start to exit, on cached files. */
#include <fcntl.h>
#include <jansson.h>
#include <pcap/pcap.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/bench.h"

enum { MAX_ARGUMENTS = 16 };

struct command {
    const char *weir, *path;
    const char *options[4];
    struct answer expected;
    bool leaves_out_startup;
    double peak_mebibytes;
};

/* Gives the object that --stats-json wrote, or NULL if the command failed. */
static json_t *spawn(const char *const *arguments, struct rusage *usage)
{
    int stats[2];
    pid_t child = 0;
    posix_spawn_file_actions_t actions;
    if (pipe2(stats, O_CLOEXEC) || posix_spawn_file_actions_init(&actions) ||
        posix_spawn_file_actions_adddup2(&actions, stats[1], STDOUT_FILENO) ||
        posix_spawn(&child, arguments[0], &actions, NULL, (char *const *)arguments, environ))
        die("cannot run %s", arguments[0]);
    posix_spawn_file_actions_destroy(&actions);
    close(stats[1]);

    int status = 0;
    wait4(child, &status, 0, usage);
    char text[4096];
    ssize_t size = read(stats[0], text, sizeof text);
    close(stats[0]);
    return status == 0 && size > 0 ? json_loadb(text, (size_t)size, 0, NULL) : NULL;
}

static json_t *fingerprint(const struct command *command, struct rusage *usage)
{
    const char *arguments[MAX_ARGUMENTS] = {command->weir, "fingerprint",  "-q", "-r",
                                            command->path, "--stats-json", "-"};
    memcpy(arguments + 7, command->options, sizeof command->options);
    json_t *stats = spawn(arguments, usage);
    if (!stats)
        die("%s fingerprint failed", command->weir);
    return stats;
}

static struct answer answer_in(const json_t *stats)
{
    return (struct answer){
        (uint64_t)json_integer_value(json_object_get(stats, "fingerprints")),
        strtoull(json_string_value(json_object_get(stats, "fingerprints_xor")), NULL, 16),
    };
}

static double run_command(void *context)
{
    struct command *command = context;
    struct rusage usage;
    double start = seconds_now();
    json_t *stats = fingerprint(command, &usage);
    double seconds = seconds_now() - start;

    require_answer(answer_in(stats), command->expected);
    if (command->leaves_out_startup)
        seconds = json_number_value(json_object_get(stats, "run_seconds"));
    if ((double)usage.ru_maxrss / 1024 > command->peak_mebibytes)
        command->peak_mebibytes = (double)usage.ru_maxrss / 1024;
    json_decref(stats);
    return seconds;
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
    double start = seconds_now();
    spawn((const char *[]){command->weir, "--version", NULL}, NULL);
    return seconds_now() - start;
}

/* Makes a capture of mixed sizes, and has the scalar kernel find its answer. */
static struct command prepare(const char *weir, const char *size, uint64_t *bytes)
{
    struct command command = {.weir = weir, .path = scratch_capture()};
    json_t *made = spawn((const char *[]){weir, "generate", "-q", "-w", command.path, "--size",
                                          size, "--stats-json", "-", NULL},
                         NULL);
    if (!made)
        die("cannot make a capture of %s; set TMPDIR to a folder with room", size);
    json_decref(made);
    json_t *stats = fingerprint(
        &(struct command){.weir = weir, .path = command.path, .options = {"--isa", "scalar"}},
        NULL);
    command.expected = answer_in(stats);
    *bytes = (uint64_t)json_integer_value(json_object_get(stats, "input_bytes"));
    json_decref(stats);
    return command;
}

/* Asks a child, so that this process stays small. */
static bool can_use_cuda(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(has_gpu() ? 0 : 1);
    int status = 1;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        die("cannot look for a GPU");
    return status == 0;
}

void bench_command(const char *weir)
{
    uint64_t bytes = 0;
    const struct command large = prepare(weir, "8GiB", &bytes);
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

    if (can_use_cuda()) {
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

    command = prepare(weir, "100KB", &bytes);
    print_figure("defaults, on a 100 KB file", 1e3 * median_seconds(run_command, &command, 51),
                 "ms", "weir --version", 1e3 * median_seconds(run_version, &command, 51));
}
