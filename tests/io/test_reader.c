/* The capture reader finds exactly the packets that were written, however the file is cut up. */
#include <pcap/pcap.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/collect.h"
#include "tests/support/compress.h"
#include "tests/support/random_captures.h"

static void assert_reads_whole(const char *path, const struct built_capture *capture,
                               struct collect_options options)
{
    struct collection found = collect(path, options);
    assert_ok(found.status, &found.error);
    assert_first_packets(&found, capture, built_count(capture));
    assert_int_equal(found.counter[WEIR_INPUT_BYTES], capture->file.size);
    collection_free(&found);
}

static void reads_every_dialect_in_any_shape(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (uint32_t round = 0; round < 300; round++) {
        struct built_capture capture = random_capture(&seed, round, round % 60);
        assert_reads_whole(save_capture(&capture).text, &capture, random_shape(&seed));
        built_capture_free(&capture);
    }
}

/* Each payload is a long run of records just like the real ones, so nearly every guess is wrong. */
static void is_not_fooled_by_captures_inside_payloads(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (uint32_t round = 0; round < 40; round++) {
        struct built_capture inner = {0};
        struct built_capture outer = {0};
        start_capture(&inner, round);
        start_capture(&outer, round);
        const size_t header_size = inner.file.size;
        uint8_t frame[40];
        for (int i = 0; i < 100; i++) {
            random_fill(&seed, frame, sizeof frame);
            add_packet(&inner, frame, random_between(&seed, 1, sizeof frame));
        }
        for (int i = 0; i < 60; i++) {
            size_t begin = random_between(&seed, 0, 1) * header_size;
            size_t end = built_record_end(&inner, random_between(&seed, 0, 99));
            add_packet(&outer, inner.file.data + begin, (uint32_t)(end - begin));
        }
        assert_reads_whole(save_capture(&outer).text, &outer, random_shape(&seed));
        built_capture_free(&inner);
        built_capture_free(&outer);
    }
}

static void reads_blocks_of_empty_records_and_records_of_many_blocks(void **state)
{
    (void)state;
    enum { LONG_PACKET = 700000 };
    uint64_t seed = 3;
    uint8_t *frame = malloc(LONG_PACKET);
    random_fill(&seed, frame, LONG_PACKET);
    for (uint32_t round = 0; round < 2 * CAPTURE_DIALECTS; round++) {
        struct built_capture capture = {0};
        start_capture(&capture, round);
        for (uint32_t i = 0; i < 6000; i++)
            add_packet(&capture, frame,
                       i % 2000 == 1999 ? random_between(&seed, 250000, LONG_PACKET) : 0);
        struct collect_options options = random_shape(&seed);
        options.batch_size += 2000;
        assert_reads_whole(save_capture(&capture).text, &capture, options);
        built_capture_free(&capture);
    }
    free(frame);
}

static void reads_compressed_captures(void **state)
{
    (void)state;
    static const char *const codecs[] = {"gzip", "zstd", "lz4", "xz", "bzip2"};
    uint64_t seed = 4;
    for (uint32_t round = 0; round < 10; round++) {
        struct built_capture capture = random_capture(&seed, round, 100);
        struct bytes packed =
            compress_as(codecs[round % COUNT_OF(codecs)], capture.file.data, capture.file.size);
        assert_reads_whole(scratch_file("named.pcap", packed.data, packed.size).text, &capture,
                           random_shape(&seed));
        free(packed.data);
        built_capture_free(&capture);
    }
}

struct feed {
    int descriptor;
    struct bytes bytes;
    uint64_t seed;
};

static void *trickle(void *argument)
{
    struct feed *feed = argument;
    for (size_t at = 0; at < feed->bytes.size;) {
        size_t size = random_between(&feed->seed, 1, at < 40 ? 5 : 3000);
        ssize_t written = write(feed->descriptor, feed->bytes.data + at,
                                size < feed->bytes.size - at ? size : feed->bytes.size - at);
        if (written < 0)
            break;
        at += (size_t)written;
        usleep(20);
    }
    close(feed->descriptor);
    return NULL;
}

static void reads_a_pipe_that_trickles(void **state)
{
    (void)state;
    uint64_t seed = 5;
    for (uint32_t round = 0; round < 12; round++) {
        struct built_capture capture = random_capture(&seed, round, 100);
        int ends[2];
        assert_int_equal(pipe(ends), 0);
        struct feed feed = {ends[1], capture.file, round};
        pthread_t writer;
        assert_int_equal(pthread_create(&writer, NULL, trickle, &feed), 0);
        char path[32];
        snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
        assert_reads_whole(path, &capture, random_shape(&seed));
        pthread_join(writer, NULL);
        close(ends[0]);
        built_capture_free(&capture);
    }
}

