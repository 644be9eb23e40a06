/* `weir analyze` on files: the summary, the JSON and the page. The library's tests check the
 * figures. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/background.h"
#include "tests/support/captures.h"

#define ANALYZED(...) stats_of(run_ok(ARGS("analyze", "--stats-json=-", __VA_ARGS__)))
#define PAGE_OF(...) whole_page(run_ok(ARGS("analyze", "--html=-", __VA_ARGS__)).out)

static struct path mixed, noise;
static json_t *made; /* of `mixed` */

static int make_traces(void **state)
{
    (void)state;
    mixed = scratch_path("mixed.pcap");
    noise = scratch_path("noise.pcap");
    made =
        json_deep_copy(stats_of(run_ok(ARGS("generate", "-c5000", "--flows=50", "--duplicates=20%",
                                            "--repeats=30%", "-w", mixed.text, "--stats-json=-"))));
    run_ok(ARGS("generate", "-c3000", "-w", noise.text));
    return 0;
}

static int forget_traces(void **state)
{
    (void)state;
    json_decref(made);
    return 0;
}

static size_t occurrences(const char *text, const char *part)
{
    size_t count = 0;
    for (const char *at = text; (at = strstr(at, part)); at++)
        count++;
    return count;
}

static const char *whole_page(const char *page)
{
    static const char *const absent[] = {"<script", "<img", "<link", "href=",      "src=",
                                         "url(",    "nan%", "inf%",  "height=\"-", "width=\"-"};
    static const char *const paired[][2] = {
        {"<html", "</html>"},     {"<svg", "</svg>"}, {"<table", "</table>"}, {"<tr>", "</tr>"},
        {"<figure", "</figure>"}, {"<bdi", "</bdi>"}, {"<title", "</title>"}, {"<", ">"},
    };
    assert_memory_equal(page, "<!DOCTYPE html>", strlen("<!DOCTYPE html>"));
    for (size_t at = 0; at < COUNT_OF(absent); at++)
        if (strstr(page, absent[at]))
            fail_msg("the page has %s", absent[at]);
    for (size_t at = 0; at < COUNT_OF(paired); at++)
        assert_int_equal(occurrences(page, paired[at][0]), occurrences(page, paired[at][1]));
    return page;
}

static int64_t signed_number(const json_t *object, const char *key)
{
    assert_true(json_is_integer(json_object_get(object, key)));
    return json_integer_value(json_object_get(object, key));
}

static int64_t column_sum(const json_t *stats, const char *table, const char *key)
{
    const json_t *rows = json_object_get(stats, table);
    assert_true(json_is_array(rows));
    int64_t sum = 0;
    for (size_t at = 0; at < json_array_size(rows); at++)
        sum += signed_number(json_array_get(rows, at), key);
    return sum;
}

static void expect_tables_add_up(const json_t *stats)
{
    static const char *const keys[] = {"packets",
                                       "bytes",
                                       "duplicates",
                                       "payload_bytes",
                                       "retransmitted_bytes",
                                       "redundant_bytes",
                                       "total_saved_bytes"};
    for (size_t at = 0; at < COUNT_OF(keys); at++) {
        const int64_t total = signed_number(stats, keys[at]);
        assert_int_equal(column_sum(stats, "by_port", keys[at]), total);
        assert_int_equal(column_sum(stats, "by_interface", keys[at]), total);
        assert_int_equal(column_sum(stats, "by_time", keys[at]) +
                             signed_number(json_object_get(stats, "untimed"), keys[at]),
                         total);
    }
    assert_int_equal(column_sum(stats, "match_lengths", "matches"), stats_number(stats, "matches"));
    assert_int_equal(signed_number(stats, "total_saved_bytes"),
                     signed_number(stats, "duplicate_bytes") +
                         signed_number(stats, "redundant_bytes") -
                         signed_number(stats, "overhead_bytes"));
}

