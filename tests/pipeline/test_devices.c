/* Every device gives the scalar kernel's results, whatever the threads, streams and batch size.
 * An argument picks the devices whose names start with it, and a second fixes the streams. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/device/cpu.h"
#include "pipeline/device/cuda.h"
#include "tests/support/collect.h"
#include "tests/support/frames.h"
#include "tests/support/random_captures.h"
#include "tests/support/settings.h"

static const struct target {
    const char *name;
    size_t variant;
    bool is_cuda;
    struct cuda_options cuda;
} targets[] = {
    {"scalar", .variant = 0},
    {"avx2", .variant = 1},
    {"avx2 wide", .variant = 2},
    {"avx512", .variant = 3},
    {"cuda", .is_cuda = true},
    {"cuda unsorted, with Turing's shared memory", .is_cuda = true,
     .cuda = {.leaves_unsorted = true, .shared_memory = 64 << 10}},
};

static const struct target *target;
static uint32_t fixed_streams;

static const struct rabin_settings on_frames = {RABIN_DEFAULT_POLYNOMIAL, 32, 8, 0, true};
static const struct rabin_settings on_payloads = {RABIN_DEFAULT_POLYNOMIAL, 32, 8, 0, false};

static weir_status open_device(const struct target *on, const struct rabin *rabin,
                               struct collect_options *options, uint32_t streams, weir_error *error)
{
    if (!on->is_cuda)
        return cpu_open(&options->device, rabin, rabin_variant(on->variant), error);
    struct cuda_options cuda = on->cuda;
    cuda.streams = fixed_streams ? fixed_streams : streams;
    cuda.batch_size = options->batch_size;
    return cuda_open(&options->device, rabin, &cuda, error);
}

static void note_gpu(void *found, const weir_device_info *device)
{
    *(bool *)found |= device->usable;
}

static void skip_unless_usable(void)
{
    bool has_gpu = false;
    if (target->is_cuda)
        cuda_list(note_gpu, &has_gpu);
    if (target->is_cuda && !has_gpu)
        skip_because("there is no GPU");
    if (!target->is_cuda && !rabin_variant(target->variant).scan)
        skip_because("this processor lacks the instructions");
}

static struct collection collect_on(const struct target *on, const char *path,
                                    const struct rabin_settings *settings,
                                    struct collect_options options, uint32_t streams)
{
    struct rabin rabin;
    weir_error error;
    rabin_init(&rabin, settings);
    assert_ok(open_device(on, &rabin, &options, streams, &error), &error);
    struct collection collection = collect(path, options);
    options.device->ops->close(options.device);
    assert_ok(collection.status, &collection.error);
    assert_int_equal(collection.hits.size / sizeof(struct numbered_hit),
                     options.only_counts ? 0 : collection.counter[WEIR_FINGERPRINTS]);
    return collection;
}

/* Gives the count of hits compared. */
static uint64_t compare_with_reference(const char *path, const struct rabin_settings *settings,
                                       struct collect_options options, uint32_t streams)
{
    const struct collect_options plain = {
        .threads = 1, .batch_size = 4 << 20, .filter = options.filter};
    struct collection expected = collect_on(&targets[0], path, settings, plain, 1);
    for (int only_counts = 0; only_counts <= 1; only_counts++) {
        options.only_counts = only_counts;
        struct collection found = collect_on(target, path, settings, options, streams);
        assert_bytes_equal(found.hits, only_counts ? (struct bytes){0} : expected.hits);
        assert_memory_equal(found.counter, expected.counter,
                            WEIR_STARTUP_NANOSECONDS * sizeof *found.counter);
        collection_free(&found);
    }
    collection_free(&expected);
    return expected.counter[WEIR_FINGERPRINTS];
}

static struct path save(struct built_capture *capture)
{
    struct path path = save_capture(capture);
    built_capture_free(capture);
    return path;
}