/* Before version 2.3 the wire length came first, and in 2.3 it may. DG/UX wrote 543.0. */
static void reads_the_lengths_of_old_versions(void **state)
{
    (void)state;
    uint64_t seed = 8;
    static const uint8_t versions[][4] = {{2, 0, 2}, {2, 0, 3}, {543 % 256, 543 / 256, 0}};
    for (size_t version = 0; version < COUNT_OF(versions); version++) {
        struct built_capture capture = random_capture(&seed, 0, 20);
        memcpy(capture.file.data + 4, versions[version], 4);
        for (size_t i = 0; i < 20; i += versions[version][2] == 3 ? 2 : 1) {
            uint8_t *lengths =
                capture.file.data + (i == 0 ? 24 : built_record_end(&capture, i - 1)) + 8;
            uint8_t captured[4];
            memcpy(captured, lengths, 4);
            memcpy(lengths, lengths + 4, 4);
            memcpy(lengths + 4, captured, 4);
        }
        assert_reads_whole(save_capture(&capture).text, &capture, random_shape(&seed));
        built_capture_free(&capture);
    }
}

static void converts_each_time_resolution(void **state)
{
    (void)state;
    static const struct {
        uint8_t resolution;
        int64_t offset;
        uint64_t ticks;
        int64_t time;
    } cases[] = {
        {6, 0, 1700000000123456, 1700000000123456000},
        {9, 0, 1700000000123456789, 1700000000123456789},
        {0, -5, 2, -3000000000},
        {12, 1700000000, 1500000000999, 1700000001500000000},
        {0x80 | 2, 0, 7, 1750000000},
        {0x80 | 32, 0, UINT64_C(1700000000) << 32 | 0x80000001, 1700000000500000000},
        {127, 1, UINT64_MAX, 1000000000},
        {0xff, 1, UINT64_MAX, 1000000000},
        {3, 0, UINT64_MAX, INT64_MAX},
        {6, INT64_MIN, 0, -INT64_MAX},
    };
    struct built_capture capture = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        put_section(&capture, i % 2);
        put_interface(&capture,
                      &(struct built_interface){ETHERNET, 0, cases[i].resolution, cases[i].offset});
        put_packet_block(&capture, ENHANCED_PACKET_BLOCK,
                         (struct packet_facts){.time = cases[i].time, .link_type = ETHERNET},
                         cases[i].ticks, NULL);
    }
    assert_reads_whole(save_capture(&capture).text, &capture,
                       (struct collect_options){.threads = 1, .batch_size = 4096});
    built_capture_free(&capture);
}

static void the_limit_counts_packets_that_pass_the_filter(void **state)
{
    (void)state;
    uint64_t seed = 6;
    for (uint32_t round = 0; round < 100; round++) {
        struct built_capture capture = random_capture(&seed, round, 50);
        const struct packet_facts *packets = (const struct packet_facts *)capture.packets.data;
        const uint64_t limit = round % 40;
        struct collect_options options = random_shape(&seed);
        options.filter = "len & 1 = 1";
        options.limit = &limit;
        struct collection found = collect(save_capture(&capture).text, options);
        assert_ok(found.status, &found.error);

        size_t count = 0;
        uint64_t passed = 0;
        for (; count < built_count(&capture) && passed < limit; count++) {
            assert_true(count < found.keep.size);
            assert_int_equal(found.keep.data[count], packets[count].wire_length & 1);
            passed += found.keep.data[count];
        }
        assert_first_packets(&found, &capture, count);
        assert_int_equal(found.counter[WEIR_PACKETS_FILTERED], count - passed);
        options.batch_size = 1 << 17;
        struct collection whole = collect(save_capture(&capture).text, options);
        assert_int_equal(found.counter[WEIR_INPUT_BYTES], whole.counter[WEIR_INPUT_BYTES]);
        collection_free(&whole);
        collection_free(&found);
        built_capture_free(&capture);
    }
}

static void a_filter_fails_only_on_a_link_type_that_has_packets(void **state)
{
    (void)state;
    const uint8_t broadcast[14] = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff};
    const struct collect_options options = {
        .threads = 2, .batch_size = 64, .filter = "ether broadcast"};
    struct packet_facts facts = {
        .length = 14, .wire_length = 14, .interface = 1, .link_type = ETHERNET};
    struct built_capture capture = {0};
    put_section(&capture, false);
    put_interface(&capture, &(struct built_interface){RAW_IP, 0, 6, 0});
    put_interface(&capture, &(struct built_interface){ETHERNET, 0, 6, 0});
    put_packet_block(&capture, ENHANCED_PACKET_BLOCK, facts, 0, broadcast);
    assert_reads_whole(save_capture(&capture).text, &capture, options);

    facts.interface = 0;
    put_packet_block(&capture, ENHANCED_PACKET_BLOCK, facts, 0, broadcast);
    struct collection found = collect(save_capture(&capture).text, options);
    assert_int_equal(found.status, WEIR_ERROR_ARGUMENT);
    assert_contains(found.error.message, "bad filter for link type Raw IP");
    assert_first_packets(&found, &capture, 1);
    collection_free(&found);
    built_capture_free(&capture);
}

