/* The contract of weir/queue.h. tests/dedup checks the queue's verdicts on harder traffic.
 * An argument picks the tests whose names start with it, such as "cuda". */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#include <weir/queue.h>

#include "tests/support/judge.h"

enum { PACKETS = 2000, UNWRITTEN = 0xee };

static const struct rule rule = {.window = DEFAULT_WINDOW};

/* A queue, and traffic whose verdicts bursts have given. */
struct rig {
    weir_backend backend;
    uint64_t seed;
    struct traffic traffic;
    weir_verdict *expected, *verdicts;
    weir_engine *engine;
    weir_dedup *dedup;
    weir_queue *queue;
    weir_error error;
};

static void open_queue(struct rig *rig)
{
    const size_t size = rig->traffic.count * sizeof(weir_verdict);
    rig->expected = judge(&rig->traffic, &rule, BURSTS, &rig->seed).verdicts;
    rig->verdicts = memset(malloc(size), UNWRITTEN, size);
    rig->dedup = dedup_with(&rule);
    assert_ok(weir_queue_open(&rig->queue, rig->engine, rig->dedup, &rig->error), &rig->error);
}

/* The traffic takes a few batches or very many, as the seed has it. */
static struct rig prepare(weir_backend backend, uint64_t seed, size_t count)
{
    struct rig rig = {backend, .seed = seed};
    free(traffic_random(&rig.traffic, &rig.seed, count, rule.window));
    rig.engine = take_engine(backend, rig.traffic.bytes, &rig.seed);
    return rig;
}

static struct rig start(weir_backend backend, uint64_t seed)
{
    struct rig rig = prepare(backend, seed, PACKETS);
    open_queue(&rig);
    return rig;
}

/* Every packet has been submitted. */
static void finish(struct rig *rig)
{
    assert_ok(weir_queue_close(rig->queue, &rig->error), &rig->error);
    assert_verdicts(&rig->traffic, &rule, rig->verdicts, rig->expected);
    assert_int_equal(weir_engine_counter(rig->engine, WEIR_PACKETS_IN), rig->traffic.count);
    assert_counters(rig->dedup, rig->expected, rig->traffic.count);
    weir_dedup_destroy(rig->dedup);
    return_engine(rig->engine, rig->backend);
    free(rig->verdicts);
    free(rig->expected);
    traffic_free(&rig->traffic);
}

static void submit(struct rig *rig, size_t first, size_t count)
{
    assert_ok(weir_queue_submit(rig->queue, rig->traffic.packets + first, count,
                                rig->verdicts + first, &rig->error),
              &rig->error);
}

static weir_verdict *collect(struct rig *rig, bool wait)
{
    weir_verdict *filled = rig->expected; /* which it has to replace */
    assert_ok(weir_queue_collect(rig->queue, wait, &filled, &rig->error), &rig->error);
    return filled;
}

static void collect_filled(struct rig *rig, size_t first, size_t count)
{
    assert_ptr_equal(collect(rig, true), rig->verdicts + first);
    assert_memory_equal(rig->verdicts + first, rig->expected + first, count * sizeof(weir_verdict));
}

static void assert_refused(weir_status status, struct rig *rig, const char *words)
{
    assert_int_equal(status, WEIR_ERROR_ARGUMENT);
    assert_contains(rig->error.message, words);
    rig->error = (weir_error){0};
}

static void with_nothing_to_collect_it_does_not_wait(void **state)
{
    struct rig rig = start(way_of(state).backend, 1);
    assert_null(collect(&rig, true));
    assert_null(collect(&rig, false));
    submit(&rig, 0, PACKETS);
    collect_filled(&rig, 0, PACKETS);
    assert_null(collect(&rig, true));
    assert_null(collect(&rig, false));
    finish(&rig);
    assert_int_equal(weir_queue_close(NULL, &rig.error), WEIR_OK);
}

