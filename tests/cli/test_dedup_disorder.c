/* `weir dedup` on captures whose time goes back, and its figures after a failure. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/captures.h"
#include "tests/support/command.h"

/* A tap has more packets than are remembered whatever their times, and lasts many windows. */
enum { TAP_PACKETS = 150000, SPACING = 10000, HOUR = 3600 };

static struct path inside, joined;

/* Raw IPv4, with a number of its own in each packet's source. */
static void put_packet(struct built_capture *capture, int64_t time, uint32_t number, uint8_t ttl)
{
    uint8_t frame[28] = {0x45, [3] = sizeof frame, [5] = 1, [8] = ttl, 17, [16] = 198, 51, 100, 1};
    memcpy(frame + 12, &number, sizeof number);
    put_pcap_packet_at(capture, time, frame, sizeof frame);
}

static void put_tap(struct built_capture *capture, int64_t first_second, uint8_t ttl)
{
    for (uint32_t at = 0; at < TAP_PACKETS; at++)
        put_packet(capture, first_second * 1000000000 + (int64_t)at * SPACING, at, ttl);
}

static struct built_capture new_capture(void)
{
    struct built_capture capture = {0};
    put_pcap_header(&capture, PCAP_NANOSECONDS, false, RAW_IP);
    return capture;
}

static struct path saved(const char *name, const struct built_capture *capture)
{
    return scratch_file(name, capture->file.data, capture->file.size);
}

static int join_two_taps(void **state)
{
    (void)state;
    struct built_capture capture = new_capture();
    put_tap(&capture, HOUR, 64);
    inside = saved("inside.pcap", &capture);
    put_tap(&capture, HOUR, 63);
    joined = saved("joined.pcap", &capture);
    built_capture_free(&capture);
    return 0;
}

static bool went_back(const json_t *stats)
{
    return json_is_true(json_object_get(stats, "time_went_back"));
}

static void joined_taps_lose_every_copy(void **state)
{
    (void)state;
    struct path kept = scratch_file("kept.pcap", "older", 5);
    struct path link = scratch_path("link.pcap");
    struct path dups = scratch_path("dups.pcap");
    assert_int_equal(symlink(dups.text, link.text), 0);
    const struct outcome outcome =
        run_ok(ARGS("dedup", "-r", joined.text, "-w", kept.text, "--dups", link.text, "--explain",
                    "/dev/null", "--stats-json=-"));
    assert_contains(outcome.err, "it was read again");
    const json_t *stats = stats_of(outcome);
    assert_int_equal(stats_number(stats, "packets_in"), 2 * TAP_PACKETS);
    assert_int_equal(stats_number(stats, "duplicates"), TAP_PACKETS);
    assert_false(went_back(stats));
    expect_same_content(kept.text, inside.text);
    assert_false(file_exists(scratch_path("kept.pcap.partial").text));

    stats = stats_of(run_ok(ARGS("analyze", "-r", joined.text, "--stats-json=-")));
    assert_int_equal(stats_number(stats, "duplicates"), TAP_PACKETS);
    stats = stats_of(run_ok(ARGS("dedup", "-r", dups.text, "--stats-json=-")));
    assert_int_equal(stats_number(stats, "packets_in"), TAP_PACKETS);
}

static void what_cannot_be_done_again_says_that_copies_may_remain(void **state)
{
    (void)state;
    const int input = open(joined.text, O_RDONLY | O_CLOEXEC);
    struct outcome outcome = finish_command(
        start_command((struct redirects){.in = input}, ARGS("dedup", "-r-", "--stats-json=-")));
    close(input);
    assert_contains(outcome.err, "copies may remain; give joined captures as separate inputs");
    assert_true(went_back(stats_of(outcome)));

    struct stat whole;
    assert_int_equal(stat(joined.text, &whole), 0);
    outcome = run_ok(ARGS("dedup", "-r", joined.text, "-w-", "-q"));
    assert_contains(outcome.err, "copies may remain");
    assert_int_equal(outcome.out_size, whole.st_size);

    assert_contains(run_ok(ARGS("dedup", "-r", joined.text, "--memory=8MiB")).err,
                    "copies may remain; raise --memory");
}

