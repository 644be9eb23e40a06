#include "tests/support/judge.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <weir/queue.h>

/* Small batches are for small inputs, which keeps the tests quick. */
enum { MOST_BATCHES = 1000, RECORD_OVERHEAD = 32, UNWRITTEN = 0xee };

static const size_t cuda_batch_sizes[] = {256, 32 << 10, 4 << 20};
static weir_engine *cuda_engines[COUNT_OF(cuda_batch_sizes)];

static void note_gpu(void *found, const weir_device_info *device)
{
    *(bool *)found |= device->usable && strncmp(device->name, "cuda", 4) == 0;
}

struct way way_of(void **state)
{
    const struct way *way = *state;
    bool can_run = way->backend != WEIR_BACKEND_CUDA;
    if (!can_run)
        weir_list_devices(note_gpu, &can_run);
    if (!can_run)
        skip_because("there is no GPU");
    return *way;
}

void choose_tests(int argc, char **argv)
{
    static char pattern[128];
    snprintf(pattern, sizeof pattern, "%s*", argc > 1 ? argv[1] : "");
    cmocka_set_test_filter(pattern);
}

int stop_engines(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cuda_engines); i++)
        weir_engine_destroy(cuda_engines[i]);
    return 0;
}

static weir_engine *new_engine(weir_backend backend, size_t batch_size, uint64_t *seed)
{
    weir_error error;
    weir_engine *engine;
    assert_ok(weir_engine_create(&engine, &error), &error);
    assert_ok(weir_engine_set(engine, WEIR_BACKEND, backend, &error), &error);
    const uint32_t threads = random_between(seed, 1, random_between(seed, 0, 15) == 0 ? 80 : 8);
    assert_ok(weir_engine_set(engine, WEIR_THREADS, threads, &error), &error);
    assert_ok(weir_engine_set(engine, WEIR_BATCH_SIZE, batch_size, &error), &error);
    return engine;
}

weir_engine *take_engine(weir_backend backend, size_t input_size, uint64_t *seed)
{
    const size_t least = input_size / MOST_BATCHES;
    if (backend == WEIR_BACKEND_CPU) {
        const size_t size = random_between(seed, 64, 64U << random_between(seed, 0, 14));
        return new_engine(backend, size < least ? least : size, seed);
    }
    size_t choice = random_between(seed, 0, COUNT_OF(cuda_engines) - 1);
    while (choice + 1 < COUNT_OF(cuda_engines) && cuda_batch_sizes[choice] < least)
        choice++;
    if (!cuda_engines[choice])
        cuda_engines[choice] = new_engine(backend, cuda_batch_sizes[choice], seed);
    return cuda_engines[choice];
}

void return_engine(weir_engine *engine, weir_backend backend)
{
    assert_no_fault(engine);
    if (backend == WEIR_BACKEND_CPU)
        weir_engine_destroy(engine);
}

weir_dedup *dedup_with(const struct rule *rule)
{
    weir_error error;
    weir_dedup *dedup;
    assert_ok(weir_dedup_create(&dedup, &error), &error);
    const uint64_t values[] = {
        [WEIR_DEDUP_WINDOW] = (uint64_t)rule->window,
        [WEIR_DEDUP_MEMORY] =
            rule->memory ? rule->memory : weir_dedup_get(dedup, WEIR_DEDUP_MEMORY),
        [WEIR_DEDUP_KEY_BYTES] = rule->key_bytes,
        [WEIR_DEDUP_MATCH_FRAME] = rule->match_frame,
        [WEIR_DEDUP_DROP_AMBIGUOUS] = rule->drop_ambiguous,
        [WEIR_DEDUP_INNER] = rule->inner,
        [WEIR_DEDUP_PER_VLAN] = rule->per_vlan,
        [WEIR_DEDUP_IGNORE_L4_CHECKSUM] = rule->ignore_l4_checksum,
    };
    for (weir_dedup_setting setting = 0; setting < COUNT_OF(values); setting++)
        assert_ok(weir_dedup_set(dedup, setting, values[setting], &error), &error);
    return dedup;
}