static void empty_submissions_come_back_in_their_turn(void **state)
{
    enum { EMPTIES = 100, HALF = PACKETS / 2 };
    struct rig rig = start(way_of(state).backend, 2);
    weir_verdict untouched[EMPTIES];
    memset(untouched, UNWRITTEN, sizeof untouched);
    for (size_t first = 0; first <= PACKETS; first += HALF) {
        for (size_t i = 0; i < EMPTIES; i++)
            assert_ok(weir_queue_submit(rig.queue, NULL, 0, &untouched[i], &rig.error), &rig.error);
        if (first < PACKETS)
            submit(&rig, first, HALF);
    }
    for (size_t first = 0; first <= PACKETS; first += HALF) {
        for (size_t i = 0; i < EMPTIES; i++) {
            assert_ptr_equal(collect(&rig, true), &untouched[i]);
            assert_int_equal(untouched[i].kind, UNWRITTEN);
        }
        if (first < PACKETS)
            collect_filled(&rig, first, HALF);
    }
    finish(&rig);
}

/* Had any of its packets been queued, they would be copies when they came again. */
static void a_refused_submission_queues_nothing(void **state)
{
    enum { HALF = PACKETS / 2 };
    static const struct {
        size_t at;
        const char *words;
    } cases[] = {{0, "packets[0]"}, {1, "packets[1]"}, {HALF - 1, "packets[999]"}};
    struct rig rig = start(way_of(state).backend, 3);
    for (size_t first = 0; first < PACKETS; first += HALF) {
        weir_packet *packets = rig.traffic.packets + first;
        weir_verdict *verdicts = rig.verdicts + first;
        for (size_t i = 0; i < COUNT_OF(cases); i++) {
            const weir_packet sound = packets[cases[i].at];
            packets[cases[i].at].length = WEIR_MAX_RECORD + 1;
            assert_refused(weir_queue_submit(rig.queue, packets, HALF, verdicts, &rig.error), &rig,
                           cases[i].words);
            packets[cases[i].at] = sound;
        }
        assert_refused(weir_queue_submit(rig.queue, packets, HALF, NULL, &rig.error), &rig,
                       "verdicts");
        assert_null(collect(&rig, true));
        assert_int_equal(verdicts->kind, UNWRITTEN);
        submit(&rig, first, HALF);
        collect_filled(&rig, first, HALF);
    }
    finish(&rig);
}

static void memory_is_lent_once_and_before_any_submission(void **state)
{
    static uint8_t memory[2][4096];
    const weir_backend backend = way_of(state).backend;
    const size_t size = sizeof memory[0];
    /* The same memory serves again, so closing must have let go of it. */
    for (uint64_t seed = 0; seed < 2; seed++) {
        struct rig rig = start(backend, seed);
        assert_refused(weir_queue_lend(rig.queue, NULL, size, &rig.error), &rig, "memory");
        assert_refused(weir_queue_lend(rig.queue, memory[0], 0, &rig.error), &rig, "memory");
        assert_ok(weir_queue_lend(rig.queue, memory[0], size, &rig.error), &rig.error);
        assert_refused(weir_queue_lend(rig.queue, memory[1], size, &rig.error), &rig, "one");
        submit(&rig, 0, PACKETS);
        finish(&rig);
    }
    struct rig rig = start(backend, 4);
    submit(&rig, 0, PACKETS);
    collect_filled(&rig, 0, PACKETS);
    assert_refused(weir_queue_lend(rig.queue, memory[0], size, &rig.error), &rig, "before");
    finish(&rig);
}

/* The lent range starts inside one packet and ends inside another. */
static void check_layout(weir_backend backend, uint32_t gap, size_t burst)
{
    struct rig rig = start(backend, gap + burst);
    uint8_t *memory = malloc(rig.traffic.bytes + (size_t)PACKETS * gap);
    weir_packet *packets = calloc(PACKETS, sizeof *packets);
    for (size_t i = 0, at = 0; i < PACKETS; at += packets[i++].length + gap) {
        packets[i] = rig.traffic.packets[i];
        packets[i].data = memcpy(memory + at, packets[i].data, packets[i].length);
    }
    uint8_t *begin = memory + (packets[PACKETS / 10].data - memory) + 1;
    const uint8_t *end = packets[PACKETS - PACKETS / 10].data + 1;
    assert_ok(weir_queue_lend(rig.queue, begin, (size_t)(end - begin), &rig.error), &rig.error);
    for (size_t first = 0; first < PACKETS; first += burst)
        assert_ok(
            weir_queue_submit(rig.queue, packets + first, burst, rig.verdicts + first, &rig.error),
            &rig.error);
    finish(&rig);
    free(packets);
    free(memory);
}