/* With one batch, it comes too late to cut either pass short. */
static void a_signal_does_not_pass_the_first_reading_off_as_the_result(void **state)
{
    (void)state;
    const struct path kept = scratch_path("signalled.pcap");
    const pid_t process =
        start_command((struct redirects){0}, ARGS("dedup", "-r", joined.text, "-w", kept.text,
                                                  "--backend=cpu", "--batch-size=16MiB"));
    for (int tries = 0; tries < 100000 && !file_exists(kept.text); tries++)
        usleep(100);
    assert_int_equal(kill(process, SIGTERM), 0);
    assert_int_equal(finish_command(process).status, 0);
    expect_same_content(kept.text, inside.text);
}

static void a_short_capture_at_the_end_is_noticed(void **state)
{
    (void)state;
    enum { SHORT = 10 };
    struct built_capture capture = new_capture();
    put_tap(&capture, 0, 64);
    for (uint32_t at = 0; at < SHORT; at++)
        put_packet(&capture, (int64_t)at * SPACING, at, 63);
    const struct outcome outcome =
        run_ok(ARGS("dedup", "-r", saved("tailed.pcap", &capture).text, "--stats-json=-"));
    assert_int_equal(stats_number(stats_of(outcome), "duplicates"), SHORT);
    built_capture_free(&capture);
}

static void a_later_capture_before_an_earlier_one_is_read_once(void **state)
{
    (void)state;
    struct built_capture capture = new_capture();
    /* Its stray time is the first sample. */
    put_packet(&capture, 0, TAP_PACKETS, 64);
    put_tap(&capture, 2 * (int64_t)HOUR, 64);
    put_tap(&capture, HOUR, 63);
    const struct outcome outcome =
        run_ok(ARGS("dedup", "-r", saved("swapped.pcap", &capture).text, "--stats-json=-"));
    assert_null(strstr(outcome.err, "time goes"));
    assert_int_equal(stats_number(stats_of(outcome), "duplicates"), 0);
    built_capture_free(&capture);
}

static void a_failed_write_counts_only_what_was_delivered(void **state)
{
    (void)state;
    struct built_capture capture = new_capture();
    for (uint32_t at = 0; at < 20000; at++)
        put_packet(&capture, (int64_t)at * SPACING, at / 2, 64);
    struct path doubled = saved("doubled.pcap", &capture);
    built_capture_free(&capture);
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    for (rlim_t size = 10000; size < 400000; size *= 4) {
        assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){size, limit.rlim_max}), 0);
        const struct outcome outcome =
            run_command(ARGS("dedup", "-r", doubled.text, "-w", scratch_path("cut.pcap").text,
                             "--threads=4", "--batch-size=32KiB", "--stats-json=-"));
        assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
        expect_failure(outcome, 1, "File too large");
        const json_t *stats = stats_of(outcome);
        const uint64_t packets = stats_number(stats, "packets_in");
        assert_int_equal(stats_number(stats, "duplicates"), packets / 2);
        assert_int_equal(stats_number(stats, "packets_out"), packets - packets / 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(joined_taps_lose_every_copy),
        cmocka_unit_test(what_cannot_be_done_again_says_that_copies_may_remain),
        cmocka_unit_test(a_signal_does_not_pass_the_first_reading_off_as_the_result),
        cmocka_unit_test(a_short_capture_at_the_end_is_noticed),
        cmocka_unit_test(a_later_capture_before_an_earlier_one_is_read_once),
        cmocka_unit_test(a_failed_write_counts_only_what_was_delivered),
    };
    return cmocka_run_group_tests(tests, join_two_taps, NULL);
}