static unsigned gap_class_of(uint64_t gap)
{
    unsigned gap_class = 0;
    for (uint64_t end = MICROSECOND; gap > end && gap_class + 1 < WEIR_GAP_CLASSES; end *= 10)
        gap_class++;
    return gap_class;
}

void assert_counters(const weir_dedup *dedup, const weir_verdict *verdicts, size_t count)
{
    uint64_t kinds[UINT8_MAX + 1] = {0};
    uint64_t gaps[WEIR_GAP_CLASSES] = {0};
    uint64_t duplicates = 0;
    uint64_t longest_gap = 0;
    for (size_t i = 0; i < count; i++) {
        kinds[verdicts[i].kind]++;
        if (!verdicts[i].is_duplicate)
            continue;
        const uint64_t gap = (uint64_t)llabs(verdicts[i].gap);
        duplicates++;
        gaps[gap_class_of(gap)]++;
        longest_gap = gap > longest_gap ? gap : longest_gap;
    }
    assert_int_equal(weir_dedup_count(dedup, WEIR_DUPLICATES), duplicates);
    assert_int_equal(weir_dedup_count(dedup, WEIR_LONGEST_GAP), longest_gap);
    for (weir_kind kind = WEIR_KIND_OTHER_POINT; kind <= WEIR_KIND_LATE; kind++)
        assert_int_equal(weir_dedup_count_kind(dedup, kind), kinds[kind]);
    for (unsigned gap_class = 0; gap_class < WEIR_GAP_CLASSES; gap_class++)
        assert_int_equal(weir_dedup_count_gaps(dedup, gap_class), gaps[gap_class]);
}

static struct judgement conclude(weir_dedup *dedup, weir_verdict *verdicts, size_t count)
{
    assert_counters(dedup, verdicts, count);
    const struct judgement judgement = {verdicts, weir_dedup_count(dedup, WEIR_EVICTED)};
    weir_dedup_destroy(dedup);
    return judgement;
}

struct delivery {
    struct bytes verdicts;
    struct traffic *traffic; /* or NULL */
};

static weir_status deliver(void *context, const weir_results *results, const void *rendered,
                           size_t rendered_size, weir_error *error)
{
    (void)rendered, (void)rendered_size;
    struct delivery *delivery = context;
    const weir_packets *batch = results->packets;
    if (batch->first_number != 1 + delivery->verdicts.size / sizeof(weir_verdict))
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "a batch came out of order");
    bytes_append(&delivery->verdicts, results->verdicts, batch->count * sizeof(weir_verdict));
    for (uint32_t i = 0; delivery->traffic && i < batch->count; i++)
        traffic_add(delivery->traffic,
                    (weir_packet){batch->data + batch->offset[i], batch->time[i], batch->length[i],
                                  batch->wire_length[i], batch->link_type[i], batch->interface[i],
                                  batch->direction[i]});
    return WEIR_OK;
}

static struct judgement run_file(const char *path, const struct rule *rule, struct way way,
                                 uint64_t *seed, struct delivery *delivery)
{
    struct stat file;
    assert_int_equal(stat(path, &file), 0);
    weir_engine *engine = take_engine(way.backend, (size_t)file.st_size, seed);
    weir_dedup *dedup = dedup_with(rule);
    const weir_sink sink = {.context = delivery, .deliver = deliver};
    weir_error error;
    weir_source *source;
    assert_ok(weir_source_open_file(&source, path, way.filter, &error), &error);
    assert_ok(weir_engine_dedup(engine, dedup, source, &sink, &error), &error);
    weir_source_close(source);
    const size_t count = delivery->verdicts.size / sizeof(weir_verdict);
    assert_int_equal(weir_engine_counter(engine, WEIR_PACKETS_IN), count);
    return_engine(engine, way.backend);
    return conclude(dedup, (weir_verdict *)delivery->verdicts.data, count);
}

