#include "bench/workload.h"

#include <stdlib.h>
#include <string.h>

#include "io/memory.h"
#include "pipeline/device/cpu.h"
#include "pipeline/engine.h"
#include "tests/support/lone_device.h"

enum { FRAME_HEADERS = 54, LINKTYPE_USER0 = 147 };

struct block workload_block(const struct workload *workload, uint32_t first, uint32_t count)
{
    const struct columns *columns = &workload->columns;
    return (struct block){
        .packets = columns_view(columns, workload->data, first, first + count),
        .data_begin = columns->offset[first],
        .data_end = columns->offset[first + count - 1] + columns->length[first + count - 1],
    };
}

struct memory_source {
    weir_source source;
    const struct workload_run *run;
};

static size_t no_buffer(size_t batch_size)
{
    (void)batch_size;
    return 0;
}

static struct block *create_block(void *buffer, size_t batch_size)
{
    (void)buffer, (void)batch_size;
    return malloc(sizeof(struct block));
}

static void destroy_block(struct block *block)
{
    free(block);
}

static void fill(weir_source *source, struct block *block, uint64_t sequence)
{
    const struct workload_run *run = ((struct memory_source *)source)->run;
    uint64_t batches = WORKLOAD_PACKETS / run->batch_packets;
    *block = workload_block(run->workload, (uint32_t)(sequence % batches * run->batch_packets),
                            run->batch_packets);
    block->is_last = sequence + 1 >= batches * run->loops;
}

static weir_status seal(weir_source *source, struct block *block, weir_error *error)
{
    (void)source, (void)block, (void)error;
    return WEIR_OK;
}

static size_t batch_size_of(const struct workload_run *run)
{
    return run->workload->bytes / WORKLOAD_PACKETS * run->batch_packets;
}

static struct memory_source source_of(const struct workload_run *run)
{
    static const struct source_ops ops = {
        .buffer_size = no_buffer,
        .create_block = create_block,
        .destroy_block = destroy_block,
        .fill = fill,
        .seal = seal,
    };
    return (struct memory_source){{.ops = &ops}, run};
}

void workload_run_on_engine(const struct workload_run *run, weir_engine *engine)
{
    struct memory_source source = source_of(run);
    const weir_stage stage = weir_fingerprint_stage();
    struct job job = {.stages = &stage, .stage_count = 1};
    weir_error error;
    require_ok(engine_plan_job(engine, &source.source, NULL, &job, &error), &error);
    job.batch_size = batch_size_of(run);
    job.chooses_batch_size = false;
    require_ok(run_job(job, &error), &error);
}

static struct answer run_once(const struct workload_run *run, double *seconds)
{
    struct memory_source source = source_of(run);
    struct counters counters = {0};
    const struct job job = {
        .source = &source.source,
        .counters = &counters,
        .threads = run->threads,
        .batch_size = batch_size_of(run),
    };
    weir_error error;
    require_ok(run_on_lone_device(run->device, weir_fingerprint_stage(), job, &error), &error);
    *seconds = (double)counter_get(&counters, WEIR_RUN_NANOSECONDS) / 1e9;
    return (struct answer){counter_get(&counters, WEIR_FINGERPRINTS),
                           counter_get(&counters, WEIR_FINGERPRINTS_XOR)};
}

double workload_run(void *context)
{
    const struct workload_run *run = context;
    struct answer expected = run->workload->answer;
    expected.fingerprints *= run->loops;
    double seconds = 0;
    struct answer found = run_once(run, &seconds);
    if (!run->has_no_answer)
        require_answer(found, expected);
    return seconds;
}

double workload_rate(struct workload_run run, int runs)
{
    return gigabytes_a_second(run.workload->bytes * run.loops,
                              median_seconds(workload_run, &run, runs));
}

/* Only reads the packets, which shows what memory allows. */
static size_t read_only(const struct rabin *rabin, struct rabin_cursor *cursor, weir_hit *hits,
                        size_t capacity)
{
    (void)rabin, (void)capacity;
    const weir_packets *packets = cursor->packets;
    const uint32_t end = packets->offset[packets->count - 1] + packets->length[packets->count - 1];
    uint64_t sum = 0;
    for (uint32_t at = packets->offset[0]; at < end; at += 64) {
        __builtin_prefetch(packets->data + at + 8192, 0, 2);
        sum += packets->data[at];
    }
    cursor->next_packet = packets->count;
    hits[0] = (weir_hit){.fingerprint = sum};
    return 1;
}

