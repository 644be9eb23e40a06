/* The step that limited a run, from simulated times. */
#include <stdio.h>
#include <sys/param.h>

#include "io/idle.h"
#include "pipeline/timeline/gpu_load.h"
#include "pipeline/timeline/placing.h"
#include "tests/timeline/simulation.h"

enum { BATCHES = 200, PERIOD = 100 };

static const struct step read_file_step = {.kind = STEP_READ};
static const struct step read_pipe_step = {.kind = STEP_READ, .width = 1};
static const struct step search_step = {.kind = STEP_RUN, .name = "search"};
static const struct step deliver_step = {.kind = STEP_DELIVER, .width = 1};

/* Destroys the timeline. */
static void assert_limit(struct timeline *timeline, const char *step, double least, double most)
{
    const weir_limit limit = timeline_limit(timeline);
    timeline_destroy(timeline);
    assert_string_equal(limit.step, step);
    if (limit.share < least || limit.share > most)
        fail_msg("the share of %s is %g, not from %g to %g", step, limit.share, least, most);
}

/* A batch starts in each period, on each worker in turn. */
static void flow(const struct workers *workers, struct step read, uint64_t reading,
                 uint64_t searching, uint64_t delivering)
{
    for (uint64_t i = 0; i < BATCHES; i++) {
        struct track *track = workers->tracks[i % workers->count];
        take_step(track, read, i * PERIOD, reading);
        take_step(track, search_step, i * PERIOD + reading, searching);
        take_step(track, deliver_step, i * PERIOD + reading + searching, delivering);
    }
}

static struct timeline *flow_on_four(uint32_t cores, struct step read, uint64_t reading,
                                     uint64_t searching, uint64_t delivering)
{
    struct timeline *timeline = simulated_timeline(cores);
    const struct workers workers = open_workers(timeline, NULL, "cpu", 4);
    flow(&workers, read, reading, searching, delivering);
    close_workers(&workers);
    return timeline;
}

static void nothing_limits_before_a_run_or_after_clearing(void **state)
{
    (void)state;
    assert_limit(simulated_timeline(4), "", 0, 0);
    struct timeline *timeline = flow_on_four(4, read_pipe_step, 99, 10, 10);
    timeline_clear(timeline);
    assert_limit(timeline, "", 0, 0);
}

static void an_ordered_step_limits_though_another_takes_longer(void **state)
{
    (void)state;
    assert_limit(flow_on_four(4, read_pipe_step, 98, 200, 10), "read", 0.96, 0.98);
    assert_limit(flow_on_four(4, read_file_step, 120, 150, 98), "deliver", 0.96, 0.98);
    assert_limit(flow_on_four(2, read_file_step, 120, 150, 98), "deliver", 0.96, 0.98);
}

static void busy_threads_are_named_by_their_largest_step(void **state)
{
    (void)state;
    assert_limit(flow_on_four(16, read_file_step, 100, 220, 80), "search", 0.97, 1);
    assert_limit(flow_on_four(16, read_file_step, 220, 100, 80), "read", 0.97, 1);
}

static void only_input_that_comes_over_time_can_be_the_limit(void **state)
{
    (void)state;
    assert_limit(flow_on_four(4, read_file_step, 20, 90, 10), "search", 0.29, 0.31);
    struct timeline *timeline = flow_on_four(4, read_file_step, 20, 90, 10);
    timeline_await_input(timeline);
    assert_limit(timeline, "input", 0.69, 0.71);

    timeline = flow_on_four(4, read_file_step, 20, 90, 95);
    timeline_await_input(timeline);
    assert_limit(timeline, "deliver", 0.93, 0.95);
}

static void deliver_idly(struct track *track, uint64_t begin, uint64_t length, uint64_t idle)
{
    simulated_time = begin * MICROSECONDS;
    track_begin(track, deliver_step);
    simulated_time += length * MICROSECONDS;
    idle_nanoseconds += idle * MICROSECONDS;
    track_end(track);
}

static void a_paced_sink_is_not_slow(void **state)
{
    (void)state;
    struct timeline *timeline = simulated_timeline(4);
    const struct workers workers = open_workers(timeline, NULL, "cpu", 4);
    for (uint64_t i = 0; i < BATCHES; i++)
        deliver_idly(workers.tracks[0], i * PERIOD, PERIOD, 90);
    close_workers(&workers);
    assert_limit(timeline, "input", 0.89, 0.91);
}

