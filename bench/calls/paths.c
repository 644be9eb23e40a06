#include "bench/calls/paths.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "bench/objects.h"
#include "bench/tasks_setup.h"

enum { TASK_SIZE = 4 << 20, BYTES_FOR_HIT = 128 /* twice the room that random bytes need */ };

static double dedup_in_bursts(void *context)
{
    return run_bursts(&(struct burst_run){&((struct trial *)context)->sample->trace, BURST});
}

static double dedup_singly(void *context)
{
    return run_bursts(&(struct burst_run){&((struct trial *)context)->sample->trace, 1});
}

static double queue_copied(void *context)
{
    const struct trial *trial = context;
    return run_queue(&(struct queue_run){&trial->sample->trace, trial->engine, false});
}

static double queue_lent(void *context)
{
    const struct trial *trial = context;
    return run_queue(&(struct queue_run){&trial->sample->trace, trial->engine, true});
}

static weir_status give(void *trace, uint64_t first, weir_packet *packets, size_t room,
                        size_t *count, weir_error *error)
{
    (void)error;
    memcpy(packets, ((const struct held_trace *)trace)->packets + first, room * sizeof *packets);
    *count = room;
    return WEIR_OK;
}

static weir_source *open_feed(struct held_trace *trace)
{
    const weir_feed feed = {trace,
                            give,
                            .packets = trace->count,
                            .bytes = trace->used,
                            .memory = trace->data,
                            .memory_size = trace->size};
    weir_source *source;
    weir_error error;
    require_ok(weir_source_open_feed(&source, &feed, &error), &error);
    return source;
}

/* A program that asks for a GPU can pin its memory once, so there the start is left out. */
static double end_call(weir_engine *engine, weir_source *source, double start)
{
    weir_source_close(source);
    const double seconds = seconds_now() - start;
    require_no_fault(engine);
    return weir_engine_get(engine, WEIR_BACKEND) == WEIR_BACKEND_CPU
               ? seconds
               : (double)weir_engine_counter(engine, WEIR_RUN_NANOSECONDS) / 1e9;
}

static double fingerprint_feed(void *context)
{
    const struct trial *trial = context;
    weir_error error;
    const double start = seconds_now();
    weir_source *source = open_feed(&trial->sample->trace);
    require_ok(weir_engine_run(trial->engine, source, NULL, &error), &error);
    require_answer((struct answer){weir_engine_counter(trial->engine, WEIR_FINGERPRINTS),
                                   weir_engine_counter(trial->engine, WEIR_FINGERPRINTS_XOR)},
                   trial->sample->answer);
    return end_call(trial->engine, source, start);
}

static void require_like_first(const weir_engine *engine, uint64_t *first)
{
    const uint64_t matched = weir_engine_counter(engine, WEIR_REDUNDANT_BYTES);
    *first = *first ? *first : matched;
    require_like_checked_run(matched, *first, "bytes matched");
}

static double analyze(void *context)
{
    const struct trial *trial = context;
    struct held_trace *trace = &trial->sample->trace;
    weir_dedup *dedup = new_dedup();
    weir_analysis *analysis;
    weir_error error;
    require_ok(weir_analysis_create(&analysis, &error), &error);
    const double start = seconds_now();
    weir_source *source = open_feed(trace);
    require_ok(weir_engine_analyze(trial->engine, dedup, NULL, source, analysis, &error), &error);
    const double seconds = end_call(trial->engine, source, start);

    const weir_tally total = weir_analysis_totals(analysis);
    if (total.packets != trace->count || total.bytes != trace->used)
        die("wrong result: the analysis did not count every packet");
    require_like_first(trial->engine, &trial->sample->analyzed_matches);
    check_and_destroy_dedup(dedup, trace);
    weir_analysis_destroy(analysis);
    return seconds;
}

static double encode_to(const struct trial *trial, const char *path)
{
    const struct held_trace *trace = &trial->sample->trace;
    weir_error error;
    weir_output *output;
    weir_source *source;
    require_ok(weir_output_open(&output, path, NULL, &error), &error);
    const double start = seconds_now();
    require_ok(weir_source_open_memory(&source, trace->data, trace->used, &error), &error);
    require_ok(weir_engine_encode(trial->engine, NULL, source, output, &error), &error);
    const double seconds = end_call(trial->engine, source, start);
    require_ok(weir_output_close(output, true, &error), &error);
    require_like_first(trial->engine, &trial->sample->encoded_matches);
    return seconds;
}

static double encode(void *trial)
{
    return encode_to(trial, "/dev/null");
}

