/* The capture writer changes nothing that it need not, and refuses what a format cannot hold. */
#include <inttypes.h>
#include <pcap/pcap.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "io/input.h"
#include "io/pcapng.h"
#include "tests/support/random_captures.h"
#include "tests/support/rewrite.h"

static const uint8_t frame[64] = {1, 2, 3};

static size_t record_size(const struct built_capture *capture, size_t packet)
{
    if (capture->magic != 0)
        return (capture->magic == PCAP_MODIFIED ? 24 : 16) +
               facts_in(capture->packets)[packet].length;
    const uint8_t *closing = capture->file.data + built_record_end(capture, packet) - 4;
    uint32_t size = load_32(closing, false);
    return size < 1 << 16 ? size : load_32(closing, true);
}

static bool is_written(const struct built_capture *capture, struct rewrite_options options,
                       size_t i)
{
    if (options.shape.filter && facts_in(capture->packets)[i].wire_length % 2 == 0)
        return false;
    return options.selection == WEIR_SELECT_ALL_MARKED ||
           made_up_verdict(options.drop_every, i + 1).is_duplicate ==
               (options.selection == WEIR_SELECT_DUPLICATES);
}

static struct bytes written_packets(const struct built_capture *capture,
                                    struct rewrite_options options)
{
    struct bytes packets = {0};
    for (size_t i = 0; i < built_count(capture); i++)
        if (is_written(capture, options, i))
            bytes_append(&packets, &facts_in(capture->packets)[i], sizeof(struct packet_facts));
    return packets;
}

/* The file up to `end`, less the records that are not written. */
static void assert_copied(const struct rewritten *result, const struct built_capture *capture,
                          struct rewrite_options options, size_t end)
{
    struct bytes expected = {0};
    size_t at = 0;
    size_t written = 0;
    for (size_t i = 0; i < built_count(capture) && built_record_end(capture, i) <= end; i++) {
        written += is_written(capture, options, i);
        if (is_written(capture, options, i))
            continue;
        const size_t record_end = built_record_end(capture, i);
        bytes_append(&expected, capture->file.data + at, record_end - record_size(capture, i) - at);
        at = record_end;
    }
    bytes_append(&expected, capture->file.data + at, end - at);
    assert_bytes_equal(result->file, expected);
    assert_int_equal(result->packets_written, written);
    assert_int_equal(result->notes_left_out, 0);
    free(expected.data);
}

static struct rewrite_options random_options(uint64_t *seed)
{
    struct rewrite_options options = plain_rewrite(seed);
    options.selection = random_between(seed, 0, 2) ? WEIR_SELECT_KEPT : WEIR_SELECT_DUPLICATES;
    options.drop_every = random_between(seed, 0, 10);
    options.shape.filter = random_between(seed, 0, 3) ? NULL : "len & 1 = 1";
    return options;
}

static void copies_all_but_the_packets_left_out(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (uint32_t round = 0; round < 300; round++) {
        struct built_capture capture = random_capture(&seed, round, round % 61);
        const struct rewrite_options options = random_options(&seed);
        struct rewritten result = rewrite(save_capture(&capture).text, options);
        assert_ok(result.seen.status, &result.seen.error);
        assert_copied(&result, &capture, options, capture.file.size);
        rewritten_free(&result);
        built_capture_free(&capture);
    }
}

static void a_limit_or_a_cut_leaves_whole_records(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (uint32_t round = 0; round < 120; round++) {
        struct built_capture capture = random_capture(&seed, round, 30);
        struct rewrite_options options = random_options(&seed);
        const uint64_t whole = random_between(&seed, 1, 29);
        const bool is_cut = random_between(&seed, 0, 1);
        options.shape.filter = NULL;
        options.shape.limit = is_cut ? NULL : &whole;
        const size_t next_end = built_record_end(&capture, whole);
        const struct path path = scratch_file("cut", capture.file.data, next_end - 1);
        struct rewritten result = rewrite(path.text, options);
        assert_int_equal(result.seen.status, is_cut ? WEIR_ERROR_DAMAGED : WEIR_OK);
        assert_copied(&result, &capture, options,
                      is_cut ? next_end - record_size(&capture, whole)
                             : built_record_end(&capture, whole - 1));
        rewritten_free(&result);
        built_capture_free(&capture);
    }
}

