#include <inttypes.h>
#include <time.h>

#include <rte_ethdev.h>

#include "bench/dpdk/rows.h"

#define WARM_UP 0.5
#define TWO_WINDOWS 0.1

bool has_wrong_result;

void pause_for(double seconds)
{
    const time_t whole = (time_t)seconds;
    nanosleep(&(struct timespec){whole, (long)((seconds - (double)whole) * 1e9)}, NULL);
}

void start_thread(pthread_t *thread, void *(*work)(void *), void *context)
{
    if (pthread_create(thread, NULL, work, context) != 0)
        die("cannot start a thread");
}

bool next_choice(size_t *place, struct engine_choice *choice)
{
    while (*place < 2 * settings.thread_counts) {
        const size_t at = (*place)++;
        choice->backend = at < settings.thread_counts ? WEIR_BACKEND_CPU : WEIR_BACKEND_CUDA;
        choice->threads = settings.threads[at % settings.thread_counts];
        if (settings.uses[choice->backend])
            return true;
    }
    return false;
}

weir_live_options options_for(uint32_t queues)
{
    weir_live_options options = weir_live_defaults();
    options.queues = queues;
    if (settings.buffer_size)
        options.buffer_size = settings.buffer_size;
    if (settings.max_delay)
        options.max_delay = settings.max_delay;
    return options;
}

static void *deduplicate(void *context)
{
    struct run *run = context;
    weir_error error;
    weir_sink sink;
    if (run->transmits)
        sink = weir_transmitter_sink(run->transmitter);
    require_ok(weir_engine_dedup(run->engine, run->dedup, run->source,
                                 run->transmits ? &sink : NULL, &error),
               &error);
    return NULL;
}

void run_start(struct run *run)
{
    weir_error error;
    require_ok(weir_engine_create(&run->engine, &error), &error);
    const uint64_t values[] = {[WEIR_BACKEND] = run->choice.backend,
                               [WEIR_THREADS] = run->choice.threads,
                               [WEIR_STREAMS] = settings.streams,
                               [WEIR_BATCH_SIZE] = settings.batch_size};
    for (weir_setting setting = 0; setting < RTE_DIM(values); setting++)
        require_ok(weir_engine_set(run->engine, setting, values[setting], &error), &error);
    require_ok(weir_engine_activate(run->engine, &error), &error);
    require_ok(weir_dedup_create(&run->dedup, &error), &error);

    char text[2048];
    const char *name = text;
    snprintf(text, sizeof text, "dpdk:%s", run->port);
    run->options.forwards = run->transmits;
    require_ok(weir_source_open_live(&run->source, &name, 1, &run->options, &error), &error);
    if (run->transmits)
        require_ok(weir_transmitter_open(&run->transmitter, run->source, name,
                                         &(weir_transmit_options){0}, &error),
                   &error);
    start_thread(&run->thread, deduplicate, run);
}

struct sample {
    double time, processor_time, packets, bytes;
};

static struct sample sample(const struct run *run)
{
    return (struct sample){seconds_now(), (double)clock() / CLOCKS_PER_SEC,
                           (double)weir_engine_counter(run->engine, WEIR_PACKETS_IN),
                           (double)weir_engine_counter(run->engine, WEIR_BYTES_IN)};
}

struct rates run_measure(const struct run *run)
{
    for (int i = 0; i < 1000 && sample(run).packets == 0; i++)
        pause_for(0.01);
    pause_for(WARM_UP);
    const struct sample start = sample(run);
    pause_for(settings.seconds);
    const struct sample end = sample(run);
    const double seconds = end.time - start.time;
    return (struct rates){(end.packets - start.packets) / seconds / MILLION,
                          (end.bytes - start.bytes) * 8 / seconds / 1e9,
                          (end.processor_time - start.processor_time) / seconds,
                          weir_engine_get(run->engine, WEIR_THREADS)};
}

static void expect_count(const char *what, uint64_t found, uint64_t expected)
{
    if (found == expected)
        return;
    printf("  WRONG, in the next row: %" PRIu64 " %s, not %" PRIu64 "\n", found, what, expected);
    has_wrong_result = true;
}

static void check(struct run *run, struct rates rates)
{
    char name[RTE_ETH_NAME_MAX_LEN];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(run->port, ","), run->port);
    uint16_t id;
    struct rte_eth_stats stats;
    if (rte_eth_dev_get_port_by_name(name, &id) != 0 || rte_eth_stats_get(id, &stats) != 0)
        die("cannot read the counters of %s", name);

    uint64_t copies = 0;
    uint64_t busiest = 0;
    for (uint32_t i = 0; i < run->feed->queue_count; i++) {
        uint64_t *position = &run->feed->queues[i].position;
        copies -= feed_copies_before(*position);
        *position += stats.q_ipackets[i];
        copies += feed_copies_before(*position);
        busiest = RTE_MAX(busiest, stats.q_ipackets[i]);
    }
    expect_count("packets", weir_engine_counter(run->engine, WEIR_PACKETS_IN), stats.ipackets);
    expect_count("copies", weir_dedup_count(run->dedup, WEIR_DUPLICATES), copies);
    expect_count("evicted", weir_dedup_count(run->dedup, WEIR_EVICTED), 0);
    if (run->transmits) {
        const uint64_t drops = weir_transmitter_count(run->transmitter, WEIR_TRANSMIT_DROPS);
        expect_count("sent", weir_transmitter_count(run->transmitter, WEIR_PACKETS_SENT),
                     stats.ipackets - copies - drops);
        if (drops > 0)
            printf("  in the next row, %" PRIu64 " were dropped at a full output\n", drops);
    }
    const double busiest_rate = rates.mpps * MILLION * (double)busiest / (double)stats.ipackets;
    if (busiest_rate * TWO_WINDOWS >= run->feed->packets) {
        puts("  WRONG, in the next row: the loop lasts under two windows; raise --packets");
        has_wrong_result = true;
    }
}

void run_finish(struct run *run, struct rates rates)
{
    weir_source_stop(run->source);
    pthread_join(run->thread, NULL);
    check(run, rates);
    weir_transmitter_close(run->transmitter);
    weir_source_close(run->source);
    weir_dedup_destroy(run->dedup);
    require_no_fault(run->engine);
    weir_engine_destroy(run->engine);
}

void print_run(const char *what, const struct run *run, struct rates rates)
{
    printf("  %-10s %-4s %2" PRIu64 " threads %8.2f Mpps %7.1f Gb/s on %4.1f cores\n", what,
           run->choice.backend == WEIR_BACKEND_CUDA ? "cuda" : "cpu", rates.threads, rates.mpps,
           rates.gigabits, rates.cores);
    fflush(stdout);
}