struct judgement judge_file(const char *path, const struct rule *rule, struct way way,
                            uint64_t *seed, struct traffic *traffic)
{
    return run_file(path, rule, way, seed, &(struct delivery){.traffic = traffic});
}

/* From 0 up, and now and then a large part of all. */
static size_t next_burst(uint64_t *seed, size_t done, size_t total)
{
    const uint32_t most = random_between(seed, 0, 7) == 0 ? (uint32_t)total / 16 + 100 : 40;
    const size_t count = random_between(seed, 0, most);
    return count < total - done ? count : total - done;
}

static void run_bursts(const struct traffic *traffic, weir_dedup *dedup, weir_verdict *verdicts,
                       uint64_t *seed)
{
    weir_error error;
    for (size_t done = 0, count = 0; done < traffic->count; done += count) {
        count = next_burst(seed, done, traffic->count);
        assert_ok(weir_dedup_burst(dedup, traffic->packets + done, count, verdicts + done, &error),
                  &error);
    }
}

/* Moves most of the packets into `memory`, from its end down, so that the last byte is in use. */
static void move_into(uint8_t *memory, size_t size, weir_packet *packets, size_t count,
                      uint64_t *seed)
{
    for (size_t i = 0; i < count; i++) {
        if (packets[i].length == 0 || random_between(seed, 0, 15) == 0)
            continue;
        size -= packets[i].length;
        packets[i].data = memcpy(memory + size, packets[i].data, packets[i].length);
    }
}

/* Submissions come back in order, and each is filled by then. */
static void submit_and_collect(weir_queue *queue, const weir_packet *packets, size_t total,
                               weir_verdict *verdicts, uint64_t *seed)
{
    enum { IN_FLIGHT = 16 };
    size_t starts[IN_FLIGHT];
    size_t submitted = 0;
    size_t collected = 0;
    weir_error error;
    for (size_t done = 0; done < total || collected < submitted;) {
        if (done < total) {
            const size_t count = next_burst(seed, done, total);
            assert_ok(weir_queue_submit(queue, packets + done, count, verdicts + done, &error),
                      &error);
            starts[submitted++ % IN_FLIGHT] = done;
            done += count;
        }
        const bool wait = done == total || submitted - collected == IN_FLIGHT;
        weir_verdict *filled;
        assert_ok(weir_queue_collect(queue, wait, &filled, &error), &error);
        if (!filled && !wait)
            continue;
        assert_ptr_equal(filled, verdicts + starts[collected++ % IN_FLIGHT]);
        const weir_verdict *end =
            verdicts + (collected < submitted ? starts[collected % IN_FLIGHT] : done);
        assert_true(end == filled || end[-1].kind != UNWRITTEN);
    }
}

static void run_queue(const struct traffic *traffic, weir_dedup *dedup, weir_backend backend,
                      weir_verdict *verdicts, uint64_t *seed)
{
    weir_engine *engine =
        take_engine(backend, traffic->bytes + RECORD_OVERHEAD * traffic->count, seed);
    struct bytes packets = {0};
    bytes_append(&packets, traffic->packets, traffic->count * sizeof(weir_packet));
    weir_error error;
    weir_queue *queue;
    assert_ok(weir_queue_open(&queue, engine, dedup, &error), &error);
    uint8_t *lent = NULL;
    if (traffic->bytes > 0 && random_between(seed, 0, 1)) {
        lent = malloc(traffic->bytes);
        move_into(lent, traffic->bytes, (weir_packet *)packets.data, traffic->count, seed);
        assert_ok(weir_queue_lend(queue, lent, traffic->bytes, &error), &error);
    }
    submit_and_collect(queue, (weir_packet *)packets.data, traffic->count, verdicts, seed);
    assert_ok(weir_queue_close(queue, &error), &error);
    return_engine(engine, backend);
    free(lent);
    free(packets.data);
}

