/* The packet encoder and decoder: what they save over a lossy link, and how fast they are. */
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "bench/objects.h"
#include "bench/timed_link.h"
#include "tests/link/simulator.h"

enum { DELAY = 500, REORDER = 50 };

#define TRAFFIC_BYTES (UINT64_C(2) << 30)

static struct packet_list read_and_remove(const char *path)
{
    const struct packet_list packets = packet_list_read(path);
    unlink(path);
    if (packets.count == 0)
        die("cannot read %s back", path);
    return packets;
}

static struct packet_list frames_of_size(uint64_t size, uint64_t count)
{
    weir_trace_options options = trace_with_copies(size, count, MILLION);
    options.duplicates = 0;
    const char *path = scratch_path(SCRATCH_INPUT);
    generate_capture(path, &options);
    return read_and_remove(path);
}

static struct link_totals simulate(const struct packet_list *packets, uint32_t select_bits,
                                   struct path_model model)
{
    struct simulator *link =
        simulator_create(packets, &(weir_match_options){0, select_bits}, model, 1);
    if (!simulator_run(link, packets->count) || link->totals.wrong > 0)
        die("wrong result: the link stalled, or gave a wrong packet");
    const struct link_totals totals = link->totals;
    simulator_destroy(link);
    return totals;
}

static void print_savings(const struct packet_list *packets)
{
    /* Loss, burst, repeats, damage and reordering. */
    static const struct {
        const char *name;
        struct path_model model;
    } links[] = {
        {"no loss", {.delay = DELAY}},
        {"0.1% loss", {0.001, 0, 0.01, 0, 0.05, DELAY, REORDER}},
        {"1% loss", {0.01, 0, 0.01, 0, 0.05, DELAY, REORDER}},
        {"5% loss", {0.05, 0, 0.01, 0, 0.05, DELAY, REORDER}},
        {"5% loss in bursts of 20", {0.0026, 19, 0.01, 0, 0.05, DELAY, REORDER}},
    };
    printf("  %-26s %8s %8s %10s %11s %9s\n", "", "saved", "kept", "link lost", "extra lost",
           "feedback");
    double lossless = 0;
    for (size_t i = 0; i < sizeof links / sizeof *links; i++) {
        const struct link_totals totals = simulate(packets, 0, links[i].model);
        const double saved = link_savings(&totals);
        lossless = i == 0 ? saved : lossless;
        printf("  %-26s %7.2f%% %7.2f%% %10" PRIu64 " %11" PRIu64 " %8.3f%%\n", links[i].name,
               100 * saved, 100 * saved / lossless, totals.lost, totals.refused,
               percent(totals.feedback_bytes, totals.sent_bytes));
        fflush(stdout);
    }
}

static void print_rates(struct timed_link *link, const char *name, const struct packet_list *list)
{
    weir_packet *packets = allocate(list->count, sizeof *packets);
    for (size_t i = 0; i < list->count; i++)
        packets[i] = (weir_packet){packet_bytes(list, i), .length = (uint32_t)packet_size(list, i)};
    const struct link_times times = timed_link_send(link, packets, list->count);
    free(packets);

    const double seconds[] = {times.encoding, times.decoding};
    for (size_t i = 0; i < 2; i++)
        printf("  %-26s %s %6.2f GB/s %6.2f Mpps\n", name, i == 0 ? "encode" : "decode",
               gigabytes_a_second(list->begin[list->count], seconds[i]),
               (double)list->count / seconds[i] / 1e6);
    fflush(stdout);
}

/* Each kind of traffic pushes the one before it out of the cache. */
static void print_all_rates(const struct packet_list *objects)
{
    struct timed_link *link = timed_link_create();
    struct packet_list frames = frames_of_size(1500, WEIR_DEFAULT_CACHE * 9 / 8 / 1500);
    print_rates(link, "1,500 bytes, filling", &frames);
    print_rates(link, "objects", objects);
    print_rates(link, "1,500 bytes, no repeats", &frames);
    packet_list_free(&frames);
    frames = frames_of_size(64, 8 * MILLION);
    print_rates(link, "64 bytes, no repeats", &frames);
    packet_list_free(&frames);
    timed_link_destroy(link);
}

static void print_densities(const char *name, const struct packet_list *packets, uint32_t delay)
{
    printf("  %-26.26s", name);
    for (uint32_t bits = 4; bits <= 8; bits++) {
        const struct link_totals totals =
            simulate(packets, bits, (struct path_model){.delay = delay});
        printf(" %6.2f%%", 100 * link_savings(&totals));
    }
    putchar('\n');
}

/* The captures that are long enough to tell. */
static void print_corpus_densities(const char *corpus)
{
    enum { SHORT_DELAY = 10, LEAST_BYTES = 300000 };
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/captures/*.pcap*", corpus);
    glob_t found;
    if (glob(pattern, 0, NULL, &found) != 0)
        die("there is no capture at %s", pattern);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct packet_list packets = packet_list_read(found.gl_pathv[i]);
        if (packets.begin[packets.count] >= LEAST_BYTES)
            print_densities(strrchr(found.gl_pathv[i], '/') + 1, &packets, SHORT_DELAY);
        packet_list_free(&packets);
    }
    globfree(&found);
}

void bench_link(void)
{
    const struct object_capture capture =
        generate_objects(scratch_path(SCRATCH_INPUT), TRAFFIC_BYTES);
    struct packet_list objects = read_and_remove(capture.path);
    print_heading("A lossy link: %" PRIu64 " packets of objects, %.2f%% of whose bytes are repeats",
                  capture.totals.packets,
                  percent(capture.totals.repeated_bytes, capture.totals.frame_bytes));
    print_savings(&objects);
    print_heading("Saved without loss, with 4 to 8 select bits");
    print_densities("objects", &objects, DELAY);
    const char *corpus = getenv("WEIR_CORPUS");
    if (corpus)
        print_corpus_densities(corpus);
    print_heading("The ends of a link on one core, with their feedback");
    print_all_rates(&objects);
    packet_list_free(&objects);
}