static void packets_may_lie_in_across_or_outside_lent_memory(void **state)
{
    static const uint32_t gaps[] = {0, 1, 150, 2048};
    static const size_t bursts[] = {1, 50, PACKETS};
    const weir_backend backend = way_of(state).backend;
    for (size_t gap = 0; gap < COUNT_OF(gaps); gap++)
        for (size_t burst = 0; burst < COUNT_OF(bursts); burst++)
            check_layout(backend, gaps[gap], bursts[burst]);
}

/* Each is followed by a twin whose last byte differs, and then by a repeat. */
static void add_long_packets(struct rig *rig, uint32_t length)
{
    enum { PRIVATE_LINK = 147 };
    uint8_t *frame = calloc(length, 1);
    const weir_packet packet = {frame, 0, length, .link_type = PRIVATE_LINK};
    traffic_add(&rig->traffic, packet);
    traffic_add(&rig->traffic, packet)[length - 1] = 1;
    traffic_add(&rig->traffic, packet);
    free(frame);
}

static void packets_may_be_empty_or_longer_than_a_batch(void **state)
{
    const weir_backend backend = way_of(state).backend;
    for (uint64_t lends = 0; lends < 2; lends++) {
        struct rig rig = prepare(backend, 5 + lends, PACKETS);
        assert_ok(weir_engine_activate(rig.engine, &rig.error), &rig.error);
        const uint32_t batch_size = (uint32_t)weir_engine_get(rig.engine, WEIR_BATCH_SIZE);
        const uint32_t lengths[] = {batch_size - 1, batch_size, batch_size + 1, WEIR_MAX_RECORD};
        for (size_t i = 0; i < COUNT_OF(lengths); i++)
            add_long_packets(&rig, lengths[i]);
        traffic_add(&rig.traffic, (weir_packet){0});
        open_queue(&rig);
        for (size_t i = 0; i < 3 * COUNT_OF(lengths); i++)
            assert_int_equal(rig.expected[PACKETS + i].distance, i % 3 == 2 ? 2 : 0);

        const size_t last = rig.traffic.count - 1;
        void *longest = (void *)rig.traffic.packets[last - 1].data;
        if (lends)
            assert_ok(weir_queue_lend(rig.queue, longest, WEIR_MAX_RECORD, &rig.error), &rig.error);
        submit(&rig, 0, last);
        const weir_packet with_no_data = {0};
        assert_ok(weir_queue_submit(rig.queue, &with_no_data, 1, rig.verdicts + last, &rig.error),
                  &rig.error);
        finish(&rig);
    }
}

/* Some are collected first, so that the queue grows when its oldest is not at its start. */
static void many_submissions_may_be_outstanding(void **state)
{
    enum { EARLY = 37 };
    struct rig rig = start(way_of(state).backend, 7);
    for (size_t i = 0; i < PACKETS; i++) {
        submit(&rig, i, 1);
        if (i < EARLY)
            collect_filled(&rig, i, 1);
    }
    for (size_t i = EARLY; i < PACKETS; i++)
        collect_filled(&rig, i, 1);
    finish(&rig);
}

/* The counts lie about the sizes at which the queue is full and has to grow. */
static void closing_finishes_what_was_not_collected(void **state)
{
    static const size_t counts[] = {1, 62, 63, 64, 65, 127, 128, 500};
    const weir_backend backend = way_of(state).backend;
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        struct rig rig = prepare(backend, i, counts[i]);
        open_queue(&rig);
        for (size_t packet = 0; packet < counts[i]; packet++)
            submit(&rig, packet, 1);
        finish(&rig);
    }
}

static void a_collected_submission_may_be_overwritten(void **state)
{
    enum { BURST = 10, ROOM = 4096 };
    struct rig rig = start(way_of(state).backend, 8);
    uint8_t(*frames)[ROOM] = malloc((size_t)BURST * ROOM);
    assert_ok(weir_queue_lend(rig.queue, frames, (size_t)BURST * ROOM, &rig.error), &rig.error);
    weir_packet packets[BURST];
    weir_verdict verdicts[BURST];
    for (size_t first = 0; first < PACKETS; first += BURST) {
        for (size_t i = 0; i < BURST; i++) {
            packets[i] = rig.traffic.packets[first + i];
            assert_in_range(packets[i].length, 0, ROOM);
            packets[i].data = memcpy(frames[i], packets[i].data, packets[i].length);
        }
        assert_ok(weir_queue_submit(rig.queue, packets, BURST, verdicts, &rig.error), &rig.error);
        assert_ptr_equal(collect(&rig, true), verdicts);
        memcpy(rig.verdicts + first, verdicts, sizeof verdicts);
    }
    finish(&rig);
    free(frames);
}

