/* bench-dpdk: DPDK's figures, from in-memory ports. docs/dpdk.md has the method. */
#include <getopt.h>

#include <rte_eal.h>

#include "bench/dpdk/rows.h"
#include "dpdk/eal_arguments.h"

#define USAGE                                                                                      \
    "usage: bench-dpdk [pcap] [one] [small] [mixed] [delay] [upload] [--queues N]\n"               \
    "    [--threads N,N...] [--backend cpu|cuda] [--streams N] [--batch-size BYTES]\n"             \
    "    [--buffer-size BYTES] [--max-delay MICROSECONDS] [--load PERCENT] [--packets N]\n"        \
    "    [--milliseconds N]"

enum row { PCAP, ONE, SMALL, MIXED, DELAY, UPLOAD, ROWS };

struct settings settings = {
    .thread_counts = 1,
    .load = 50,
    .seconds = 1.5,
    .uses = {[WEIR_BACKEND_CPU] = true, [WEIR_BACKEND_CUDA] = true},
};

static uint64_t number(const char *text, uint64_t least, uint64_t most)
{
    char *end;
    const uint64_t value = strtoull(text, &end, 10);
    if (end == text || *end || value < least || value > most)
        die("'%s' is not a number from %" PRIu64 " to %" PRIu64, text, least, most);
    return value;
}

static void set(int option, char *value)
{
    switch (option) {
    case 'q':
        settings.queues = (uint32_t)number(value, 1, MAX_FEED_QUEUES);
        break;
    case 't':
        for (settings.thread_counts = 0; value && settings.thread_counts < MAX_THREAD_COUNTS;)
            settings.threads[settings.thread_counts++] = number(strsep(&value, ","), 0, 1024);
        break;
    case 'e':
        settings.uses[WEIR_BACKEND_CPU] = strcmp(value, "cpu") == 0;
        settings.uses[WEIR_BACKEND_CUDA] = strcmp(value, "cuda") == 0;
        break;
    case 's':
        settings.streams = number(value, 0, 64);
        break;
    case 'b':
        settings.batch_size = number(value, 0, 1 << 30);
        break;
    case 'u':
        settings.buffer_size = number(value, 0, 1 << 30);
        break;
    case 'd':
        settings.max_delay = number(value, 1, MILLION) * 1000;
        break;
    case 'l':
        settings.load = (uint32_t)number(value, 1, 100);
        break;
    case 'p':
        settings.packets = number(value, 1, 64 * MILLION);
        break;
    case 'm':
        settings.seconds = (double)number(value, 1, MILLION) / 1000;
        break;
    default:
        die(USAGE);
    }
}

/* Gives a bit for each row. */
static unsigned parse(int argc, char **argv)
{
    static const char *const names[ROWS] = {"pcap", "one", "small", "mixed", "delay", "upload"};
    static const struct option options[] = {
        {"queues", 1, NULL, 'q'},
        {"threads", 1, NULL, 't'},
        {"backend", 1, NULL, 'e'},
        {"streams", 1, NULL, 's'},
        {"batch-size", 1, NULL, 'b'},
        {"buffer-size", 1, NULL, 'u'},
        {"max-delay", 1, NULL, 'd'},
        {"load", 1, NULL, 'l'},
        {"packets", 1, NULL, 'p'},
        {"milliseconds", 1, NULL, 'm'},
        {0},
    };
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;)
        set(option, optarg);
    unsigned rows = 0;
    for (int i = optind; i < argc; i++) {
        unsigned row = 0;
        while (row < ROWS && strcmp(argv[i], names[row]) != 0)
            row++;
        if (row == ROWS)
            die(USAGE);
        rows |= 1U << row;
    }
    return rows ? rows : (1U << ROWS) - 1;
}

static void start_eal(void)
{
    static struct eal_arguments arguments;
    weir_error error;
    require_ok(eal_arguments_make(&arguments, "--no-pci -m 4096 --log-level=*:error", "", &error),
               &error);
    if (rte_eal_init(arguments.count, arguments.words) < 0)
        die("cannot start DPDK");
}

/* Long frames cost as much to copy as to hash. So half of the cores receive, or more where a GPU
 * does the hashing. */
static void rows_mixed(uint32_t queues_asked)
{
    const struct settings given = settings;
    for (weir_backend backend = WEIR_BACKEND_CPU; backend <= WEIR_BACKEND_CUDA; backend++) {
        const uint32_t eighths = backend == WEIR_BACKEND_CUDA ? 5 : 4;
        const uint32_t queues =
            RTE_MIN((eighths * core_count() + 4) / 8, (uint32_t)MAX_FEED_QUEUES);
        memset(settings.uses, false, sizeof settings.uses);
        settings.uses[backend] = true;
        if (given.uses[backend])
            row_rate(queues_asked ? queues_asked : queues, MIXED_SIZES, 7 * MILLION);
    }
    settings = given;
}

int main(int argc, char **argv)
{
    const double start = seconds_now();
    const unsigned rows = parse(argc, argv);
    settings.uses[WEIR_BACKEND_CUDA] = settings.uses[WEIR_BACKEND_CUDA] && has_gpu();
    if (!settings.uses[WEIR_BACKEND_CPU] && !settings.uses[WEIR_BACKEND_CUDA])
        die("that back end is not here");
    const uint32_t queues_asked = settings.queues;
    if (!settings.queues)
        settings.queues = RTE_MIN(core_count() / 3 + 1, (uint32_t)MAX_FEED_QUEUES);
    start_eal();

    if (rows & 1U << PCAP)
        row_pcap();
    if (rows & 1U << ONE)
        row_rate(1, 64, 8 * MILLION);
    if (rows & 1U << SMALL)
        row_rate(settings.queues, 64, 20 * MILLION);
    if (rows & 1U << MIXED)
        rows_mixed(queues_asked);
    if (rows & 1U << DELAY)
        row_delay();
#ifdef WEIR_WITH_CUDA
    if (rows & 1U << UPLOAD && settings.uses[WEIR_BACKEND_CUDA]) {
        row_upload(64);
        row_upload(MIXED_SIZES);
    }
#endif
    print_heading("Measured on %u cores, in %.0f s", core_count(), seconds_now() - start);
    return has_wrong_result;
}
