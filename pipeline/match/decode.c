/* Restores an encoded stream in a ring, which holds its reach and the batches in flight.
 *
 * Most matches point far back, to bytes that are already final. Those are copied in parallel, with
 * the literals, and a frame that has no others is checked while it is in that core's cache. The
 * rest wait for the ordered step. A fault stays in its batch until delivery, so that every good
 * frame before it is written. */
#include <sys/param.h>

#include <weir/codec.h>

#include "io/output.h"
#include "io/weir_format.h"
#include "pipeline/engine.h"
#include "pipeline/match/decode_frame.h"
#include "pipeline/run.h"

enum { MAX_BATCH_SIZE = 4 << 20 }; /* larger ones only take memory */

struct stream_decoder {
    weir_source *source;
    weir_output *output; /* or NULL */
    uint64_t reach;
    size_t block_capacity;
    struct host_ring ring;
    _Atomic uint64_t settled; /* the bytes before this position are final */
    bool has_bad_frame;
};

struct frame_work {
    struct match *waiting;
    uint32_t waiting_count, match_count;
};

/* A batch's memory, which is touched only as far as it is needed. */
struct decode_work {
    uint32_t good_frames; /* as far as is known; `fault` is that of the next, if there is one */
    weir_error fault;
    struct frame_work frames[MAX_FRAMES_IN_BLOCK];
    uint8_t spare[MAX_FRAME_SIZE];
    struct match matches[];
};

static const struct encoded_block *block_of(const weir_batch *batch)
{
    return (const struct encoded_block *)batch->block;
}

static weir_status start(void *context, weir_stage_plan *plan, weir_error *error)
{
    struct stream_decoder *decoder = context;
    decoder->reach = encoded_source_reach(decoder->source);
    decoder->block_capacity = encoded_block_capacity(plan->batch_size);
    if (!host_ring_open(&decoder->ring,
                        decoder->reach + decoder->block_capacity * plan->batch_count))
        return cache_lacks_memory(decoder->reach, error);
    return WEIR_OK;
}

static weir_status check_content(const struct stream_decoder *decoder,
                                 const struct encoded_frame *frame, struct decode_work *work)
{
    if (frame_has_its_content(&decoder->ring, frame, work->spare))
        return WEIR_OK;
    return encoded_frame_refuse(decoder->source, frame, "a frame's decoded bytes fail their check",
                                &work->fault);
}

static weir_status run_frame(const struct stream_decoder *decoder,
                             const struct encoded_frame *frame, struct frame_work *own,
                             struct decode_work *work)
{
    if (encoded_frame_load(decoder->source, frame, &work->fault))
        return work->fault.status;
    host_ring_prepare(&decoder->ring, frame->position, frame->size);
    const char *nonsense =
        frame_unpack(&decoder->ring, decoder->reach, frame, own->waiting, &own->match_count);
    if (nonsense)
        return encoded_frame_refuse(decoder->source, frame, nonsense, &work->fault);

    /* Pairs with the release in settle. */
    const uint64_t settled = atomic_load_explicit(&decoder->settled, memory_order_acquire);
    own->waiting_count =
        frame_copy_matches(&decoder->ring, frame, own->waiting, own->match_count, settled);
    return own->waiting_count == 0 ? check_content(decoder, frame, work) : WEIR_OK;
}

static weir_status run_batch(void *context, weir_batch *batch, weir_error *error)
{
    const struct stream_decoder *decoder = context;
    const size_t list_size = decoder->block_capacity / MIN_LISTED_SIZE * sizeof(struct match);
    struct decode_work *work = batch_reserve_fixed(batch, sizeof *work + list_size);
    if (!work)
        return weir_fail_errno(error, "cannot hold a batch's matches");

    const struct encoded_block *block = block_of(batch);
    struct match *unused = work->matches;
    for (work->good_frames = 0; work->good_frames < block->frame_count; work->good_frames++) {
        struct frame_work *own = &work->frames[work->good_frames];
        own->waiting = unused;
        if (run_frame(decoder, &block->frames[work->good_frames], own, work))
            break;
        unused += own->waiting_count;
    }
    return WEIR_OK;
}