static void no_packets_make_an_empty_capture(void **state)
{
    (void)state;
    uint64_t seed = 3;
    const uint64_t none = 0;
    for (uint32_t round = 0; round < 6 * CAPTURE_DIALECTS; round++) {
        const bool is_limited = round / CAPTURE_DIALECTS % 2;
        struct built_capture capture = random_capture(&seed, round, is_limited ? 5 : 0);
        struct rewrite_options options = plain_rewrite(&seed);
        options.format = round % 3;
        options.shape.limit = is_limited ? &none : NULL;
        struct rewritten result = rewrite(save_capture(&capture).text, options);
        assert_ok(result.seen.status, &result.seen.error);
        assert_holds(result.path.text, (struct bytes){0});
        rewritten_free(&result);
        built_capture_free(&capture);
    }
}

static struct bytes read_unpacked(const char *path)
{
    struct input *input;
    weir_error error;
    struct bytes bytes = {0};
    assert_ok(input_open(&input, path, &error), &error);
    for (struct input_read read = {0}; !read.ended;) {
        uint8_t more[1 << 16];
        assert_ok(input_read(input, bytes.size, more, sizeof more, &read, &error), &error);
        bytes_append(&bytes, more, read.size);
    }
    input_close(input);
    return bytes;
}

static void assert_copies_whole(const char *path, uint64_t *seed)
{
    struct bytes expected = read_unpacked(path);
    struct pcapng_block block = {0};
    for (size_t at = 0; pcapng_format_of(expected.data) && at < expected.size; at += block.size) {
        block = pcapng_block_at(expected.data + at, block.is_swapped);
        if (block.type == SECTION_HEADER)
            memcpy(expected.data + at + 14, "\0\0\xff\xff\xff\xff\xff\xff\xff\xff", 10);
    }
    struct rewrite_options options = plain_rewrite(seed);
    options.shape.batch_size += expected.size / 200;
    struct rewritten result = rewrite(path, options);
    assert_ok(result.seen.status, &result.seen.error);
    assert_bytes_equal(result.file, expected);
    rewritten_free(&result);
    free(expected.data);
}

static void sections_get_version_1_0_and_an_unknown_length(void **state)
{
    (void)state;
    uint64_t seed = 4;
    struct built_capture capture = {0};
    for (uint32_t section = 0; section < 5; section++) {
        const size_t begin = capture.file.size;
        start_capture(&capture, FIRST_PCAPNG_DIALECT + section % 2);
        memset(capture.file.data + begin + 16, 0, 8);
        capture.file.data[begin + 14 + capture.big_endian] = 2;
        if (section % 3 != 1)
            add_packet(&capture, frame, sizeof frame);
    }
    for (int round = 0; round < 20; round++)
        assert_copies_whole(save_capture(&capture).text, &seed);
    built_capture_free(&capture);
}

static void assert_libpcap_reads(const char *path, struct bytes packets)
{
    char cause[PCAP_ERRBUF_SIZE];
    pcap_t *reader = pcap_open_offline(path, cause);
    assert_non_null(reader);
    struct pcap_pkthdr *header;
    const u_char *bytes;
    for (size_t i = 0; i < count_facts(packets); i++) {
        assert_int_equal(pcap_next_ex(reader, &header, &bytes), 1);
        assert_int_equal(header->caplen, facts_in(packets)[i].length);
    }
    assert_int_equal(pcap_next_ex(reader, &header, &bytes), PCAP_ERROR_BREAK);
    pcap_close(reader);
}