static struct timeline *settle_four_shards(uint64_t first_shard, uint64_t others)
{
    struct timeline *timeline = simulated_timeline(8);
    const struct workers workers = open_workers(timeline, NULL, "cpu", 8);
    for (uint64_t i = 0; i < BATCHES; i++) {
        for (uint32_t shard = 0; shard < 4; shard++) {
            const struct step step = {STEP_SETTLE, "dedup", i, .width = 4, .shard = shard};
            take_step(workers.tracks[(i + shard) % 4], step, i * PERIOD,
                      shard == 0 ? first_shard : others);
        }
        take_step(workers.tracks[4], deliver_step, i * PERIOD, 60);
    }
    close_workers(&workers);
    return timeline;
}

static void one_hot_shard_limits(void **state)
{
    (void)state;
    assert_limit(settle_four_shards(97, 1), "dedup settle", 0.96, 0.98);
    assert_limit(settle_four_shards(25, 25), "deliver", 0.59, 0.61);
}

static void two_schedulers_are_kept_apart_but_share_the_cores(void **state)
{
    (void)state;
    for (uint32_t cores = 4; cores <= 8; cores += 4) {
        struct timeline *timeline = simulated_timeline(cores);
        const struct workers first = open_workers(timeline, &first, "cpu", 4);
        const struct workers second = open_workers(timeline, &second, "cpu", 4);
        flow(&first, read_file_step, 10, 120, 60);
        flow(&second, read_file_step, 10, 120, 60);
        close_workers(&first);
        close_workers(&second);
        if (cores == 4)
            assert_limit(timeline, "search", 0.93, 0.96);
        else
            assert_limit(timeline, "deliver", 0.58, 0.61);
    }
}

static void a_job_that_waits_for_another_is_not_the_limit(void **state)
{
    (void)state;
    struct timeline *timeline = simulated_timeline(8);
    const struct workers first = open_workers(timeline, &first, "cpu", 4);
    const struct workers second = open_workers(timeline, &second, "cpu", 1);
    for (uint64_t i = 0; i < BATCHES; i++)
        deliver_idly(first.tracks[0], i * PERIOD, PERIOD, 70);
    flow(&second, read_file_step, 1, 90, 5);
    close_workers(&first);
    close_workers(&second);
    assert_limit(timeline, "search", 0.95, 0.97);
}

static void any_number_of_names_fits(void **state)
{
    (void)state;
    struct timeline *timeline = simulated_timeline(1);
    const struct workers workers = open_workers(timeline, NULL, "cpu", 1);
    for (uint64_t i = 0; i < 10 * MAX_SUMS; i++) {
        char name[32];
        snprintf(name, sizeof name, "kernel %d", (int)i);
        take_step(workers.tracks[0], (struct step){.kind = STEP_RUN, .name = name}, i, 1);
    }
    close_workers(&workers);
    assert_limit(timeline, "other", 1, 1);
}

struct gpu_model {
    uint32_t streams;
    uint64_t trips;
    uint64_t upload, kernel, on_host; /* of each trip */
    uint64_t burst_period;            /* a batch for each stream comes this often; 0 at once */
    bool kernels_overlap;
    uint64_t loading; /* before the first kernel can start */
    uint64_t stall;   /* of every tenth trip's thread, as it queues the sort */
};

/* Each unit serves the streams in turn. A short "sort" waits behind the other streams' kernels. */
static struct timeline *run_gpu(struct gpu_model model, uint64_t *sampled)
{
    struct timeline *timeline = simulated_timeline(16);
    const struct workers hosts = open_workers(timeline, NULL, "cpu", 1);
    const struct workers streams = open_workers(timeline, NULL, "cuda 0", model.streams);
    uint64_t stream_free[MAX_WORKERS] = {0};
    uint64_t link_free = 0;
    uint64_t kernels_free = model.loading;
    for (uint64_t i = 0; i < model.trips; i++) {
        struct track *track = streams.tracks[i % model.streams];
        uint64_t *time = &stream_free[i % model.streams];
        const uint64_t start = MAX(*time, i / model.streams * model.burst_period);
        const uint64_t uploaded = link_free = MAX(link_free, start) + model.upload;
        const uint64_t queued = start + (i % 10 ? 0 : model.stall);
        const uint64_t sorted = MAX(MAX(kernels_free, uploaded), queued) + 1;
        const uint64_t computed = sorted + model.kernel;
        kernels_free = model.kernels_overlap ? kernels_free : computed;
        *time = computed + model.on_host;

        struct trip trip;
        simulated_time = start * MICROSECONDS;
        track_begin(track, search_step);
        trip_start(&trip, track, i);
        *sampled += trip.is_sampled;
        add_gpu_step(&trip, UNIT_UPLOAD, "payload copy", start, uploaded);
        add_gpu_step(&trip, UNIT_KERNEL, "sort", uploaded, sorted);
        trip.steps[1].queued = queued * MICROSECONDS;
        add_gpu_step(&trip, UNIT_KERNEL, "kernel", sorted, computed);
        simulated_time = computed * MICROSECONDS;
        trip_end(&trip);
        simulated_time = *time * MICROSECONDS;
        track_end(track);
    }
    close_workers(&hosts);
    close_workers(&streams);
    return timeline;
}