struct judgement judge(const struct traffic *traffic, const struct rule *rule, struct way way,
                       uint64_t *seed)
{
    /* Each way draws its own count of numbers, and all should get the same traffic next. */
    uint64_t own_seed = random_next(seed);
    if (way.interface == BY_ENGINE) {
        struct delivery delivery = {0};
        const struct judgement judgement =
            run_file(traffic_save(traffic).text, rule, way, &own_seed, &delivery);
        assert_int_equal(delivery.verdicts.size, traffic->count * sizeof(weir_verdict));
        return judgement;
    }
    weir_dedup *dedup = dedup_with(rule);
    weir_verdict *verdicts = malloc(traffic->count * sizeof *verdicts);
    memset(verdicts, UNWRITTEN, traffic->count * sizeof *verdicts);
    if (way.interface == BY_BURST)
        run_bursts(traffic, dedup, verdicts, &own_seed);
    else
        run_queue(traffic, dedup, way.backend, verdicts, &own_seed);
    return conclude(dedup, verdicts, traffic->count);
}

static void show_packet(const struct traffic *traffic, size_t index)
{
    enum { SHOWN_BYTES = 300 };
    const weir_packet *packet = &traffic->packets[index];
    char hex[2 * SHOWN_BYTES + 1] = "";
    for (size_t i = 0; i < packet->length && i < SHOWN_BYTES; i++)
        snprintf(hex + 2 * i, 3, "%02x", packet->data[i]);
    print_error("  packet %zu: time %" PRId64 ", link type %u, interface %u, direction %u, %" PRIu32
                " of %" PRIu32 " bytes\n    %s\n",
                index + 1, packet->time, packet->link_type, packet->interface, packet->direction,
                packet->length, packet->wire_length, hex);
}

static void show_verdict(const char *title, const struct traffic *traffic, size_t index,
                         const weir_verdict *verdict)
{
    const char *kind = weir_kind_name(verdict->kind);
    print_error("%s: %s, %s, differences %#x, distance %" PRIu32 ", gap %" PRId64 "\n", title,
                kind ? kind : "no kind", verdict->is_duplicate ? "dropped" : "kept",
                verdict->differences, verdict->distance, verdict->gap);
    if (verdict->distance > 0 && verdict->distance <= index)
        show_packet(traffic, index - verdict->distance);
}

void assert_verdicts(const struct traffic *traffic, const struct rule *rule,
                     const weir_verdict *found, const weir_verdict *expected)
{
    for (size_t i = 0; i < traffic->count; i++) {
        if (memcmp(&found[i], &expected[i], sizeof *found) == 0)
            continue;
        print_error("window %" PRId64 ", memory %" PRIu64 ", key bytes %" PRIu32
                    ", match frame %d, drop ambiguous %d, inner %d, per VLAN %d, ignore L4 %d\n",
                    rule->window, rule->memory, rule->key_bytes, rule->match_frame,
                    rule->drop_ambiguous, rule->inner, rule->per_vlan, rule->ignore_l4_checksum);
        show_packet(traffic, i);
        show_verdict("found", traffic, i, &found[i]);
        show_verdict("expected", traffic, i, &expected[i]);
        fail();
    }
}

void expect_verdicts(const struct traffic *traffic, const struct rule *rule, struct way way,
                     uint64_t *seed, const weir_verdict *expected)
{
    const struct judgement found = judge(traffic, rule, way, seed);
    assert_verdicts(traffic, rule, found.verdicts, expected);
    assert_int_equal(found.evicted, 0);
    free(found.verdicts);
}

struct judgement judge_like_bursts(const struct traffic *traffic, const struct rule *rule,
                                   struct way way, uint64_t *seed)
{
    const struct judgement expected = judge(traffic, rule, BURSTS, seed);
    const struct judgement found = judge(traffic, rule, way, seed);
    assert_verdicts(traffic, rule, found.verdicts, expected.verdicts);
    assert_int_equal(found.evicted, expected.evicted);
    free(expected.verdicts);
    return found;
}