static void copy_and_convert(const struct corpus_capture *capture, void *seed)
{
    assert_copies_whole(capture->path.text, seed);
    for (weir_capture_format format = 0; format < WEIR_FORMAT_AS_INPUT; format++) {
        const struct rewrite_options options = {{.threads = 2, .batch_size = 1 << 16},
                                                .format = format};
        struct rewritten result = rewrite(capture->path.text, options);
        if (result.seen.status == WEIR_OK) {
            assert_holds(result.path.text, result.seen.packets);
        } else {
            assert_int_equal(format, WEIR_FORMAT_PCAP);
            assert_contains(result.seen.error.message, "pcap cannot hold packet");
        }
        rewritten_free(&result);
    }
}

static void copies_and_converts_the_corpus(void **state)
{
    (void)state;
    uint64_t seed = 5;
    for_each_capture(copy_and_convert, &seed);
}

static void pcap_survives_the_way_through_pcapng(void **state)
{
    (void)state;
    uint64_t seed = 6;
    for (uint32_t round = 0; round < 60; round++) {
        struct built_capture capture =
            random_capture(&seed, round % FIRST_PCAPNG_DIALECT, round + 1);
        if (round % 5 < 2)
            capture.file.data[capture.big_endian ? 20 : 23] = round % 5 ? 0x24 : 0x04;
        struct rewrite_options options = random_options(&seed);
        options.format = WEIR_FORMAT_PCAPNG;
        struct bytes packets = written_packets(&capture, options);
        struct rewritten there = rewrite(save_capture(&capture).text, options);
        assert_non_null(pcapng_format_of(there.file.data));
        assert_holds(there.path.text, packets);
        assert_libpcap_reads(there.path.text, packets);

        options = plain_rewrite(&seed);
        options.format = WEIR_FORMAT_PCAP;
        struct rewritten back =
            rewrite(scratch_file("there", there.file.data, there.file.size).text, options);
        assert_holds(back.path.text, packets);
        assert_libpcap_reads(back.path.text, packets);
        assert_int_equal(back.packets_written, count_facts(packets));
        assert_memory_equal(back.file.data + 20, capture.file.data + 20, 4);
        if (capture.magic != PCAP_MODIFIED)
            assert_memory_equal(back.file.data, capture.file.data, 16);
        free(packets.data);
        rewritten_free(&there);
        rewritten_free(&back);
        built_capture_free(&capture);
    }
}

static void pcap_counts_the_notes_that_it_leaves_out(void **state)
{
    (void)state;
    uint64_t seed = 7;
    struct built_capture capture = {0};
    for (uint32_t section = 0; section < 2; section++) {
        put_section(&capture, section);
        add_comment(&capture, "section");
        put_interface(&capture, &(struct built_interface){RAW_IP, 0, 6, 0}); /* idle */
        add_comment(&capture, "interface");
        put_interface(&capture, &(struct built_interface){ETHERNET, 0, 0x80 | 10, 5});
        put_block(&capture, DECRYPTION_SECRETS, frame, 8);
        const struct packet_facts facts = {5001953125, 64, 70, 0, 1, ETHERNET};
        put_packet_block(&capture, section ? OBSOLETE_PACKET : ENHANCED_PACKET, facts, 2, frame);
        add_comment(&capture, "one");
        add_comment(&capture, "two");
        put_block(&capture, NAME_RESOLUTION, frame, 0);
    }
    struct rewrite_options options = plain_rewrite(&seed);
    options.format = WEIR_FORMAT_PCAP;
    struct rewritten result = rewrite(save_capture(&capture).text, options);
    assert_ok(result.seen.status, &result.seen.error);
    assert_holds(result.path.text, capture.packets);
    assert_int_equal(result.notes_left_out, 12);
    rewritten_free(&result);
    built_capture_free(&capture);
}