static weir_status settle(void *context, weir_batch *batch, uint32_t shard, weir_error *error)
{
    (void)shard, (void)error;
    struct stream_decoder *decoder = context;
    const struct encoded_block *block = block_of(batch);
    const struct decode_work *work = batch_stage_memory(batch);
    for (uint32_t i = 0; i < work->good_frames; i++)
        frame_copy_matches(&decoder->ring, &block->frames[i], work->frames[i].waiting,
                           work->frames[i].waiting_count, UINT64_MAX);
    atomic_store_explicit(&decoder->settled, block->frames[0].position + block->decoded_size,
                          memory_order_release);
    return WEIR_OK;
}

static weir_status finish(void *decoder, weir_batch *batch, weir_error *error)
{
    (void)error;
    struct decode_work *work = batch_stage_memory(batch);
    for (uint32_t i = 0; i < work->good_frames; i++)
        if (work->frames[i].waiting_count > 0 &&
            check_content(decoder, &block_of(batch)->frames[i], work))
            work->good_frames = i;
    return WEIR_OK;
}

static weir_status deliver(void *context, weir_batch *batch, weir_error *error)
{
    struct stream_decoder *decoder = context;
    const struct encoded_block *block = block_of(batch);
    const struct decode_work *work = batch_stage_memory(batch);
    size_t size = 0;
    uint64_t literal_size = 0;
    uint64_t matches = 0;
    for (uint32_t i = 0; i < work->good_frames; i++) {
        size += block->frames[i].size;
        literal_size += block->frames[i].literal_size;
        matches += work->frames[i].match_count;
    }
    struct iovec parts[2];
    host_ring_locate(&decoder->ring, block->frames[0].position, size, parts);
    if (decoder->output)
        output_compress_only_once(decoder->output, parts->iov_base, parts->iov_len);
    if (decoder->output && weir_output_write_parts(decoder->output, parts, 2, error))
        return error->status;
    counter_add(batch->job->counters, WEIR_OUTPUT_BYTES, size);
    counter_add(batch->job->counters, WEIR_MATCHES, matches);
    counter_add(batch->job->counters, WEIR_REDUNDANT_BYTES, size - literal_size);

    if (work->good_frames == block->frame_count)
        return WEIR_OK;
    decoder->has_bad_frame = true;
    *error = work->fault;
    return error->status;
}

/* Nothing tells which frames were the strangers. `output` is NULL unless all of it is this run's.
 */
static void disown_bytes(weir_output *output, struct counters *counters, weir_error *error)
{
    const bool is_emptied = output && output_take_back(output);
    if (is_emptied)
        counter_set(counters, WEIR_OUTPUT_BYTES, 0);
    const weir_error cause = *error;
    weir_fail(error, cause.status, "%s, so %s", cause.message,
              is_emptied ? "nothing is kept" : "any of the decoded bytes may be wrong");
}

weir_status weir_engine_decode(weir_engine *engine, weir_source *source, weir_output *output,
                               weir_error *error)
{
    struct stream_decoder decoder = {.source = source, .output = output};
    const weir_stage stage = {
        .name = "decode",
        .context = &decoder,
        .cpu = run_batch,
        .start = start,
        .settle = settle,
        .finish = finish,
        .commit = deliver,
    };
    struct job job = {.takes = BLOCKS_OF_FRAMES, .stages = &stage, .stage_count = 1};
    if (engine_plan_job(engine, source, NULL, &job, error))
        return error->status;
    job.batch_size = MIN(encoded_block_capacity(job.batch_size), MAX_BATCH_SIZE);
    const bool owns_output = output && output_is_empty(output);
    const weir_status status = run_job(job, error);
    if (status == WEIR_ERROR_DAMAGED &&
        encoded_source_is_mixed(source, decoder.has_bad_frame, error))
        disown_bytes(owns_output ? output : NULL, job.counters, error);
    host_ring_close(&decoder.ring);
    return status;
}
