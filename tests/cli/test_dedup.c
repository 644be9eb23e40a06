/* What `weir dedup` writes and says of a capture whose copies are known. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/command.h"
#include "tests/support/mirrored.h"

#define ON_TRACE(...) ARGS("dedup", "-r", trace->all.text, __VA_ARGS__)
#define TRACE_STATS(...) stats_of(run_ok(ON_TRACE("--stats-json=-", __VA_ARGS__)))

static int64_t gap_of(const struct mirrored *trace, size_t copy)
{
    return trace->pcap.records[copy].time - trace->pcap.records[trace->original_of[copy]].time;
}

static size_t copies_within(const struct mirrored *trace, int64_t nanoseconds)
{
    size_t count = 0;
    for (size_t at = 0; at < MIRRORED_PACKETS; at++)
        count += trace->is_copy[at] && gap_of(trace, at) <= nanoseconds;
    return count;
}

static char *explanation_of(const struct mirrored *trace)
{
    char *text = NULL;
    size_t size = 0;
    FILE *lines = open_memstream(&text, &size);
    fputs("packet\toriginal\tgap_ns\tkind\tdifferences\n", lines);
    for (size_t at = 0; at < MIRRORED_PACKETS; at++)
        if (trace->is_copy[at])
            fprintf(lines, "%zu\t%zu\t%" PRId64 "\t%s\n", at + 1, trace->original_of[at] + 1,
                    gap_of(trace, at),
                    trace->is_routed[at] ? "other_point\tlink,ttl" : "same_id\tnone");
    fclose(lines);
    return text;
}

static void check_every_output(const struct mirrored *trace, const char *backend)
{
    static const char *const shapes[][2] = {{"0", "4MiB"}, {"1", "256KiB"}, {"5", "3000B"}};
    struct path kept = scratch_path("kept.pcap");
    struct path dups = scratch_path("dups.pcap");
    struct path why = scratch_path("why.tsv");
    char *explanation = explanation_of(trace);
    for (size_t at = 0; at < COUNT_OF(shapes); at++) {
        const json_t *stats =
            TRACE_STATS("-w", kept.text, "--dups", dups.text, "--explain", why.text, "--backend",
                        backend, "--threads", shapes[at][0], "--batch-size", shapes[at][1]);
        assert_string_equal(stats_text(stats, "backend"), backend);
        expect_same_content(kept.text, trace->originals.text);
        expect_same_content(dups.text, trace->copies.text);
        expect_content(why.text, explanation);
    }
    free(explanation);
}

static void the_cpu_parts_originals_from_copies(void **state)
{
    check_every_output(*state, "cpu");
}

static void cuda_parts_originals_from_copies(void **state)
{
    require_device("cuda 0");
    check_every_output(*state, "cuda");
}

static void dups_and_explain_need_no_other_output(void **state)
{
    const struct mirrored *trace = *state;
    struct outcome outcome = run_ok(ON_TRACE("--dups", "-"));
    expect_same_content(scratch_file("got", outcome.out, outcome.out_size).text,
                        trace->copies.text);
    char *explanation = explanation_of(trace);
    assert_string_equal(run_ok(ON_TRACE("--explain", "-")).out, explanation);
    free(explanation);
}

static void the_report_counts_kinds_and_gaps(void **state)
{
    const struct mirrored *trace = *state;
    const json_t *stats = TRACE_STATS("--isa=scalar");
    assert_int_equal(stats_number(stats, "packets_in"), MIRRORED_PACKETS);
    assert_int_equal(stats_number(stats, "packets_out"), MIRRORED_PACKETS - trace->copy_count);
    assert_int_equal(stats_number(stats, "duplicates"), trace->copy_count);
    assert_int_equal(stats_number(stats, "window_ns"), 50000000);
    assert_true(json_is_false(json_object_get(stats, "window_looks_short")));
    assert_null(json_object_get(stats, "isa"));
    static const char *const zeros[] = {"ambiguous", "late", "evicted", "notes_left_out"};
    for (size_t at = 0; at < COUNT_OF(zeros); at++)
        assert_int_equal(stats_number(stats, zeros[at]), 0);

    const json_t *kinds = json_object_get(stats, "duplicates_by_kind");
    assert_int_equal(stats_number(kinds, "other_point"), trace->routed_count);
    assert_int_equal(stats_number(kinds, "same_id"), trace->copy_count - trace->routed_count);

    const json_t *gaps = json_object_get(stats, "gaps");
    assert_int_equal(json_array_size(gaps), 8);
    assert_true(json_is_null(json_object_get(json_array_get(gaps, 7), "up_to_ns")));
    uint64_t so_far = 0;
    for (size_t at = 0; at < 7; at++) {
        const json_t *class = json_array_get(gaps, at);
        so_far += stats_number(class, "duplicates");
        assert_int_equal(so_far, copies_within(trace, (int64_t)stats_number(class, "up_to_ns")));
    }
    int64_t longest = (int64_t)stats_number(stats, "longest_gap_ns");
    assert_int_equal(copies_within(trace, longest), trace->copy_count);
    assert_true(copies_within(trace, longest - 1) < trace->copy_count);
}

static void the_totals_add_up_under_a_filter_and_a_count(void **state)
{
    const struct mirrored *trace = *state;
    struct path kept = scratch_path("filtered.pcap");
    const json_t *stats = TRACE_STATS("-f", "greater 200", "-c", "3000", "-w", kept.text);
    uint64_t out = stats_number(stats, "packets_out");
    assert_in_range(out, 2000, 2999);
    assert_int_equal(out + stats_number(stats, "duplicates"), 3000);
    assert_int_equal(stats_number(stats, "packets_in"),
                     3000 + stats_number(stats, "packets_filtered"));
    stats = stats_of(run_ok(ARGS("dedup", "-r", kept.text, "-f", "greater 200", "--stats-json=-")));
    assert_int_equal(stats_number(stats, "packets_in"), out);
    assert_int_equal(stats_number(stats, "packets_out"), out);
}

static void the_summary_is_short_and_plain(void **state)
{
    (void)state;
    const char *summary =
        run_ok(ARGS("dedup", "-r", SAMPLE_TRACE, "-w", "/dev/null", "--threads=1")).err;
    static const char expected[] =
        "122 packets in, 97.4 KB: 111 out, 11 duplicates (9.0%)\n"
        "   5 seen at another point (interface, link, tag, tunnel or hop)\n"
        "   6 seen again at the same point, with the same IPv4 ID\n"
        "gaps: 4 up to 1 us, 7 up to 10 us; the longest 8 us\n"
        "cpu, 1 thread: ";
    assert_contains(summary, expected);
    assert_contains(run_ok(ARGS("dedup", "-r", SAMPLE_TRACE)).err, " would stay, ");
    assert_contains(run_ok(ARGS("dedup", "-r", SAMPLE_TRACE, "-f", "udp")).err,
                    " filtered out, 0 would stay, 0 duplicates (0.0%)\ncpu, ");
    assert_string_equal(run_ok(ARGS("dedup", "-qr", SAMPLE_TRACE)).err, "");
}

static void a_short_window_is_pointed_out(void **state)
{
    const struct mirrored *trace = *state;
    struct outcome outcome = run_ok(ON_TRACE("--window=5us", "--stats-json=-"));
    assert_contains(outcome.err, "the window of 5 us looks too short");
    assert_contains(outcome.err, "try --window 1ms\n");
    const json_t *stats = stats_of(outcome);
    assert_true(json_is_true(json_object_get(stats, "window_looks_short")));
    assert_true(stats_number(stats, "late") > 0);
    assert_true(stats_number(stats, "duplicates") < trace->copy_count);
    assert_null(strstr(run_ok(ON_TRACE("--window=1ms")).err, "too short"));
}

static void too_little_memory_is_pointed_out(void **state)
{
    const struct mirrored *trace = *state;
    struct path kept = scratch_path("cramped.pcap");
    struct outcome outcome = run_ok(ON_TRACE("--memory=64KiB", "-w", kept.text, "--stats-json=-"));
    assert_contains(outcome.err, "raise --memory\n");
    assert_true(stats_number(stats_of(outcome), "evicted") > 0);
    /* The oldest go first, and these copies follow closely. */
    expect_same_content(kept.text, trace->originals.text);
}

static void matching_frames_misses_the_routed_copies(void **state)
{
    const struct mirrored *trace = *state;
    const json_t *stats = TRACE_STATS("--match=frame");
    uint64_t found = stats_number(stats, "duplicates");
    assert_in_range(found, trace->copy_count - trace->routed_count, trace->copy_count * 2 / 3);
    assert_int_equal(stats_number(json_object_get(stats, "duplicates_by_kind"), "same_frame"),
                     found);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cpu_parts_originals_from_copies),
        cmocka_unit_test(cuda_parts_originals_from_copies),
        cmocka_unit_test(dups_and_explain_need_no_other_output),
        cmocka_unit_test(the_report_counts_kinds_and_gaps),
        cmocka_unit_test(the_totals_add_up_under_a_filter_and_a_count),
        cmocka_unit_test(the_summary_is_short_and_plain),
        cmocka_unit_test(a_short_window_is_pointed_out),
        cmocka_unit_test(too_little_memory_is_pointed_out),
        cmocka_unit_test(matching_frames_misses_the_routed_copies),
    };
    return cmocka_run_group_tests(tests, mirrored_setup, mirrored_teardown);
}
