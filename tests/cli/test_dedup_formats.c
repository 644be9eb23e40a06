/* The formats that `weir dedup` writes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/captures.h"
#include "tests/support/command.h"
#include "tests/support/mirrored.h"

#define ON_TRACE(...) ARGS("dedup", "-r", trace->all.text, __VA_ARGS__)

enum { NAME_RESOLUTION_BLOCK = 4, CUSTOM_BLOCK_NOT_TO_COPY = 0x40000bad };

static const char pcapng_magic[] = "\n\r\r\n";

static void expect_start(const char *path, const char *magic)
{
    struct bytes content = read_file(path);
    assert_true(content.size >= strlen(magic));
    assert_memory_equal(content.data, magic, strlen(magic));
    free(content.data);
}

/* Converts the capture to pcap and compares its records. */
static void expect_packets(const char *path, const char *expected_path)
{
    struct outcome outcome =
        run_ok(ARGS("dedup", "-r", path, "--window=0", "--format=pcap", "-w", "-"));
    struct bytes expected = read_file(expected_path);
    assert_int_equal(outcome.out_size, expected.size);
    assert_memory_equal(outcome.out + SPLIT_FILE_HEADER, expected.data + SPLIT_FILE_HEADER,
                        expected.size - SPLIT_FILE_HEADER);
    free(expected.data);
}

static void the_format_applies_to_both_captures(void **state)
{
    const struct mirrored *trace = *state;
    struct path kept = scratch_path("kept.pcapng");
    struct path dups = scratch_path("dups.pcapng");
    run_ok(ON_TRACE("--format=pcapng", "-w", kept.text, "--dups", dups.text));
    expect_start(kept.text, pcapng_magic);
    expect_start(dups.text, pcapng_magic);
    expect_packets(kept.text, trace->originals.text);
    expect_packets(dups.text, trace->copies.text);
}

static void a_name_chooses_compression_but_not_the_format(void **state)
{
    const struct mirrored *trace = *state;
    struct path misnamed = scratch_path("misnamed.pcapng");
    run_ok(ON_TRACE("-w", misnamed.text));
    expect_same_content(misnamed.text, trace->originals.text);

    static const char *const codecs[][2] = {{"kept.gz", "\x1f\x8b"},
                                            {"kept.zst", "\x28\xb5\x2f\xfd"},
                                            {"kept.lz4", "\x04\x22\x4d\x18"}};
    for (size_t at = 0; at < COUNT_OF(codecs); at++) {
        struct path packed = scratch_file(codecs[at][0], "older", 5);
        run_ok(ON_TRACE("-w", packed.text));
        expect_start(packed.text, codecs[at][1]);
        expect_packets(packed.text, trace->originals.text);
    }
}

static struct path mark(const struct mirrored *trace)
{
    struct path marked = scratch_path("marked.pcapng");
    struct path dups = scratch_path("marked-dups.pcap");
    struct outcome outcome =
        run_ok(ON_TRACE("--mark", "-w", marked.text, "--dups", dups.text, "--stats-json=-"));
    assert_contains(outcome.err, " duplicates marked ");
    assert_int_equal(stats_number(stats_of(outcome), "packets_out"), MIRRORED_PACKETS);
    assert_int_equal(stats_number(stats_of(outcome), "duplicates"), trace->copy_count);
    expect_same_content(dups.text, trace->copies.text);
    return marked;
}

static void marking_keeps_every_packet(void **state)
{
    const struct mirrored *trace = *state;
    struct path marked = mark(trace);
    expect_start(marked.text, pcapng_magic);
    expect_packets(marked.text, trace->all.text);
}