static void pcap_refuses_what_it_cannot_hold(void **state)
{
    (void)state;
    enum { USB = 220, LONG = 256 * 1024 + 1 };
    static const struct {
        struct built_interface interface;
        uint32_t type, length;
        uint64_t ticks;
        const char *cause;
    } cases[] = {
        {{RAW_IP, 0, 6, 0}, ENHANCED_PACKET, 1, 1, "link type is 101"},
        {{ETHERNET, 0, 6, 0}, SIMPLE_PACKET, 1, 1, "no time"},
        {{ETHERNET, 0, 6, -1}, ENHANCED_PACKET, 1, 1, "1970 to 2106"},
        {{ETHERNET, 0, 0, 0}, ENHANCED_PACKET, 1, UINT64_C(1) << 32, "1970 to 2106"},
        {{ETHERNET, 0, 12, 0}, ENHANCED_PACKET, 1, 1000001, "finer than a nanosecond"},
        {{ETHERNET, 0, 0x80 | 10, 0}, ENHANCED_PACKET, 1, 1, "finer than a nanosecond"},
        {{ETHERNET, 0, 9, 0}, ENHANCED_PACKET, 1, 1, "finer than the microseconds"},
        {{ETHERNET, 0, 6, 0}, ENHANCED_PACKET, LONG, 1, "longer than"},
        {{ETHERNET, 0, 6, 0}, ENHANCED_PACKET, 2, 1, "FCS length"},
        {{USB, 0, 6, 0}, ENHANCED_PACKET, 1, 1, "byte order"},
    };
    uint8_t *zeros = calloc(1, LONG);
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        const bool is_one_block = i % 2;
        const size_t at = i / 2;
        struct built_capture capture = {0};
        put_section(&capture, false);
        put_interface(&capture,
                      &(struct built_interface){
                          cases[at].interface.link_type == USB ? USB : ETHERNET, 0, 6, 0});
        add_number_option(&capture, OPTION_FCS_LENGTH, 1, cases[at].length == 2 ? 4 : 0);
        add_packet_at(&capture, 0, frame, sizeof frame);
        put_section(&capture, true);
        put_interface(&capture, &cases[at].interface);
        const struct packet_facts facts = {.length = cases[at].length,
                                           .wire_length = cases[at].length};
        put_packet_block(&capture, cases[at].type, facts, cases[at].ticks, zeros);

        const struct rewrite_options options = {
            {.threads = 2, .batch_size = is_one_block ? 1 << 20 : 64}, .format = WEIR_FORMAT_PCAP};
        struct rewritten result = rewrite(save_capture(&capture).text, options);
        assert_int_equal(result.seen.status, WEIR_ERROR_FORMAT);
        assert_contains(result.seen.error.message, "pcap cannot hold packet 2: ");
        assert_contains(result.seen.error.message, cases[at].cause);
        assert_int_equal(result.file.size, 24 + 16 + sizeof frame);
        assert_int_equal(result.packets_written, 1);
        rewritten_free(&result);
        built_capture_free(&capture);
    }
    free(zeros);
}

static void only_can_frames_tie_a_cooked_link_to_its_byte_order(void **state)
{
    (void)state;
    uint64_t seed = 11;
    for (uint32_t round = 0; round < 4; round++) {
        const uint16_t link_type = round / 2 ? DLT_LINUX_SLL2 : DLT_LINUX_SLL;
        const bool is_can = round % 2;
        uint8_t cooked[36] = {0};
        cooked[link_type == DLT_LINUX_SLL ? 15 : 1] = is_can ? 0x0c : 0x04;
        struct built_capture capture = {0};
        for (int section = 0; section < 2; section++) {
            put_section(&capture, section);
            put_interface(&capture, &(struct built_interface){link_type, 0, 6, 0});
            add_packet_at(&capture, 0, cooked, sizeof cooked);
        }
        struct rewrite_options options = plain_rewrite(&seed);
        options.format = WEIR_FORMAT_PCAP;
        struct rewritten result = rewrite(save_capture(&capture).text, options);
        assert_int_equal(result.seen.status, is_can ? WEIR_ERROR_FORMAT : WEIR_OK);
        assert_int_equal(result.packets_written, is_can ? 1 : 2);
        rewritten_free(&result);
        built_capture_free(&capture);
    }
}

