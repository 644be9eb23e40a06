/* The command on a veth pair in a namespace of its own, beside tcpdump and tcpreplay. */
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <pcap/pcap.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/child.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

enum { JUMBO = 9000, RUNS = 3, PACED_RATE = 10000, PACED_SECONDS = 10 };

/* Unlike child_run's, it runs beside others, and what it prints is kept from the terminal. */
struct program {
    const char *name;
    pid_t id;
    int out, err;
};

static struct program start(const char *const *words)
{
    struct program program = {words[0], 0, memfd_create("out", MFD_CLOEXEC),
                              memfd_create("err", MFD_CLOEXEC)};
    program.id = fork();
    if (program.out < 0 || program.err < 0 || program.id < 0)
        die("cannot run %s", program.name);
    if (program.id == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(program.out, STDOUT_FILENO);
        dup2(program.err, STDERR_FILENO);
        execvp(words[0], (char *const *)words);
        _exit(1);
    }
    return program;
}

/* It must succeed. Gives the object on its standard output, or NULL. */
static json_t *finish(struct program program)
{
    int status = 1;
    waitpid(program.id, &status, 0);
    char complaint[1024] = "";
    if (status != 0 && pread(program.err, complaint, sizeof complaint - 1, 0) >= 0)
        die("%s failed: %s", program.name, complaint);
    lseek(program.out, 0, SEEK_SET);
    json_t *stats = json_loadfd(program.out, 0, NULL);
    close(program.out);
    close(program.err);
    return stats;
}

