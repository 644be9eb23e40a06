/* Bins of time, under clocks that misbehave. */
#include <stdlib.h>

#include "pipeline/analysis/timeline.h"
#include "tests/support/analyses.h"
#include "tests/support/judge.h"

enum { COUNT = 10000 };

static int64_t times[COUNT];

static void space_times(int64_t first, int64_t step)
{
    for (uint32_t i = 0; i < COUNT; i++)
        times[i] = first + i * step;
}

/* Checks each bin against the times that fall in it. The report has no bins left to read. The
 * first tenth of the times are counted apart, as by another thread. */
static weir_analysis_report bin_times(uint32_t count)
{
    struct timeline *timeline = calloc(2, sizeof *timeline);
    assert_non_null(timeline);
    for (uint32_t i = 0; i < count; i++)
        timeline_tally(&timeline[i >= count / 10], times[i])->packets++;
    timeline_merge(timeline, &timeline[1]);
    weir_analysis_report report = {0};
    timeline_report(timeline, &report);
    assert_true(report.bin_count <= WEIR_MAX_TIME_BINS);

    uint64_t expected[WEIR_MAX_TIME_BINS + 1] = {0};
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t bin =
            ((uint64_t)times[i] - (uint64_t)report.first_bin_time) / report.bin_width;
        expected[times[i] >= report.first_bin_time && bin < report.bin_count ? bin
                                                                             : report.bin_count]++;
    }
    for (size_t bin = 0; bin < report.bin_count; bin++)
        assert_int_equal(report.bins[bin].packets, expected[bin]);
    assert_int_equal(report.untimed.packets, expected[report.bin_count]);
    report.bins = NULL;
    free(timeline);
    return report;
}

static void expect_detail(uint32_t count, uint64_t untimed)
{
    const weir_analysis_report report = bin_times(count);
    assert_int_equal(report.untimed.packets, untimed);
    assert_true(report.bin_count > WEIR_MAX_TIME_BINS / 2);
}

static void fills_the_bins_at_any_pace_and_in_any_order(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int64_t step = 30000; step < 86400 * ONE_SECOND; step *= 7) {
        space_times(SCRIPT_START, step);
        expect_detail(COUNT, 0);
        space_times(step * COUNT / 2, -step);
        expect_detail(COUNT, 0);
        for (uint32_t i = 0; i < COUNT; i++)
            times[i] = (int64_t)(random_next(&seed) % (uint64_t)(step * COUNT));
        expect_detail(COUNT, 0);
    }
}

static void a_clock_that_stands_gives_one_bin(void **state)
{
    (void)state;
    space_times(0, 0);
    assert_int_equal(bin_times(COUNT).bin_count, 1);
    space_times(WEIR_NO_TIME, 0);
    assert_int_equal(bin_times(COUNT).bin_count, 0);
}

static void stray_times_do_not_flatten_the_rest(void **state)
{
    (void)state;
    static const int64_t strays[] = {0, SCRIPT_START + 9 * YEAR, INT64_MAX, WEIR_NO_TIME, -YEAR};
    for (size_t i = 0; i < COUNT_OF(strays) * 3; i++) {
        space_times(SCRIPT_START, ONE_SECOND / 10);
        times[i % 3 * 2] = strays[i / 3];
        expect_detail(5, 1);
        expect_detail(COUNT, 1);
    }
    space_times(SCRIPT_START, MILLISECOND);
    for (uint32_t i = 0; i < 100; i++)
        times[97 * (size_t)i] = (i % 2 ? YEAR : -YEAR) / 4 * (i + 1) + SCRIPT_START;
    expect_detail(COUNT, 100);
}

static void a_real_pause_is_shown(void **state)
{
    (void)state;
    space_times(SCRIPT_START, 1000);
    times[COUNT - 1] += 50 * ONE_SECOND;
    expect_detail(COUNT, 0);
    for (uint32_t i = COUNT - COUNT / 10; i < COUNT; i++)
        times[i] += YEAR;
    expect_detail(COUNT, 0);
}

/* Matches come back long after their packets, when the bins have grown. */
static void late_matches_find_their_bins(void **state)
{
    (void)state;
    static uint8_t payload[500];
    uint64_t seed = 3;
    struct script script = {0};
    for (uint32_t i = 0; i < 4096; i++) {
        if (i != 100 && i != 200 && i != 300)
            random_fill(&seed, payload, sizeof payload);
        const int64_t time = i == 200 ? WEIR_NO_TIME : i == 300 ? 1 : 0;
        script_add(&script, (struct scripted){payload, 500, 500 * i, .time = time});
    }
    struct analyzer analyzer = {.options.select_bits = 4};
    const weir_analysis_report *report = analyze_file(&analyzer, script_save(&script));
    assert_int_equal(report->bin_width, 16 * MILLISECOND);
    assert_int_equal(report->bins[100 / 16].redundant_bytes, 500);
    assert_int_equal(report->untimed.packets, 2);
    assert_int_equal(report->untimed.redundant_bytes, 1000);
    analyzer_close(&analyzer);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fills_the_bins_at_any_pace_and_in_any_order),
        cmocka_unit_test(a_clock_that_stands_gives_one_bin),
        cmocka_unit_test(stray_times_do_not_flatten_the_rest),
        cmocka_unit_test(a_real_pause_is_shown),
        cmocka_unit_test(late_matches_find_their_bins),
    };
    return run_chosen_tests(tests, argc, argv);
}