static void marks_duplicates_and_keeps_their_options(void **state)
{
    (void)state;
    uint64_t seed = 8;
    for (uint32_t round = 0; round < 40; round++) {
        struct built_capture capture = random_capture(&seed, round, 40);
        struct rewrite_options options = random_options(&seed);
        options.selection = WEIR_SELECT_ALL_MARKED;
        struct rewritten result = rewrite(save_capture(&capture).text, options);
        struct bytes packets = written_packets(&capture, options);
        assert_holds(result.path.text, packets);
        const char *numbering = "";
        for (size_t i = 0; i < built_count(&capture); i++) {
            if (!is_written(&capture, options, i))
                numbering = "input ";
            char comment[128];
            snprintf(comment, sizeof comment, "weir: duplicate of %spacket %zu (%s)", numbering, i,
                     i % 2 ? "same_id, gap -7 us" : "other_point, gap 12.5 us, differs: link,ttl");
            assert_int_equal(count_text(result.file, comment),
                             is_written(&capture, options, i) &&
                                 made_up_verdict(options.drop_every, i + 1).is_duplicate &&
                                 facts_in(capture.packets)[i].time != WEIR_NO_TIME);
        }
        free(packets.data);
        rewritten_free(&result);

        options.format = WEIR_FORMAT_PCAP;
        result = rewrite(save_capture(&capture).text, options);
        assert_int_equal(result.seen.status, WEIR_ERROR_ARGUMENT);
        rewritten_free(&result);
        built_capture_free(&capture);
    }
}

static void reads_directions_whatever_the_options(void **state)
{
    (void)state;
    static const struct {
        uint16_t size;
        uint32_t flags;
        uint8_t direction;
    } cases[] = {{4, 1, WEIR_INBOUND},
                 {4, 0x10086, WEIR_OUTBOUND},
                 {4, 3, WEIR_NO_DIRECTION},
                 {2, 0x101, WEIR_NO_DIRECTION},
                 {0, 0, WEIR_NO_DIRECTION}};
    uint64_t seed = 9;
    struct built_capture capture = {0};
    for (uint32_t i = 0; i < 8 * COUNT_OF(cases); i++) {
        start_capture(&capture, FIRST_PCAPNG_DIALECT + i % 2);
        put_packet_block(&capture, i & 2 ? OBSOLETE_PACKET : ENHANCED_PACKET,
                         (struct packet_facts){.length = i, .link_type = ETHERNET}, 0, frame);
        if (cases[i / 8].size > 0)
            add_number_option(&capture, OPTION_PACKET_FLAGS, cases[i / 8].size, cases[i / 8].flags);
        add_number(&capture, 4, i & 4 ? 0x0fff0fff : 0); /* a cut option, or the end mark */
    }
    struct rewrite_options options = plain_rewrite(&seed);
    options.selection = WEIR_SELECT_ALL_MARKED;
    options.drop_every = 1;
    struct path path = save_capture(&capture);
    for (size_t pass = 1; pass <= 2; pass++) {
        struct rewritten result = rewrite(path.text, options);
        assert_first_packets(&result.seen, &capture, built_count(&capture));
        for (size_t i = 0; i < built_count(&capture); i++)
            assert_int_equal(result.directions.data[i], cases[i / 8].direction);
        assert_int_equal(count_text(result.file, "weir: "), pass * built_count(&capture));
        path = scratch_file("marked", result.file.data, result.file.size);
        rewritten_free(&result);
    }
    built_capture_free(&capture);
}

