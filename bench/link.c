/* The packet encoder and decoder: what they save over a lossy link, and how fast they are. */
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "bench/objects.h"
#include "tests/link/simulator.h"

enum { BURST = 32, DELAY = 500, REORDER = 50 };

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

/* The two ends, which take turns at a burst of packets. */
struct timed_link {
    weir_link_encoder *encoder;
    weir_link_decoder *decoder;
    double encoding, decoding; /* in seconds */
    uint8_t encoded[BURST][2048], decoded[BURST][2048], feedback[BURST][WEIR_LINK_MAX_FEEDBACK];
};

static void time_burst(struct timed_link *link, const struct packet_list *packets, size_t first)
{
    size_t encoded[BURST];
    size_t decoded[BURST];
    size_t feedback[BURST];
    size_t feedbacks = 0;
    weir_error error;

    const double start = seconds_now();
    for (size_t i = 0; i < BURST; i++)
        require_ok(weir_link_encode(link->encoder, packet_bytes(packets, first + i),
                                    packet_size(packets, first + i), link->encoded[i], &encoded[i],
                                    &error),
                   &error);
    const double sent = seconds_now();
    for (size_t i = 0; i < BURST; i++) {
        require_ok(weir_link_decode(link->decoder, link->encoded[i], encoded[i], link->decoded[i],
                                    sizeof link->decoded[i], &decoded[i], &error),
                   &error);
        if (weir_link_feedback_is_due(link->decoder)) {
            feedback[feedbacks] =
                weir_link_write_feedback(link->decoder, link->feedback[feedbacks]);
            feedbacks++;
        }
    }
    const double received = seconds_now();
    for (size_t i = 0; i < feedbacks; i++)
        require_ok(weir_link_read_feedback(link->encoder, link->feedback[i], feedback[i], &error),
                   &error);
    link->encoding += seconds_now() - received + sent - start;
    link->decoding += received - sent;

    for (size_t i = 0; i < BURST; i++)
        if (decoded[i] != packet_size(packets, first + i) ||
            memcmp(link->decoded[i], packet_bytes(packets, first + i), decoded[i]) != 0)
            die("wrong result: packet %zu differs", first + i);
}

static void print_rates(struct timed_link *link, const char *name,
                        const struct packet_list *packets)
{
    link->encoding = link->decoding = 0;
    const double start = seconds_now();
    const clock_t start_on_core = clock();
    size_t count = 0;
    for (; count + BURST <= packets->count; count += BURST)
        time_burst(link, packets, count);
    /* CPU time is too slow to read for each burst, so it is shared out by the time of day. */
    const double on_core =
        (double)(clock() - start_on_core) / CLOCKS_PER_SEC / (seconds_now() - start);

    const double seconds[] = {link->encoding * on_core, link->decoding * on_core};
    for (size_t i = 0; i < 2; i++)
        printf("  %-26s %s %6.2f GB/s %6.2f Mpps\n", name, i == 0 ? "encode" : "decode",
               gigabytes_a_second(packets->begin[count], seconds[i]),
               (double)count / seconds[i] / 1e6);
    fflush(stdout);
}

/* Each kind of traffic pushes the one before it out of the cache. */
static void print_all_rates(const struct packet_list *objects)
{
    static struct timed_link link;
    weir_error error;
    require_ok(weir_link_encoder_create(&link.encoder, NULL, &error), &error);
    require_ok(weir_link_decoder_create(&link.decoder, NULL, &error), &error);
    struct packet_list frames = frames_of_size(1500, WEIR_DEFAULT_CACHE * 9 / 8 / 1500);
    print_rates(&link, "1,500 bytes, filling", &frames);
    print_rates(&link, "objects", objects);
    print_rates(&link, "1,500 bytes, no repeats", &frames);
    packet_list_free(&frames);
    frames = frames_of_size(64, 8 * MILLION);
    print_rates(&link, "64 bytes, no repeats", &frames);
    packet_list_free(&frames);
    weir_link_encoder_destroy(link.encoder);
    weir_link_decoder_destroy(link.decoder);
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