/* Raw IPv4 with TCP headers of any size, and padding that the IP length leaves out. */
static struct path random_ip_capture(uint64_t *seed, uint32_t count)
{
    static const uint32_t longest[] = {60, 120, 120, 600, 1500, 1500, 1500, 9000};
    uint8_t frame[9000];
    struct built_capture capture = {0};
    put_pcap_header(&capture, PCAP_MICROSECONDS, false, RAW_IP);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t length = random_between(seed, 0, longest[random_between(seed, 0, 7)]);
        uint32_t ip_length = random_between(seed, 0, 3) ? length : random_between(seed, 0, length);
        fill_with_zero_runs(seed, frame, length);
        const uint8_t header[] = {
            0x45, 0, (uint8_t)(ip_length >> 8), (uint8_t)ip_length, 0, 0, 0, 0, 64, 6};
        memcpy(frame, header, sizeof header);
        put_pcap_packet(&capture, frame, length);
    }
    return save(&capture);
}

static void agrees_under_any_settings(void **state)
{
    (void)state;
    skip_unless_usable();
    uint64_t seed = 1;
    uint64_t compared = 0;
    for (uint32_t round = 0; round < 3 * 49; round++) {
        struct path path = random_ip_capture(&seed, round % 16 == 15 ? 1200 : round % 40);
        struct rabin_settings settings = random_settings(&seed, round);
        struct collect_options options = random_shape(&seed);
        options.batch_size += round % 16 == 15 ? 256 << 10 : 0;
        options.filter = round % 5 == 0 ? "len & 1 = 0" : NULL;
        compared += compare_with_reference(path.text, &settings, options, 1 + round % 7);
    }
    assert_true(compared > 100000);
}

struct framed_capture {
    struct built_capture capture;
    uint64_t payload_bytes;
};

static void put_built_frame(const struct built_frame *frame, void *context)
{
    struct framed_capture *framed = context;
    struct packet_facts facts = {.length = frame->length, .wire_length = frame->length};
    facts.interface = (uint16_t)built_count(&framed->capture);
    put_interface(&framed->capture, &(struct built_interface){frame->link_type, 0, 6, 0});
    put_packet_block(&framed->capture, ENHANCED_PACKET_BLOCK, facts, 0, frame->bytes);
    framed->payload_bytes += frame->payload_end - frame->payload_begin;
}

static void finds_the_payload_under_every_header(void **state)
{
    (void)state;
    skip_unless_usable();
    struct framed_capture framed = {0};
    put_section(&framed.capture, false);
    for_each_built_frame(put_built_frame, &framed);
    const struct collect_options options = {.threads = 2, .batch_size = 32 << 10};
    struct collection found =
        collect_on(target, save(&framed.capture).text, &on_payloads, options, 2);
    assert_true(framed.payload_bytes > 1000);
    assert_int_equal(found.counter[WEIR_PAYLOAD_BYTES], framed.payload_bytes);
    collection_free(&found);
}

static void zeros_give_every_window_in_parts(void **state)
{
    (void)state;
    skip_unless_usable();
    enum { PACKETS = 9, LENGTH = 70000, WINDOWS = LENGTH - 31 };
    static const uint8_t zeros[LENGTH];
    struct built_capture capture = {0};
    put_pcap_header(&capture, PCAP_MICROSECONDS, false, NO_KNOWN_LINK);
    for (int i = 0; i < PACKETS; i++)
        put_pcap_packet(&capture, zeros, LENGTH);
    struct path path = save(&capture);

    const struct collect_options options = {.threads = 3, .batch_size = 100000};
    struct collection found = collect_on(target, path.text, &on_payloads, options, 2);
    assert_int_equal(found.counter[WEIR_FINGERPRINTS], PACKETS * WINDOWS);
    assert_true(found.most_parts > 4);
    const struct numbered_hit *hits = (const struct numbered_hit *)found.hits.data;
    size_t right = 0;
    for (size_t i = 0; i < PACKETS * WINDOWS; i++)
        right += hits[i].packet == 1 + i / WINDOWS && hits[i].offset == i % WINDOWS &&
                 hits[i].fingerprint == 0;
    assert_int_equal(right, PACKETS * WINDOWS);
    collection_free(&found);

    /* A limit holds across the parts of a batch. */
    struct rabin_settings limited = on_payloads;
    limited.max_per_packet = 20000;
    assert_int_equal(compare_with_reference(path.text, &limited, options, 2), PACKETS * 20000);
}