static void a_filter_on_direction_says_why_it_cannot_work(void **state)
{
    (void)state;
    weir_error error;
    weir_source *source;
    assert_int_equal(weir_source_open_file(&source, "traces/sample.pcap", "inbound", &error),
                     WEIR_ERROR_ARGUMENT);
    assert_contains(error.message, "cannot test the direction");
}

static void a_filter_may_match_nothing_on_a_link_type(void **state)
{
    (void)state;
    const uint8_t to_everyone[20] = {0x45, [16] = 0xff, 0xff, 0xff, 0xff};
    struct built_capture capture = {0};
    put_pcap_header(&capture, PCAP_MICROSECONDS, false, RAW_IP);
    put_pcap_packet(&capture, to_everyone, sizeof to_everyone);
    const char *filters[] = {"arp", "ip broadcast"};
    for (size_t i = 0; i < COUNT_OF(filters); i++) {
        struct collection found =
            collect(save_capture(&capture).text,
                    (struct collect_options){.threads = 1, .batch_size = 64, .filter = filters[i]});
        assert_ok(found.status, &found.error);
        assert_int_equal(found.keep.data[0], i);
        collection_free(&found);
    }
    built_capture_free(&capture);
}

static void bad_syntax_is_found_before_the_input_is_opened(void **state)
{
    (void)state;
    weir_source *source;
    weir_error error;
    assert_int_equal(
        weir_source_open_file(&source, scratch_path("missing").text, "tcp and (", &error),
        WEIR_ERROR_ARGUMENT);
    assert_contains(error.message, "syntax error");
}

static void compare_with_libpcap(const struct corpus_capture *capture, void *seed)
{
    if (!capture->libpcap_reads_whole)
        return;
    char cause[PCAP_ERRBUF_SIZE];
    pcap_t *oracle = pcap_open_offline_with_tstamp_precision(capture->path.text,
                                                             PCAP_TSTAMP_PRECISION_NANO, cause);
    assert_non_null(oracle);
    struct collect_options options = random_shape(seed);
    options.batch_size += capture->packets / 4;
    struct bpf_program program = {0};
    const char *filter = "tcp port 80 or udp or ip6";
    if (pcap_compile(oracle, &program, filter, 1, PCAP_NETMASK_UNKNOWN) == 0)
        options.filter = filter;
    struct collection found = collect(capture->path.text, options);
    assert_ok(found.status, &found.error);
    assert_int_equal(found.keep.size, capture->packets);

    struct pcap_pkthdr *header;
    const u_char *frame;
    for (size_t i = 0; i < capture->packets; i++) {
        const struct packet_facts *facts = (const struct packet_facts *)found.packets.data + i;
        assert_int_equal(pcap_next_ex(oracle, &header, &frame), 1);
        assert_int_equal(facts->wire_length, header->len);
        if (facts->time != WEIR_NO_TIME)
            assert_int_equal(facts->time, header->ts.tv_sec * 1000000000 + header->ts.tv_usec);
        if (options.filter)
            assert_int_equal(found.keep.data[i], pcap_offline_filter(&program, header, frame) != 0);
        /* libpcap cuts a packet that is longer than the file's snap length. */
        if (facts->length > (uint32_t)pcap_snapshot(oracle))
            continue;
        assert_int_equal(facts->length, header->caplen);
        assert_int_equal(facts->checksum, checksum_of(frame, header->caplen));
    }
    pcap_freecode(&program);
    pcap_close(oracle);
    collection_free(&found);
}

static void agrees_with_libpcap_on_the_corpus(void **state)
{
    (void)state;
    uint64_t seed = 7;
    for_each_capture(compare_with_libpcap, &seed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_every_dialect_in_any_shape),
        cmocka_unit_test(is_not_fooled_by_captures_inside_payloads),
        cmocka_unit_test(reads_blocks_of_empty_records_and_records_of_many_blocks),
        cmocka_unit_test(reads_compressed_captures),
        cmocka_unit_test(reads_a_pipe_that_trickles),
        cmocka_unit_test(reads_the_lengths_of_old_versions),
        cmocka_unit_test(converts_each_time_resolution),
        cmocka_unit_test(the_limit_counts_packets_that_pass_the_filter),
        cmocka_unit_test(a_filter_fails_only_on_a_link_type_that_has_packets),
        cmocka_unit_test(a_filter_on_direction_says_why_it_cannot_work),
        cmocka_unit_test(a_filter_may_match_nothing_on_a_link_type),
        cmocka_unit_test(bad_syntax_is_found_before_the_input_is_opened),
        cmocka_unit_test(agrees_with_libpcap_on_the_corpus),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