/* The decoder takes only a file, so this one is in memory. It checks each frame's checksum. */
static double decode(void *context)
{
    const struct trial *trial = context;
    struct sample *sample = trial->sample;
    if (!sample->encoded)
        encode_to(trial, sample->encoded = scratch_path(SCRATCH_OUTPUT));
    weir_error error;
    weir_source *source;
    const double start = seconds_now();
    require_ok(weir_source_open_encoded(&source, sample->encoded, 0, &error), &error);
    require_ok(weir_engine_decode(trial->engine, source, NULL, &error), &error);
    if (weir_engine_counter(trial->engine, WEIR_OUTPUT_BYTES) != sample->trace.used)
        die("wrong result: the stream did not decode whole");
    return end_call(trial->engine, source, start);
}

/* The packets, cut into tasks. Each task has a part of these arrays. */
struct task_list {
    uint32_t *offsets, *lengths;
    uint16_t *link_types;
    struct held_bytes hits;
    weir_hit_count *hit_counts;
    weir_fingerprint_options *tasks;
    size_t count;
};

static struct task_list list_tasks(const struct held_trace *trace)
{
    const size_t most = trace->used / TASK_SIZE + 1;
    struct task_list list = {
        allocate(trace->count, sizeof *list.offsets),
        allocate(trace->count, sizeof *list.lengths),
        allocate(trace->count, sizeof *list.link_types),
        held_bytes_create(trace->used / BYTES_FOR_HIT * sizeof(weir_hit)),
        allocate(most, sizeof *list.hit_counts),
        .tasks = allocate(most, sizeof *list.tasks),
    };
    weir_hit *hits = memset(list.hits.bytes, 0, list.hits.capacity);
    for (size_t i = 0; i < trace->count; list.count++) {
        weir_fingerprint_options *task = &list.tasks[list.count];
        *task = (weir_fingerprint_options){trace->packets[i].data,
                                           .offset = &list.offsets[i],
                                           .length = &list.lengths[i],
                                           .link_type = &list.link_types[i],
                                           .hits = hits,
                                           .hit_count = &list.hit_counts[list.count]};
        for (; i < trace->count && task->size < TASK_SIZE; i++, task->count++) {
            list.offsets[i] = (uint32_t)task->size;
            task->size += list.lengths[i] = trace->packets[i].length;
            list.link_types[i] = trace->packets[i].link_type;
        }
        hits += task->hit_capacity = task->size / BYTES_FOR_HIT;
    }
    return list;
}

/* Hits that did not fit are only counted. */
static void check_and_free_tasks(struct task_list *list, struct answer expected)
{
    struct answer found = {0};
    uint64_t stored = 0;
    for (const weir_fingerprint_options *task = list->tasks; task < list->tasks + list->count;
         task++) {
        found.fingerprints += task->hit_count->found;
        stored += task->hit_count->stored;
        for (size_t i = 0; i < task->hit_count->stored; i++)
            found.fingerprints_xor ^= task->hits[i].fingerprint;
    }
    if (stored < found.fingerprints)
        found.fingerprints_xor = expected.fingerprints_xor = 0;
    require_answer(found, expected);
    free(list->offsets);
    free(list->lengths);
    free(list->link_types);
    held_bytes_free(&list->hits);
    free(list->hit_counts);
    free(list->tasks);
}

static double fingerprint_tasks(void *context)
{
    const struct trial *trial = context;
    struct task_list list = list_tasks(&trial->sample->trace);
    weir_tasks *tasks = open_tasks(trial->engine);
    weir_error error;
    const double start = seconds_now();
    for (size_t i = 0; i < list.count; i++)
        require_ok(weir_tasks_fingerprint(tasks, &list.tasks[i], NULL, &error), &error);
    require_ok(weir_tasks_wait(tasks, &error), &error);
    const double seconds = seconds_now() - start;
    close_tasks(tasks, trial->engine);
    check_and_free_tasks(&list, trial->sample->answer);
    return seconds;
}

/* For the encoder and the analysis, `hybrid` searches on the GPU as `cuda` does. */
const struct path paths[] = {
    {"dedup-burst", dedup_in_bursts, WEIR_BACKEND_AUTO},
    {"dedup-single", dedup_singly, WEIR_BACKEND_AUTO},
    {"queue", queue_copied, WEIR_BACKEND_HYBRID},
    {"queue-lent", queue_lent, WEIR_BACKEND_HYBRID},
    {"feed", fingerprint_feed, WEIR_BACKEND_HYBRID},
    {"fingerprint-task", fingerprint_tasks, WEIR_BACKEND_HYBRID},
    {"analyze-feed", analyze, WEIR_BACKEND_CUDA},
    {"encode-memory", encode, WEIR_BACKEND_CUDA},
    {"decode-call", decode, WEIR_BACKEND_CPU},
};
const size_t path_count = sizeof paths / sizeof *paths;