static void check_figures(const char *backend)
{
    const json_t *stats = ANALYZED("-r", mixed.text, backend);
    assert_int_equal(stats_number(stats, "packets_in"), stats_number(made, "packets_out"));
    assert_int_equal(stats_number(stats, "bytes_in"), stats_number(made, "bytes_out"));
    assert_int_equal(stats_number(stats, "duplicates"), stats_number(made, "duplicates"));
    assert_int_equal(stats_number(stats, "ambiguous"), 0);
    assert_int_equal(stats_number(stats, "retransmitted_bytes"), 0);
    const uint64_t repeated = stats_number(made, "redundant_bytes");
    assert_in_range(stats_number(stats, "redundant_bytes"), repeated * 8 / 10,
                    repeated * 101 / 100);
    assert_int_equal(stats_number(stats, "cache"), 1 << 30);
    expect_tables_add_up(stats);
}

static void the_report_has_what_was_generated(void **state)
{
    (void)state;
    check_figures("--backend=cpu");
}

static void cuda_reports_the_same(void **state)
{
    (void)state;
    require_device("cuda 0");
    check_figures("--backend=cuda");
}

static void the_summary_keeps_the_kinds_apart(void **state)
{
    (void)state;
    static const char *const parts[] = {
        "5,000 packets, ",
        ": deduplication would save ",
        "\n  duplicate packets ",
        "\n  TCP retransmissions ",
        "\n  other repeated bytes ",
        "\n  encoding overhead ",
        "\nsaved by cache size, at least: 64 KiB ",
        "\n  tcp/",
    };
    struct outcome outcome = run_ok(ARGS("analyze", "-r", mixed.text));
    assert_int_equal(outcome.out_size, 0);
    for (size_t at = 0; at < COUNT_OF(parts); at++)
        assert_contains(outcome.err, parts[at]);
    assert_null(strstr(outcome.err, "encrypted"));
    assert_string_equal(run_ok(ARGS("analyze", "-q", "-r", mixed.text)).err, "");
}

static void copies_do_not_make_noise_look_redundant(void **state)
{
    (void)state;
    struct outcome outcome =
        run_ok(ARGS("analyze", "-r", noise.text, noise.text, "--stats-json=-"));
    assert_contains(outcome.err, "encrypted traffic has almost nothing to save");
    assert_int_equal(stats_number(stats_of(outcome), "duplicates"), 3000);
    assert_int_equal(stats_number(stats_of(outcome), "redundant_bytes"), 0);
}

static void a_loss_is_not_shown_as_a_saving(void **state)
{
    (void)state;
    assert_true(signed_number(ANALYZED("-r", noise.text), "total_saved_bytes") < 0);
    struct outcome outcome = run_ok(ARGS("analyze", "-r", noise.text, "--html=-"));
    assert_contains(outcome.err, "would save nothing, and add ");
    assert_contains(whole_page(outcome.out), "<h1>Deduplication would save nothing</h1>");
    assert_contains(outcome.out, "encrypted traffic has almost nothing to save");
    assert_contains(outcome.out, ", added: -");
}

static void options_reach_the_analysis(void **state)
{
    (void)state;
    assert_int_equal(stats_number(ANALYZED("-r", mixed.text, "-c100"), "packets"), 100);
    assert_int_equal(stats_number(ANALYZED("-r", mixed.text, "-f", "udp"), "packets"), 0);
    assert_int_equal(stats_number(ANALYZED("-r", mixed.text, "--cache=1MB"), "cache"), 1000000);
    assert_true(stats_number(ANALYZED("-r", mixed.text, "--window=1us"), "duplicates") <
                stats_number(made, "duplicates"));
    const uint64_t sparse =
        stats_number(ANALYZED("-r", mixed.text, "--select-bits=8"), "redundant_bytes");
    assert_true(stats_number(ANALYZED("-r", mixed.text, "--select-bits=4"), "redundant_bytes") >
                sparse);
    assert_contains(run_ok(ARGS("analyze", "-r", noise.text, "--loop=2")).err,
                    "--loop repeats the input");
    expect_failure(run_command(ARGS("analyze")), 2, "-r FILE, or -i IFACE");
    expect_failure(run_command(ARGS("analyze", "-r", mixed.text, "--cache=1KB")), 2, "--cache 1KB");
    expect_failure(run_command(ARGS("analyze", "-r", mixed.text, "-f", "tpc")), 2, "--filter tpc");
}