double workload_variant_rate(const struct workload *workload, struct rabin_variant variant,
                             uint32_t threads, uint32_t loops, int runs)
{
    struct workload_run run = {workload,    NULL,  threads,
                               SMALL_BATCH, loops, variant.scan == read_only};
    weir_error error;
    require_ok(cpu_open(&run.device, &workload->rabin, variant, &error), &error);
    double rate = workload_rate(run, runs);
    run.device->ops->close(run.device);
    return rate;
}

double workload_reading_rate(const struct workload *workload, uint32_t threads, uint32_t loops,
                             int runs)
{
    return workload_variant_rate(workload, (struct rabin_variant){.scan = read_only}, threads,
                                 loops, runs);
}

static weir_status keep_packets(void *context, const weir_results *results, const void *rendered,
                                size_t rendered_size, weir_error *error)
{
    (void)rendered, (void)rendered_size, (void)error;
    struct workload *workload = context;
    const weir_packets *packets = results->packets;
    const bool is_bare = workload->rabin.settings.whole_frame;
    const uint32_t skip = is_bare ? FRAME_HEADERS : 0;
    for (uint32_t i = 0; results->part == 0 && i < packets->count; i++) {
        uint32_t length = packets->length[i] - skip;
        memcpy(workload->data + workload->end, packets->data + packets->offset[i] + skip, length);
        workload->columns.offset[workload->count] = workload->end;
        workload->columns.time[workload->count] = packets->time[i];
        workload->columns.length[workload->count] = length;
        workload->columns.link_type[workload->count] =
            is_bare ? LINKTYPE_USER0 : packets->link_type[i];
        workload->columns.keep[workload->count++] = true;
        workload->end += length;
        workload->bytes += length;
    }
    return WEIR_OK;
}

struct answer workload_answer(const struct workload *workload, uint32_t max_per_packet)
{
    struct rabin rabin = workload->rabin;
    rabin.settings.max_per_packet = max_per_packet;
    struct workload_run run = {workload, NULL, core_count(), SMALL_BATCH, 1, true};
    weir_error error;
    require_ok(cpu_open(&run.device, &rabin, rabin_best_variant(WEIR_ISA_SCALAR), &error), &error);
    double seconds = 0;
    struct answer answer = run_once(&run, &seconds);
    run.device->ops->close(run.device);
    return answer;
}

static void make(struct workload *workload, bool is_bare, weir_trace_options options)
{
    *workload = (struct workload){.size = (size_t)WORKLOAD_PACKETS * MAX_FRAME, .end = PAGE};
    workload->data = memory_map(workload->size);
    void *columns = calloc(WORKLOAD_PACKETS, COLUMNS_BYTES_PER_PACKET);
    if (!workload->data || !columns)
        die("out of memory");
    madvise(workload->data, workload->size, MADV_HUGEPAGE);
    workload->columns = columns_in(columns, WORKLOAD_PACKETS);
    default_rabin(&workload->rabin, is_bare);
    options.packets = WORKLOAD_PACKETS;
    const weir_sink sink = {.context = workload, .deliver = keep_packets};
    workload->duplicates = generate_into(&sink, &options).duplicates;
}

void workload_of_payloads(struct workload *workload)
{
    make(workload, true, weir_trace_defaults());
    workload->answer = workload_answer(workload, 0);
}

void workload_of_frames(struct workload *workload)
{
    make(workload, false, weir_trace_defaults());
    workload->answer = workload_answer(workload, 0);
}

void workload_with_copies(struct workload *workload)
{
    make(workload, false, trace_with_copies(MIXED_SIZES, WORKLOAD_PACKETS, 25 * MILLION));
}

void workload_free(struct workload *workload)
{
    memory_unmap(workload->data, workload->size);
    free(workload->columns.time);
}
