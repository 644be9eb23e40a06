/* The rate of deduplication from in-memory ports, beside loops that only receive. */
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rte_ethdev.h>

#include "bench/dpdk/rows.h"
#include "io/generate_record.h"

enum { PCAP_PACKETS = 4 * MILLION, SMALL = 64, SPARE_MBUFS = 8192, BARE_BURST = 64 };

static void print_baseline(const char *what, double mpps)
{
    printf("  %-26s %8.2f Mpps\n", what, mpps);
    fflush(stdout);
}

/* Of queue 0, for half the measured time. */
static void run_bare_loop(uint16_t id, struct feed *feed)
{
    struct rte_mbuf *mbufs[BARE_BURST];
    uint64_t packets = 0;
    const double start = seconds_now();
    while (seconds_now() - start < settings.seconds / 2)
        for (int i = 0; i < 1000; i++) {
            const uint16_t count = rte_eth_rx_burst(id, 0, mbufs, BARE_BURST);
            rte_pktmbuf_free_bulk(mbufs, count);
            packets += count;
        }
    print_baseline("bare receive-and-free loop",
                   (double)packets / (seconds_now() - start) / MILLION);
    feed->queues[0].position += packets;
}

void row_rate(uint32_t queues, uint32_t frame_size, uint64_t packets)
{
    struct feed feed = feed_describe(queues, frame_size, packets);
    print_heading("net_ring, %u queue%s, %s, a loop of %u packets in each", queues,
                  queues > 1 ? "s" : "", frame_size == MIXED_SIZES ? "mixed sizes" : "64 bytes",
                  feed.packets);
    feed_make_mbufs(&feed);
    struct engine_choice choice;
    for (size_t place = 0; next_choice(&place, &choice);) {
        const struct ring_port port = ring_port_open(&feed, NULL, NULL);
        struct run run = {
            .port = port.name, .feed = &feed, .choice = choice, .options = options_for(queues)};
        run_start(&run);
        const struct rates rates = run_measure(&run);
        run_finish(&run, rates);
        print_run("dedup", &run, rates);
        port_close(port.id);
    }
    if (queues == 1) {
        const struct ring_port port = ring_port_open(&feed, NULL, NULL);
        struct rte_mempool *unused =
            rte_pktmbuf_pool_create("unused", 1, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
        port_start_bare(port.id, 1, unused);
        run_bare_loop(port.id, &feed);
        port_close(port.id);
        rte_mempool_free(unused);
    }
    feed_free(&feed);
}

static void write_capture(const char *path, const struct feed *feed)
{
    static uint8_t record[TRACE_RECORD_ROOM];
    FILE *file = fopen(path, "w");
    if (!file)
        die("cannot write %s", path);
    trace_put_file_header(record);
    fwrite(record, 1, TRACE_FILE_HEADER, file);
    for (uint32_t i = 0; i < feed->packets; i++)
        fwrite(record, 1, TRACE_RECORD_HEADER + feed_put_record(feed, 0, i, record), file);
    if (ferror(file) || fclose(file) != 0)
        die("cannot write %s", path);
}

/* Gives its output, or NULL if it is missing. */
static FILE *start_testpmd(const char *device, uint32_t mbufs, pid_t *process)
{
    char lcores[64];
    char memory[32];
    char total[64];
    cpu_set_t cores;
    sched_getaffinity(0, sizeof cores, &cores);
    size_t last = CPU_SETSIZE - 1;
    while (!CPU_ISSET(last, &cores))
        last--;
    snprintf(lcores, sizeof lcores, "--lcores=(0,1)@%zu", last);
    snprintf(memory, sizeof memory, "-m%u", mbufs / 1600 + 256);
    snprintf(total, sizeof total, "--total-num-mbufs=%u", mbufs);
    // clang-format off
    const char *const arguments[] = {
        "dpdk-testpmd", "--no-pci", "--no-huge", "--no-shconf", "--no-telemetry", "--iova-mode=va",
        "--log-level=*:error", lcores, memory, "--vdev", device, "--",
        total, "--mbuf-size=192", "--burst=64", "--forward-mode=rxonly", "--port-topology=loop",
        "--no-flush-rx", "--no-mlockall", "--no-numa", "--stats-period=1", NULL};
    // clang-format on

    int output[2];
    posix_spawn_file_actions_t actions;
    if (pipe2(output, O_CLOEXEC) || posix_spawn_file_actions_init(&actions) ||
        posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO))
        die("cannot run testpmd");
    const int code =
        posix_spawnp(process, arguments[0], &actions, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(output[1]);
    if (code == 0)
        return fdopen(output[0], "r");
    close(output[0]);
    return NULL;
}

/* Its first report is of no time at all, and its second warms up. */
static bool run_testpmd(const char *device, uint32_t mbufs)
{
    pid_t process = 0;
    FILE *output = start_testpmd(device, mbufs, &process);
    if (!output)
        return false;
    int reports = 0;
    for (char line[512]; reports < 3 && fgets(line, sizeof line, output);) {
        const char *figure = strstr(line, "Rx-pps:");
        if (figure && ++reports == 3)
            print_baseline("testpmd's rxonly", strtod(figure + strlen("Rx-pps:"), NULL) / MILLION);
    }
    kill(process, SIGKILL);
    waitpid(process, NULL, 0);
    fclose(output);
    return reports == 3;
}

static void run_bare_pcap(const char *device, uint32_t mbufs, struct feed *feed)
{
    uint16_t id = 0;
    struct rte_mempool *pool =
        rte_pktmbuf_pool_create("bare", mbufs, 256, 0, RTE_PKTMBUF_HEADROOM + SMALL, SOCKET_ID_ANY);
    if (!pool || rte_dev_probe(device) != 0 || rte_eth_dev_get_port_by_name("net_pcap0", &id) != 0)
        die("cannot open %s", device);
    port_start_bare(id, 1, pool);
    run_bare_loop(id, feed);
    port_close(id);
    rte_mempool_free(pool);
}

void row_pcap(void)
{
    struct feed feed = feed_describe(1, SMALL, PCAP_PACKETS);
    print_heading("net_pcap with infinite_rx, 1 queue, 64 bytes, a loop of %u packets",
                  feed.packets);
    const char *path = scratch_path(SCRATCH_INPUT);
    write_capture(path, &feed);
    char device[1100];
    snprintf(device, sizeof device, "net_pcap0,rx_pcap=%s,infinite_rx=1", path);
    const uint32_t mbufs = feed.packets + SPARE_MBUFS;

    struct engine_choice choice;
    for (size_t place = 0; next_choice(&place, &choice);) {
        struct run run = {
            .port = device, .feed = &feed, .choice = choice, .options = options_for(1)};
        feed.queues[0].position = 0;
        run_start(&run);
        const struct rates rates = run_measure(&run);
        run_finish(&run, rates);
        print_run("dedup", &run, rates);
    }
    if (!run_testpmd(device, mbufs))
        run_bare_pcap(device, mbufs, &feed);
    unlink(path);
}