enum { HANDFUL = 4 };

struct submitter {
    const struct rig *rig;
    sem_t submissions;
    weir_error error;
};

/* cmocka's assertions are for the main thread only. */
static void *submit_handfuls(void *context)
{
    struct submitter *submitter = context;
    const struct rig *rig = submitter->rig;
    for (size_t first = 0; first < PACKETS; first += HANDFUL) {
        weir_queue_submit(rig->queue, rig->traffic.packets + first, HANDFUL, rig->verdicts + first,
                          &submitter->error);
        sem_post(&submitter->submissions);
    }
    return NULL;
}

static void one_thread_submits_while_another_collects(void **state)
{
    const weir_backend backend = way_of(state).backend;
    for (uint64_t seed = 0; seed < 6; seed++) {
        struct rig rig = start(backend, seed);
        struct submitter submitter = {.rig = &rig};
        assert_int_equal(sem_init(&submitter.submissions, 0, 0), 0);
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, submit_handfuls, &submitter), 0);
        for (size_t first = 0; first < PACKETS; first += HANDFUL) {
            assert_int_equal(sem_wait(&submitter.submissions), 0);
            collect_filled(&rig, first, HANDFUL);
        }
        assert_int_equal(pthread_join(thread, NULL), 0);
        assert_ok(submitter.error.status, &submitter.error);
        sem_destroy(&submitter.submissions);
        finish(&rig);
    }
}

/* All get the same packets, so any shared memory would turn first sightings into copies. */
static void several_queues_share_nothing(void **state)
{
    struct rig rigs[] = {start(way_of(state).backend, 9), start(WEIR_BACKEND_CPU, 9),
                         start(WEIR_BACKEND_CPU, 9)};
    for (size_t first = 0; first < PACKETS; first += HANDFUL)
        for (size_t i = 0; i < COUNT_OF(rigs); i++)
            submit(&rigs[i], first, HANDFUL);
    for (size_t i = 0; i < COUNT_OF(rigs); i++)
        finish(&rigs[i]);
}

static void the_engine_and_the_instance_serve_again_after_closing(void **state)
{
    struct rig rig = start(way_of(state).backend, 10);
    for (size_t count = 0; count <= PACKETS; count += PACKETS / 2) {
        if (count > 0)
            submit(&rig, 0, count);
        assert_ok(weir_queue_close(rig.queue, &rig.error), &rig.error);
        assert_counters(rig.dedup, rig.expected, count);
        assert_ok(weir_queue_open(&rig.queue, rig.engine, rig.dedup, &rig.error), &rig.error);
    }
    memset(rig.verdicts, UNWRITTEN, PACKETS * sizeof(weir_verdict));
    submit(&rig, 0, PACKETS);
    finish(&rig);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST_BY_QUEUES(with_nothing_to_collect_it_does_not_wait),
        TEST_BY_QUEUES(empty_submissions_come_back_in_their_turn),
        TEST_BY_QUEUES(a_refused_submission_queues_nothing),
        TEST_BY_QUEUES(memory_is_lent_once_and_before_any_submission),
        TEST_BY_QUEUES(packets_may_lie_in_across_or_outside_lent_memory),
        TEST_BY_QUEUES(packets_may_be_empty_or_longer_than_a_batch),
        TEST_BY_QUEUES(many_submissions_may_be_outstanding),
        TEST_BY_QUEUES(closing_finishes_what_was_not_collected),
        TEST_BY_QUEUES(a_collected_submission_may_be_overwritten),
        TEST_BY_QUEUES(one_thread_submits_while_another_collects),
        TEST_BY_QUEUES(several_queues_share_nothing),
        TEST_BY_QUEUES(the_engine_and_the_instance_serve_again_after_closing),
    };
    return run_chosen_tests(tests, argc, argv);
}