static void the_page_has_every_plot(void **state)
{
    (void)state;
    static const char *const parts[] = {
        "<h1>Deduplication would save ",
        "<h2>By cache size",
        ">1 GiB</text>",
        "<h2>By port",
        "<bdi>tcp/",
        "<h2>Over time",
        "Time (ms) from ",
        "<h2>Match lengths",
        "Length in bytes",
    };
    const char *page = PAGE_OF("-r", mixed.text);
    for (size_t at = 0; at < COUNT_OF(parts); at++)
        assert_contains(page, parts[at]);
    assert_int_equal(occurrences(page, "class=\"plot\""), 4);
}

static void the_page_makes_sense_of_next_to_nothing(void **state)
{
    (void)state;
    struct built_capture capture = {0};
    put_section(&capture, false);
    put_interface(&capture, &(struct built_interface){.link_type = ETHERNET, .time_resolution = 6});
    struct path empty = scratch_file("empty.pcapng", capture.file.data, capture.file.size);
    assert_contains(PAGE_OF("-r", empty.text), "No packets to analyze");
    expect_tables_add_up(ANALYZED("-r", empty.text));

    static const uint8_t frame[100];
    put_packet_block(&capture, SIMPLE_PACKET_BLOCK,
                     (struct packet_facts){.length = sizeof frame, .wire_length = sizeof frame}, 0,
                     frame);
    struct path untimed = scratch_file("untimed.pcapng", capture.file.data, capture.file.size);
    assert_contains(PAGE_OF("-r", untimed.text), "The packets have no timestamps");
    built_capture_free(&capture);

    const char *page = PAGE_OF("-r", noise.text, "-c1");
    assert_contains(page, " in 1 packet.");
    assert_contains(page, "The traffic lies within 1 ms");
    assert_contains(page, "No repeated range was found");
}

static void the_page_follows_the_rules_for_outputs(void **state)
{
    (void)state;
    expect_failure(run_command(ARGS("analyze", "-r", noise.text, "--html", noise.text)), 2,
                   "same file");
    expect_failure(run_command(ARGS("analyze", "-r", noise.text, "--html=-", "--stats-json=-")), 2,
                   "both");
    expect_failure(run_command(ARGS("analyze", "-r", noise.text, "--html=/dev/full")), 1,
                   "No space");

    struct path older = scratch_file("older.html", "old", 3);
    struct path cut = copy_to_scratch("cut.pcap", mixed.text, 10);
    struct outcome outcome = run_command(ARGS("analyze", "-r", cut.text, "--html", older.text));
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.err, "4,999 packets, ");
    expect_content(older.text, "old");
    struct bytes partial = read_file(scratch_path("older.html.partial").text);
    assert_contains(whole_page((char *)partial.data), "only the input before an error");
    free(partial.data);

    run_ok(ARGS("analyze", "-r", mixed.text, "--html", older.text));
    struct bytes newer = read_file(older.text);
    whole_page((char *)newer.data);
    free(newer.data);
}

static void expect_no_raw_bytes(const char *text)
{
    assert_null(strpbrk(text, "\033\xff"));
}