static struct bytes expected_listing(const struct built_capture *capture,
                                     struct rewrite_options options)
{
    struct bytes listing = {0};
    for (size_t i = 0; i < built_count(capture); i++) {
        if (!is_written(capture, options, i))
            continue;
        const struct packet_facts *facts = &facts_in(capture->packets)[i];
        const bool has_own = capture->magic == 0 && options.format != WEIR_FORMAT_PCAP;
        const bool is_marked = options.selection == WEIR_SELECT_ALL_MARKED &&
                               made_up_verdict(options.drop_every, i + 1).is_duplicate;
        char mark[128] = "";
        if (is_marked)
            snprintf(mark, sizeof mark, "%sweir: duplicate of packet %zu (%s)", has_own ? "," : "",
                     i,
                     i % 2 ? "same_id, gap -7 us" : "other_point, gap 12.5 us, differs: link,ttl");
        char line[256];
        int size = snprintf(line, sizeof line, "%" PRId64 ".%09" PRId64 "\t%u\t%u\t%s%s\n",
                            facts->time / NANOSECONDS, facts->time % NANOSECONDS, facts->length,
                            facts->wire_length, has_own ? "own" : "", mark);
        bytes_append(&listing, line, (size_t)size);
    }
    return listing;
}

static void wireshark_reads_every_kind_of_output(void **state)
{
    (void)state;
    need_wireshark();
    static const struct {
        uint32_t dialect;
        weir_capture_format format;
        weir_selection selection;
    } kinds[] = {
        {1, WEIR_FORMAT_AS_INPUT, WEIR_SELECT_DUPLICATES},
        {2, WEIR_FORMAT_PCAPNG, WEIR_SELECT_KEPT},
        {5, WEIR_FORMAT_AS_INPUT, WEIR_SELECT_ALL_MARKED},
        {6, WEIR_FORMAT_AS_INPUT, WEIR_SELECT_KEPT},
        {7, WEIR_FORMAT_PCAP, WEIR_SELECT_KEPT},
        {7, WEIR_FORMAT_PCAPNG, WEIR_SELECT_ALL_MARKED},
    };
    uint64_t seed = 10;
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        struct built_capture capture = {0};
        start_capture(&capture, kinds[kind].dialect);
        for (uint32_t i = 0; i < 30; i++) {
            const int64_t tick = capture.magic == PCAP_NANOSECONDS ? 1 : 1000;
            add_packet_at(&capture, 1700000000 * NANOSECONDS + i * 1237 * tick, frame, 51 + i % 4);
            if (capture.magic == 0)
                add_comment(&capture, "own");
        }
        const struct rewrite_options options = {random_shape(&seed), kinds[kind].format,
                                                kinds[kind].selection, .drop_every = 3};
        struct rewritten result = rewrite(save_capture(&capture).text, options);
        struct bytes listing =
            wireshark_says("tshark -n -T fields -e frame.time_epoch -e frame.cap_len "
                           "-e frame.len -e frame.comment -r",
                           result.path.text);
        struct bytes expected = expected_listing(&capture, options);
        assert_string_equal(listing.data, expected.data);
        struct bytes summary = wireshark_says("capinfos -T -r -c", result.path.text);
        assert_int_equal(strtoul(strchr((char *)summary.data, '\t'), NULL, 10),
                         result.packets_written);
        free(summary.data);
        free(expected.data);
        free(listing.data);
        rewritten_free(&result);
        built_capture_free(&capture);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copies_all_but_the_packets_left_out),
        cmocka_unit_test(a_limit_or_a_cut_leaves_whole_records),
        cmocka_unit_test(no_packets_make_an_empty_capture),
        cmocka_unit_test(sections_get_version_1_0_and_an_unknown_length),
        cmocka_unit_test(copies_and_converts_the_corpus),
        cmocka_unit_test(pcap_survives_the_way_through_pcapng),
        cmocka_unit_test(pcap_counts_the_notes_that_it_leaves_out),
        cmocka_unit_test(pcap_refuses_what_it_cannot_hold),
        cmocka_unit_test(only_can_frames_tie_a_cooked_link_to_its_byte_order),
        cmocka_unit_test(marks_duplicates_and_keeps_their_options),
        cmocka_unit_test(reads_directions_whatever_the_options),
        cmocka_unit_test(wireshark_reads_every_kind_of_output),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