/* Of the programs that have ended. */
static double processor_seconds(void)
{
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static void run(const char *const *words)
{
    json_decref(finish(start(words)));
}

static bool has_tools(void)
{
    json_t *answer = finish(start(WORDS("sh", "-c",
                                        "for tool in ip tcpdump tcpreplay; do "
                                        "command -v $tool >/dev/null || exit 0; done; echo {}")));
    json_decref(answer);
    return answer != NULL;
}

static void add_link(void)
{
    run(WORDS("ip", "link", "add", "name", "far", "type", "veth", "peer", "name", "near"));
    for (const char *const *end = WORDS("far", "near"); *end; end++) {
        if (access("/proc/sys/net/ipv6", F_OK) == 0)
            run(WORDS("ip", "link", "set", "dev", *end, "addrgenmode", "none"));
        run(WORDS("ip", "link", "set", "dev", *end, "mtu", "9000", "up"));
    }
}

static uint64_t packets_across(void)
{
    json_t *links = finish(start(WORDS("ip", "-json", "-stats", "link", "show", "dev", "near")));
    const json_t *counts = json_object_get(json_array_get(links, 0), "stats64");
    const uint64_t packets = stats_count(json_object_get(counts, "rx"), "packets");
    json_decref(links);
    return packets;
}

struct cost {
    double seconds, processor_seconds;
};

/* The pauses let it open the link, and read the last block. The seconds are the sender's, and the
 * processor's are the receiver's. */
static json_t *listen_during(const char *const *receiver, const char *const *sender,
                             struct cost *cost)
{
    const struct program program = start(receiver);
    sleep(1);
    const double begin = seconds_now();
    run(sender);
    cost->seconds = seconds_now() - begin;
    sleep(2);
    const double before = processor_seconds();
    kill(program.id, SIGINT);
    json_t *stats = finish(program);
    cost->processor_seconds = processor_seconds() - before;
    return stats;
}

struct extent {
    uint64_t packets;
    double seconds;
};

static struct extent extent_of(const char *path)
{
    char cause[PCAP_ERRBUF_SIZE];
    pcap_t *file = pcap_open_offline_with_tstamp_precision(path, PCAP_TSTAMP_PRECISION_NANO, cause);
    if (!file)
        die("%s", cause);
    struct extent extent = {0};
    struct timeval first = {0};
    struct pcap_pkthdr *header;
    for (const u_char *frame; pcap_next_ex(file, &header, &frame) == 1; extent.packets++) {
        first = extent.packets ? first : header->ts;
        extent.seconds = (double)(header->ts.tv_sec - first.tv_sec) +
                         (double)(header->ts.tv_usec - first.tv_usec) / 1e9;
    }
    pcap_close(file);
    return extent;
}

/* With the kernel buffer that weir has. */
static struct extent tcpdump_during(const char *const *sender, struct cost *cost)
{
    const char *out = scratch_path(SCRATCH_OUTPUT);
    listen_during(WORDS("tcpdump", "-Z", "root", "-B", "65536", "--nano", "-i", "near", "-w", out),
                  sender, cost);
    return extent_of(out);
}

static void print_costs(const char *what, struct cost own, const char *peer_name, struct cost peer,
                        uint64_t packets)
{
    const double millions = (double)packets / MILLION;
    print_figure(what, millions / own.seconds, "Mpps", peer_name, millions / peer.seconds);
    print_figure("  processor time for a packet", own.processor_seconds / millions, "us", "",
                 peer.processor_seconds / millions);
}

static void bench_capture(const char *weir, const char *const *sender, weir_trace_totals sent)
{
    struct cost own;
    const char *out = scratch_path(SCRATCH_OUTPUT);
    /* The window outlasts a pause of the sender between a packet and its copy. */
    json_t *stats = listen_during(
        WORDS(weir, "dedup", "-q", "-i", "near", "--window=1s", "-w", out, "--stats-json", "-"),
        sender, &own);
    const uint64_t lost = stats_count(stats, "capture_drops") + stats_count(stats, "buffer_drops");
    const uint64_t duplicates = stats_count(stats, "duplicates");
    if (extent_of(out).packets + duplicates + lost != sent.packets)
        die("wrong result: the packets written, removed and lost are not those sent");
    if (lost == 0)
        require_duplicates(duplicates, stats_count(stats, "evicted"), sent.duplicates);
    json_decref(stats);

    struct cost peer;
    const uint64_t peer_lost = sent.packets - tcpdump_during(sender, &peer).packets;
    print_costs("tcpreplay to weir dedup -w", own, "to tcpdump -w", peer, sent.packets);
    printf("  %-42s %8" PRIu64 "      | %-28s %8" PRIu64 "\n", "  packets lost", lost, "",
           peer_lost);
}

/* The mean of a few runs. */
static struct cost cost_of_sending(const char *const *words, uint64_t packets)
{
    struct cost cost = {0};
    for (int i = 0; i < RUNS; i++) {
        const uint64_t before = packets_across();
        const struct cost begin = {seconds_now(), processor_seconds()};
        run(words);
        cost.seconds += (seconds_now() - begin.seconds) / RUNS;
        cost.processor_seconds += (processor_seconds() - begin.processor_seconds) / RUNS;
        if (packets_across() - before != packets)
            die("wrong result: %s did not send every packet once", words[0]);
    }
    return cost;
}

static void bench_top_speed(const char *weir, const char *sizes, weir_trace_options options)
{
    print_heading("A veth pair at top speed, %" PRIu64 " packets of %s", options.packets, sizes);
    const char *path = scratch_path(SCRATCH_INPUT);
    const weir_trace_totals totals = generate_capture(path, &options);
    const char *const *tcpreplay =
        WORDS("tcpreplay", "--quiet", "--no-flow-stats", "--topspeed", "-i", "far", path);
    bench_capture(weir, tcpreplay, totals);
    const struct cost own = cost_of_sending(
        WORDS(weir, "replay", "-q", "-r", path, "--tx", "far", "--top-speed"), totals.packets);
    print_costs("weir replay --top-speed", own, "tcpreplay --topspeed",
                cost_of_sending(tcpreplay, totals.packets), totals.packets);
}

/* In microseconds, by the times at which the first and last packets arrive. */
static double end_time_error(const char *const *sender, struct extent recorded)
{
    const struct extent seen = tcpdump_during(sender, &(struct cost){0});
    if (seen.packets != recorded.packets)
        die("wrong result: %" PRIu64 " packets came from %s", seen.packets, sender[0]);
    return fabs(seen.seconds - recorded.seconds) * 1e6;
}

static void bench_pace(const char *weir)
{
    print_heading("A veth pair at the recorded pace, for 10 s, of which 10,000 us is 0.1%%");
    const char *path = scratch_path(SCRATCH_INPUT);
    const weir_trace_options options =
        trace_with_copies(MIXED_SIZES, PACED_RATE * PACED_SECONDS, PACED_RATE);
    generate_capture(path, &options);
    const struct extent recorded = extent_of(path);
    const double error =
        end_time_error(WORDS(weir, "replay", "-q", "-r", path, "--tx", "far"), recorded);
    print_figure("weir replay, error in the end time", error, "us", "tcpreplay",
                 end_time_error(WORDS("tcpreplay", "--quiet", "-i", "far", path), recorded));
}

void bench_veth(const char *weir)
{
    if (!has_tools()) {
        print_heading("veth is skipped: it needs ip, tcpdump and tcpreplay");
        return;
    }
    const int home = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
    if (home >= 0 && unshare(CLONE_NEWNET) == 0) {
        add_link();
        weir_trace_options imix = trace_with_copies(MIXED_SIZES, 2 * MILLION, MILLION);
        imix.sizes = WEIR_SIZES_IMIX;
        bench_top_speed(weir, "64 bytes", trace_with_copies(64, 2 * MILLION, MILLION));
        bench_top_speed(weir, "IMIX", imix);
        bench_top_speed(weir, "9,000 bytes", trace_with_copies(JUMBO, MILLION / 10, MILLION));
        bench_pace(weir);
        if (setns(home, CLONE_NEWNET) != 0)
            die("cannot leave the network namespace");
    } else {
        print_heading("veth is skipped: making a network namespace needs root");
    }
    close(home);
}