static void a_name_stays_text_everywhere(void **state)
{
    (void)state;
    /* The file is cut, so that its name is in a message too. */
    struct path path =
        copy_to_scratch("<script>\"'&\\\n\033[2J\xff\xc3\xa9.pcap", SAMPLE_TRACE, 10);
    struct path metrics = scratch_path("name.prom");
    struct outcome outcome = run_command(ARGS("analyze", "-r", path.text, "--html=-", "-f",
                                              "len < 2000", "--metrics-file", metrics.text));
    assert_int_equal(outcome.status, 1);
    assert_int_equal(
        occurrences(whole_page(outcome.out),
                    "&#60;script&#62;&#34;&#39;&#38;\\\\x0a\\x1b[2J\\xff\xc3\xa9.pcap"),
        3);
    assert_contains(outcome.out, "len &#60; 2000");
    expect_no_raw_bytes(outcome.out);
    static const char shown[] = "<script>\"'&\\\\x0a\\x1b[2J\\xff\xc3\xa9.pcap";
    assert_contains(outcome.err, shown);
    expect_no_raw_bytes(outcome.err);

    struct bytes samples = read_file(metrics.text);
    assert_contains((char *)samples.data,
                    "<script>\\\"'&\\\\\\\\x0a\\\\x1b[2J\\\\xff\xc3\xa9.pcap\"");
    expect_no_raw_bytes((char *)samples.data);
    free(samples.data);

    const json_t *stats = stats_of(run_command(ARGS("analyze", "-r", path.text, "--stats-json=-")));
    assert_contains(json_string_value(json_array_get(json_object_get(stats, "inputs"), 0)), shown);
    assert_contains(stats_text(stats, "error"), shown);
    outcome = run_command(ARGS("decode", "-r", path.text));
    expect_failure(outcome, 1, shown);
}

static void the_last_metrics_equal_the_report(void **state)
{
    (void)state;
    static const char *const pairs[][2] = {
        {"analyzed_bytes_total", "bytes"},
        {"duplicate_bytes_total", "duplicate_bytes"},
        {"payload_bytes_total", "payload_bytes"},
        {"retransmitted_bytes_total", "retransmitted_bytes"},
        {"redundant_bytes_total", "redundant_bytes"},
        {"overhead_bytes_total", "overhead_bytes"},
    };
    struct background *run =
        start_background((struct redirects){0}, ARGS("analyze", "-r", mixed.text));
    const json_t *stats = finish_background(run, 0);
    for (size_t at = 0; at < COUNT_OF(pairs); at++)
        assert_int_equal(metric(run, pairs[at][0], ""), stats_number(stats, pairs[at][1]));
}

static void check_capture(const struct corpus_capture *capture, void *context)
{
    (void)context;
    struct path path = scratch_path("corpus.html");
    const json_t *stats = ANALYZED("-r", capture->path.text, "--html", path.text);
    assert_int_equal(stats_number(stats, "packets"), capture->packets);
    expect_tables_add_up(stats);
    struct bytes page = read_file(path.text);
    whole_page((char *)page.data);
    free(page.data);
}

static void every_capture_of_the_corpus_has_a_report_and_a_page(void **state)
{
    (void)state;
    for_each_capture(check_capture, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_report_has_what_was_generated),
        cmocka_unit_test(cuda_reports_the_same),
        cmocka_unit_test(the_summary_keeps_the_kinds_apart),
        cmocka_unit_test(copies_do_not_make_noise_look_redundant),
        cmocka_unit_test(a_loss_is_not_shown_as_a_saving),
        cmocka_unit_test(options_reach_the_analysis),
        cmocka_unit_test(the_page_has_every_plot),
        cmocka_unit_test(the_page_makes_sense_of_next_to_nothing),
        cmocka_unit_test(the_page_follows_the_rules_for_outputs),
        cmocka_unit_test(a_name_stays_text_everywhere),
        BACKGROUND_TEST(the_last_metrics_equal_the_report),
        cmocka_unit_test(every_capture_of_the_corpus_has_a_report_and_a_page),
    };
    return cmocka_run_group_tests(tests, make_traces, forget_traces);
}