static void tshark_finds_a_comment_on_each_copy(void **state)
{
    const struct mirrored *trace = *state;
    if (system("command -v tshark >/dev/null") != 0)
        skip_because("tshark is not installed");
    char line[1024];
    snprintf(line, sizeof line,
             "tshark -n --disable-protocol eth -r '%s' -T fields -e frame.comment",
             mark(trace).text);
    FILE *comments = popen(line, "r");
    assert_non_null(comments);
    for (size_t at = 0; at < MIRRORED_PACKETS; at++) {
        assert_non_null(fgets(line, sizeof line, comments));
        char original[32];
        snprintf(original, sizeof original, " %zu", trace->original_of[at] + 1);
        if (trace->is_copy[at])
            assert_contains(line, original);
        else
            assert_string_equal(line, "\n");
    }
    assert_null(fgets(line, sizeof line, comments));
    assert_int_equal(pclose(comments), 0);
}

/* One packet on an Ethernet interface, a block of names, then one on an interface of `link_type`.
 * Each packet has a comment. */
static struct path two_interfaces(uint16_t link_type)
{
    static const uint8_t zeros[60];
    struct built_capture capture = {0};
    put_section(&capture, false);
    for (uint16_t interface = 0; interface < 2; interface++) {
        put_interface(&capture,
                      &(struct built_interface){interface ? link_type : ETHERNET, 0, 6, 0});
        struct packet_facts facts = {.length = 60, .wire_length = 60, .interface = interface};
        put_packet_block(&capture, ENHANCED_PACKET_BLOCK, facts, interface * 1000000U, zeros);
        if (interface == 0)
            put_block(&capture, NAME_RESOLUTION_BLOCK, zeros, 4);
    }
    struct path path = scratch_file("two.pcapng", capture.file.data, capture.file.size);
    built_capture_free(&capture);
    return path;
}

static void pcapng_stays_whole_and_pcap_admits_what_it_lacks(void **state)
{
    (void)state;
    struct path input = two_interfaces(ETHERNET);
    struct path output = scratch_path("two-out");
    assert_null(strstr(run_ok(ARGS("dedup", "-r", input.text, "-w", output.text)).err, "left out"));
    expect_same_content(output.text, input.text);

    struct outcome outcome = run_ok(ARGS("dedup", "-r", input.text, "--format=pcap", "-w",
                                         output.text, "--dups=/dev/null", "--stats-json=-"));
    assert_contains(outcome.err, "3 pcapng notes left out");
    assert_int_equal(stats_number(stats_of(outcome), "notes_left_out"), 3);
}

static void a_merge_admits_the_blocks_that_it_may_not_copy(void **state)
{
    const struct mirrored *trace = *state;
    struct built_capture capture = {0};
    put_section(&capture, false);
    put_block(&capture, CUSTOM_BLOCK_NOT_TO_COPY, (const uint8_t *)"1234", 4);
    struct path custom = scratch_file("custom.pcapng", capture.file.data, capture.file.size);
    built_capture_free(&capture);
    assert_contains(run_ok(ON_TRACE(custom.text, "-w/dev/null")).err,
                    "1 pcapng note left out: a merge drops");
}

static void pcap_refuses_two_link_types(void **state)
{
    (void)state;
    struct path input = two_interfaces(RAW_IP);
    struct path output = scratch_file("refused.pcap", "older", 5);
    expect_failure(run_command(ARGS("dedup", "-r", input.text, "--format=pcap", "-w", output.text)),
                   1, "link type");
    expect_content(output.text, "older");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_format_applies_to_both_captures),
        cmocka_unit_test(a_name_chooses_compression_but_not_the_format),
        cmocka_unit_test(marking_keeps_every_packet),
        cmocka_unit_test(tshark_finds_a_comment_on_each_copy),
        cmocka_unit_test(pcapng_stays_whole_and_pcap_admits_what_it_lacks),
        cmocka_unit_test(a_merge_admits_the_blocks_that_it_may_not_copy),
        cmocka_unit_test(pcap_refuses_two_link_types),
    };
    return cmocka_run_group_tests(tests, mirrored_setup, mirrored_teardown);
}