static void assert_gpu_limit(struct gpu_model model, const char *step, double least, double most)
{
    uint64_t sampled = 0;
    assert_limit(run_gpu(model, &sampled), step, least, most);
    assert_true(sampled <= 64 + model.trips / 100);
}

static void the_link_or_the_kernel_limits_a_gpu(void **state)
{
    (void)state;
    for (uint64_t trips = 20; trips <= 200000; trips *= 10) {
        assert_gpu_limit((struct gpu_model){8, trips, .upload = 80, .kernel = 50}, "payload copy",
                         0.8, 1);
        assert_gpu_limit((struct gpu_model){8, trips, .upload = 50, .kernel = 80}, "kernel", 0.8,
                         1);
    }
}

static void a_descheduled_thread_is_not_the_gpus_work(void **state)
{
    (void)state;
    const struct gpu_model model = {1, 5000, 80, 10, .stall = 1400};
    assert_gpu_limit(model, "search", 0.9, 1);
}

static void kernels_side_by_side_do_not_hide_a_full_link(void **state)
{
    (void)state;
    assert_gpu_limit((struct gpu_model){8, 5000, 80, 120, .kernels_overlap = true}, "payload copy",
                     0.9, 1);
}

static void loading_the_kernels_is_not_multiplied(void **state)
{
    (void)state;
    assert_gpu_limit((struct gpu_model){8, 2000, 80, 20, .loading = 20000}, "payload copy", 0.9, 1);
}

/* The copies of a burst add up to 2,880 of its 2,000 microseconds, but the link works for 640. */
static void queueing_is_not_work(void **state)
{
    (void)state;
    uint64_t sampled = 0;
    struct timeline *timeline =
        run_gpu((struct gpu_model){8, 8000, 80, 10, .burst_period = 2000}, &sampled);
    assert_limit(timeline, "payload copy", 0.31, 0.33);
}

static void too_few_streams_are_named_by_their_longest_step(void **state)
{
    (void)state;
    assert_gpu_limit((struct gpu_model){1, 1000, .upload = 80, .kernel = 50}, "payload copy", 1, 1);
    assert_gpu_limit((struct gpu_model){1, 1000, 80, 50, .on_host = 500}, "search", 1, 1);
}

/* A day of trips, on a GPU whose clock is fast or slow, and whose events mostly come late. */
static void gpu_times_do_not_drift(void **state)
{
    (void)state;
    const uint64_t period = 10000 * MICROSECONDS;
    for (int64_t drift = -1000; drift <= 1000; drift += 2000) {
        uint64_t placed = 0;
        uint64_t before = 0;
        for (uint64_t i = 1; i < 8640000; i++) {
            const uint64_t recorded = i * period;
            const uint64_t actual = recorded + (i % 4 == 1 ? 5 : 300) * MICROSECONDS;
            const struct stamp stamps[] = {{recorded, 0}, {recorded + 1, 80 * MICROSECONDS}};
            const uint64_t carried =
                placed ? carry_forward(placed, actual - before + (uint64_t)drift) : 0;
            placed = place_trip(stamps, 2, carried, actual + 1000 * MICROSECONDS);
            before = actual;
            if (placed > actual || actual - placed > 30 * MICROSECONDS)
                fail_msg("trip %d is misplaced", (int)i);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_limits_before_a_run_or_after_clearing),
        cmocka_unit_test(an_ordered_step_limits_though_another_takes_longer),
        cmocka_unit_test(busy_threads_are_named_by_their_largest_step),
        cmocka_unit_test(only_input_that_comes_over_time_can_be_the_limit),
        cmocka_unit_test(a_paced_sink_is_not_slow),
        cmocka_unit_test(one_hot_shard_limits),
        cmocka_unit_test(two_schedulers_are_kept_apart_but_share_the_cores),
        cmocka_unit_test(a_job_that_waits_for_another_is_not_the_limit),
        cmocka_unit_test(any_number_of_names_fits),
        cmocka_unit_test(the_link_or_the_kernel_limits_a_gpu),
        cmocka_unit_test(a_descheduled_thread_is_not_the_gpus_work),
        cmocka_unit_test(kernels_side_by_side_do_not_hide_a_full_link),
        cmocka_unit_test(loading_the_kernels_is_not_multiplied),
        cmocka_unit_test(queueing_is_not_work),
        cmocka_unit_test(too_few_streams_are_named_by_their_longest_step),
        cmocka_unit_test(gpu_times_do_not_drift),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