/* The vector kernels pass over windows of zeros that they need not store. */
static void agrees_on_long_runs_of_zeros(void **state)
{
    (void)state;
    skip_unless_usable();
    uint64_t seed = 6;
    struct built_capture capture = {0};
    put_pcap_header(&capture, PCAP_MICROSECONDS, false, NO_KNOWN_LINK);
    for (int i = 0; i < 200; i++) {
        uint8_t frame[700] = {0};
        for (uint32_t left = random_between(&seed, 0, 6); left > 0; left--)
            frame[random_between(&seed, 0, sizeof frame - 1)] = (uint8_t)left;
        put_pcap_packet(&capture, frame, random_between(&seed, 0, sizeof frame));
    }
    const struct path path = save(&capture);

    static const uint32_t limits[] = {0, 0, 0, 0, 1, 12, 63, 64, 65};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        struct rabin_settings settings = on_frames;
        settings.window = 16 + 16 * (uint32_t)(i % 4) - (i == 2);
        settings.max_per_packet = limits[i];
        const struct collect_options options = {.threads = 2, .batch_size = 40000};
        assert_true(compare_with_reference(path.text, &settings, options, 2) > 150);
    }
}

static void takes_the_longest_packet_in_small_batches(void **state)
{
    (void)state;
    skip_unless_usable();
    uint64_t seed = 3;
    uint8_t *frame = malloc(WEIR_MAX_RECORD);
    random_fill(&seed, frame, WEIR_MAX_RECORD);
    struct built_capture capture = {0};
    put_pcap_header(&capture, PCAP_MODIFIED, true, NO_KNOWN_LINK);
    put_pcap_packet(&capture, frame, 1000);
    put_pcap_packet(&capture, frame, WEIR_MAX_RECORD);
    put_pcap_packet(&capture, frame, 1000);
    free(frame);
    const struct collect_options options = {.threads = 2, .batch_size = 64 << 10};
    assert_true(compare_with_reference(save(&capture).text, &on_frames, options, 2) > 60000);
}

/* Past 512 * 512 packets, the GPU's sort counts pieces in larger groups. */
static void takes_very_many_packets_in_a_batch(void **state)
{
    (void)state;
    skip_unless_usable();
    uint64_t seed = 5;
    struct built_capture capture = {0};
    put_pcap_header(&capture, PCAP_MICROSECONDS, false, NO_KNOWN_LINK);
    for (uint32_t i = 0; i < 270000; i++) {
        uint8_t frame[400];
        uint32_t length = i % 50000 < 3000 ? random_between(&seed, 0, sizeof frame) : 0;
        random_fill(&seed, frame, length);
        put_pcap_packet(&capture, frame, length);
    }
    const struct collect_options options = {.threads = 1, .batch_size = 16 << 20};
    assert_true(compare_with_reference(save(&capture).text, &on_frames, options, 1) > 10000);
}

static void check_capture(const struct corpus_capture *capture, void *seed)
{
    struct collect_options options = random_shape(seed);
    options.batch_size += capture->packets / 4;
    struct collection found =
        collect_on(target, capture->path.text, &on_frames, options, random_between(seed, 1, 8));
    assert_int_equal(found.counter[WEIR_PACKETS_IN], capture->packets);
    assert_int_equal(found.counter[WEIR_FINGERPRINTS], capture->frame_fingerprints);
    assert_int_equal(found.counter[WEIR_FINGERPRINTS_XOR], capture->frame_fingerprints_xor);
    collection_free(&found);
    compare_with_reference(capture->path.text, &on_payloads, options, 3);
}

static void matches_the_corpus(void **state)
{
    (void)state;
    skip_unless_usable();
    uint64_t seed = 4;
    for_each_capture(check_capture, &seed);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_under_any_settings),
        cmocka_unit_test(finds_the_payload_under_every_header),
        cmocka_unit_test(zeros_give_every_window_in_parts),
        cmocka_unit_test(agrees_on_long_runs_of_zeros),
        cmocka_unit_test(takes_the_longest_packet_in_small_batches),
        cmocka_unit_test(takes_very_many_packets_in_a_batch),
        cmocka_unit_test(matches_the_corpus),
    };
    fixed_streams = argc > 2 ? (uint32_t)strtoul(argv[2], NULL, 10) : 0;
    int failed = 0;
    bool has_run = false;
    for (target = targets; target < targets + COUNT_OF(targets); target++) {
        if (argc > 1 && strncmp(target->name, argv[1], strlen(argv[1])) != 0)
            continue;
        has_run = true;
        printf("%s:\n", target->name);
        failed += cmocka_run_group_tests_name(target->name, tests, NULL, NULL);
    }
    return has_run ? failed : 1;
}
