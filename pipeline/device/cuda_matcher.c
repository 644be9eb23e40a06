/* Matches on the GPU, which holds the index and the cache. Only matches and checks come back.
 *
 * A block's trip is: upload, list and sort its anchors; in the order of the blocks, copy it to the
 * cache and exchange its anchors with the index; then cover it. The order is kept by queuing that
 * step in turn, behind an event, so no thread holds the turn while the GPU works. */
#include <pthread.h>
#include <stdlib.h>

#include "kernels/match/gpu.h"
#include "pipeline/device/cuda_stream.h"
#include "pipeline/match/check_secret.h"
#include "pipeline/match/matcher.h"

_Static_assert((int)CHECK_UNIT == (int)BYTE_UNIT, "the kernel checks whole units");

/* Pinned memory is slow to get, so a lane starts with room for a match in so many bytes. */
enum { USUAL_BYTES_FOR_MATCH = 512 };

/* What the kernels tell the host, beside the matches. */
struct report {
    uint32_t anchor_count;
    uint32_t match_counts[MAX_MATCH_BATCH / SLICE_SIZE];
    uint64_t checks[MAX_MATCH_BATCH / BYTE_UNIT];
};

struct lane {
    struct cuda_stream stream; /* its host_totals is the report */
    struct gpu_anchors anchors;
};

struct cuda_matcher {
    struct matcher matcher;
    const struct match_plan *plan;
    int ordinal;
    struct gpu_rabin rabin;
    struct check_secret secret;
    struct cuda_buffer tables, segment_table;

    pthread_mutex_t lock;
    pthread_cond_t turn_has_passed;
    /* The lock guards these, and is held for a turn. */
    uint64_t turn; /* the position of the block that has it */
    cudaError_t failure;
    cudaEvent_t recorded; /* the latest block is in the cache and the index */
    struct gpu_index index;
    void **segments;
    uint32_t segment_count;

    uint32_t lane_count;
    struct lane lanes[];
};

static struct report *report_of(const struct lane *lane)
{
    return lane->stream.host_totals.memory;
}

static void begin_kernels(struct lane *lane, const char *action)
{
    cuda_timing_begin(&lane->stream.timing, lane->stream.stream, UNIT_KERNEL, "match", action);
}

static cudaError_t end_step(struct lane *lane, cudaError_t outcome)
{
    return cuda_timing_end(&lane->stream.timing, outcome);
}

static uint64_t segment_size(const struct match_plan *plan, uint64_t segment)
{
    return MIN(SEGMENT_SIZE, plan->ring_size - segment * SEGMENT_SIZE);
}

/* Makes room for the stream's first `size` bytes. */
static cudaError_t grow_cache(struct cuda_matcher *gpu, uint64_t size, cudaStream_t stream)
{
    const uint32_t wanted = segments_in(MIN(size, gpu->plan->ring_size));
    const uint32_t had = gpu->segment_count;
    if (wanted <= had)
        return cudaSuccess;
    for (; gpu->segment_count < wanted; gpu->segment_count++)
        RETURN_IF_CUDA_FAILS(cudaMalloc(&gpu->segments[gpu->segment_count],
                                        segment_size(gpu->plan, gpu->segment_count)));
    return cudaMemcpyAsync((void **)gpu->segment_table.memory + had, gpu->segments + had,
                           (wanted - had) * sizeof(void *), cudaMemcpyHostToDevice, stream);
}

static cudaError_t grow_index(struct cuda_matcher *gpu, uint64_t size, struct cuda_stream *stream)
{
    for (struct gpu_index *index = &gpu->index; index->bits < plan_index_bits(gpu->plan, size);) {
        void *buckets;
        RETURN_IF_CUDA_FAILS(cudaMalloc(&buckets, index_size(index->bits + 1)));
        cudaError_t failure = gpu_index_double(index, buckets, stream->stream);
        if (failure == cudaSuccess)
            failure = cuda_stream_wait(stream);
        cudaFree(index->buckets);
        index->buckets = buckets;
        index->bits++;
        RETURN_IF_CUDA_FAILS(failure);
    }
    return cudaSuccess;
}

static cudaError_t copy_to_cache(const struct cuda_matcher *gpu, const struct cover *cover,
                                 cudaStream_t stream)
{
    for (uint32_t done = 0; done < cover->size;) {
        const uint64_t place = (cover->place + done) % cover->ring_size;
        const uint64_t segment = place / SEGMENT_SIZE;
        const uint32_t size = (uint32_t)MIN(cover->size - done, segment_size(gpu->plan, segment) -
                                                                    place % SEGMENT_SIZE);
        RETURN_IF_CUDA_FAILS(
            cudaMemcpyAsync((uint8_t *)gpu->segments[segment] + place % SEGMENT_SIZE,
                            cover->bytes + done, size, cudaMemcpyDeviceToDevice, stream));
        done += size;
    }
    return cudaSuccess;
}

static cudaError_t list_anchors(const struct cuda_matcher *gpu, struct lane *lane, uint32_t size,
                                uint32_t checked_units)
{
    const struct cuda_stream *stream = &lane->stream;
    struct report *report = report_of(lane);
    begin_kernels(lane, "anchors");
    RETURN_IF_CUDA_FAILS(gpu_anchors_list(&lane->anchors, &gpu->rabin, gpu->plan->shape,
                                          stream->data.memory, size, &report->anchor_count,
                                          stream->stream));
    return end_step(lane, gpu_check_units(&gpu->secret, stream->data.memory, checked_units,
                                          report->checks, stream->stream));
}

static cudaError_t sort_anchors(const struct cuda_matcher *gpu, struct lane *lane,
                                const weir_batch *batch, struct match_list *list)
{
    struct cuda_stream *stream = &lane->stream;
    const uint32_t size = block_size(list->block);
    const uint32_t checked_units = list->checks ? size / BYTE_UNIT : 0;
    cuda_stream_begin(stream, batch, UNIT_UPLOAD, NULL, "payload copy");
    RETURN_IF_CUDA_FAILS(cudaMemcpyAsync(stream->data.memory, block_bytes(list->block), size,
                                         cudaMemcpyHostToDevice, stream->stream));
    RETURN_IF_CUDA_FAILS(list_anchors(gpu, lane, size, checked_units));
    match_list_check_unit(list, checked_units); /* the stream's last, if it is short */
    RETURN_IF_CUDA_FAILS(cuda_stream_wait(stream));

    const struct report *report = report_of(lane);
    for (uint32_t unit = 0; unit < checked_units; unit++)
        list->checks[unit] = report->checks[unit];
    begin_kernels(lane, "sort");
    return end_step(lane, gpu_anchors_sort(&lane->anchors, gpu->plan->shape, report->anchor_count,
                                           stream->stream));
}

static cudaError_t record(struct cuda_matcher *gpu, struct lane *lane, const struct cover *cover)
{
    cudaStream_t stream = lane->stream.stream;
    const uint32_t count = report_of(lane)->anchor_count;
    RETURN_IF_CUDA_FAILS(cudaStreamWaitEvent(stream, gpu->recorded, 0));
    RETURN_IF_CUDA_FAILS(grow_cache(gpu, cover->position + cover->size, stream));
    RETURN_IF_CUDA_FAILS(grow_index(gpu, cover->position + cover->size, &lane->stream));
    begin_kernels(lane, "index");
    RETURN_IF_CUDA_FAILS(copy_to_cache(gpu, cover, stream));
    RETURN_IF_CUDA_FAILS(
        end_step(lane, gpu_index_exchange(&gpu->index, &lane->anchors, count, cover, stream)));
    return cudaEventRecord(gpu->recorded, stream);
}

/* A block that has failed takes its turn too, and passes the failure on. */
static cudaError_t record_in_turn(struct cuda_matcher *gpu, struct lane *lane,
                                  const struct cover *cover, cudaError_t failure)
{
    pthread_mutex_lock(&gpu->lock);
    while (gpu->turn != cover->position)
        pthread_cond_wait(&gpu->turn_has_passed, &gpu->lock);
    if (gpu->failure == cudaSuccess)
        gpu->failure = failure == cudaSuccess ? record(gpu, lane, cover) : failure;
    failure = gpu->failure;
    gpu->turn += cover->size;
    pthread_cond_broadcast(&gpu->turn_has_passed);
    pthread_mutex_unlock(&gpu->lock);
    return failure;
}

static uint32_t room_for_matches(const struct lane *lane)
{
    return (uint32_t)(lane->stream.host_matches.size / sizeof(struct match));
}

static cudaError_t pack_matches(struct lane *lane, uint32_t size)
{
    struct cuda_stream *stream = &lane->stream;
    RETURN_IF_CUDA_FAILS(gpu_pack_matches(&lane->anchors, size, stream->host_matches.memory,
                                          room_for_matches(lane), report_of(lane)->match_counts,
                                          stream->stream));
    return cuda_stream_wait(stream);
}

static cudaError_t fetch_matches(struct lane *lane, const struct cover *cover,
                                 struct match_list *list)
{
    const uint32_t *counts = report_of(lane)->match_counts;
    begin_kernels(lane, "cover");
    RETURN_IF_CUDA_FAILS(gpu_cover(cover, &lane->anchors, lane->stream.stream));
    RETURN_IF_CUDA_FAILS(pack_matches(lane, cover->size));
    size_t total = 0;
    for (size_t slice = 0; slice < slices_in(cover->size); slice++)
        total += counts[slice];
    if (total > room_for_matches(lane)) {
        RETURN_IF_CUDA_FAILS(
            cuda_reserve(&lane->stream.host_matches, ON_HOST, total * sizeof(struct match)));
        RETURN_IF_CUDA_FAILS(pack_matches(lane, cover->size));
    }
    const struct match *matches = lane->stream.host_matches.memory;
    for (size_t slice = 0; slice < slices_in(cover->size); matches += counts[slice++])
        match_list_add(list, matches, counts[slice]);
    return cudaSuccess;
}

static weir_status run(struct matcher *matcher, const weir_batch *batch, struct match_list *list,
                       weir_error *error)
{
    struct cuda_matcher *gpu = (struct cuda_matcher *)matcher;
    struct lane *lane = &gpu->lanes[batch->stream];
    const struct cover cover =
        plan_cover(gpu->plan, list->block, lane->stream.data.memory, gpu->segment_table.memory);
    cudaError_t failure = record_in_turn(gpu, lane, &cover, sort_anchors(gpu, lane, batch, list));
    if (failure == cudaSuccess)
        failure = fetch_matches(lane, &cover, list);
    return cuda_end_trip(&lane->stream, cuda_timing_collect(&lane->stream.timing, failure), error);
}

static void close_matcher(struct matcher *matcher)
{
    struct cuda_matcher *gpu = (struct cuda_matcher *)matcher;
    struct gpu_context *before = enter_gpu(gpu->ordinal);
    for (uint32_t i = 0; i < gpu->lane_count; i++)
        cuda_stream_close(&gpu->lanes[i].stream);
    for (uint32_t i = 0; i < gpu->segment_count; i++)
        cudaFree(gpu->segments[i]);
    cudaFree(gpu->index.buckets);
    cuda_release(&gpu->tables, ON_DEVICE);
    cuda_release(&gpu->segment_table, ON_DEVICE);
    if (gpu->recorded)
        cudaEventDestroy(gpu->recorded);
    gpu_restore_context(before);
    free(gpu->segments);
    free(gpu);
}

static cudaError_t open_lane(struct lane *lane, const struct match_plan *plan)
{
    struct cuda_stream *stream = &lane->stream;
    const size_t matches = 1 + plan->batch_size / USUAL_BYTES_FOR_MATCH;
    RETURN_IF_CUDA_FAILS(cuda_stream_start(stream, plan->batch_size + GPU_BLOCK_PADDING));
    RETURN_IF_CUDA_FAILS(cuda_reserve(&stream->host_totals, ON_HOST, sizeof(struct report)));
    RETURN_IF_CUDA_FAILS(
        cuda_reserve(&stream->host_matches, ON_HOST, matches * sizeof(struct match)));
    RETURN_IF_CUDA_FAILS(gpu_anchors_lay_out(&lane->anchors, NULL, plan->batch_size, plan->shape));
    RETURN_IF_CUDA_FAILS(cuda_reserve(&stream->workspace, ON_DEVICE, lane->anchors.size));
    return gpu_anchors_lay_out(&lane->anchors, stream->workspace.memory, plan->batch_size,
                               plan->shape);
}

/* A pipe should not learn hours later that its cache cannot fit. */
static cudaError_t check_room(const struct match_plan *plan)
{
    size_t free_size;
    size_t total_size;
    RETURN_IF_CUDA_FAILS(cudaMemGetInfo(&free_size, &total_size));
    const size_t doubling = plan->input_size > 0 ? 0 : index_size(plan->shape.max_bits - 1);
    return plan->ring_size + index_size(plan->shape.max_bits) + doubling <= free_size
               ? cudaSuccess
               : cudaErrorMemoryAllocation;
}

static cudaError_t start(struct cuda_matcher *gpu)
{
    const struct match_plan *plan = gpu->plan;
    for (uint32_t i = 0; i < gpu->lane_count; i++)
        RETURN_IF_CUDA_FAILS(open_lane(&gpu->lanes[i], plan));
    RETURN_IF_CUDA_FAILS(check_room(plan));
    RETURN_IF_CUDA_FAILS(cuda_reserve(&gpu->tables, ON_DEVICE, sizeof plan->rabin.tables));
    RETURN_IF_CUDA_FAILS(gpu_rabin_init(&gpu->rabin, &plan->rabin, gpu->tables.memory, 0));
    RETURN_IF_CUDA_FAILS(cudaEventCreateWithFlags(&gpu->recorded, cudaEventDisableTiming));
    RETURN_IF_CUDA_FAILS(cuda_reserve(&gpu->segment_table, ON_DEVICE,
                                      segments_in(plan->ring_size) * sizeof(void *)));

    struct cuda_stream *stream = &gpu->lanes->stream;
    void *buckets;
    const uint32_t bits = plan_index_bits(plan, 0);
    RETURN_IF_CUDA_FAILS(cudaMalloc(&buckets, index_size(bits)));
    gpu->index = (struct gpu_index){buckets, plan->shape, bits};
    RETURN_IF_CUDA_FAILS(cudaMemsetAsync(buckets, 0, index_size(bits), stream->stream));
    RETURN_IF_CUDA_FAILS(grow_cache(gpu, plan->input_size, stream->stream));
    return cuda_stream_wait(stream);
}

weir_status cuda_matcher_open(struct matcher **matcher, const struct match_plan *plan, int ordinal,
                              uint32_t streams, weir_error *error)
{
    static const struct matcher_ops ops = {.run = run, .close = close_matcher};
    struct cuda_matcher *gpu = calloc(1, sizeof *gpu + streams * sizeof *gpu->lanes);
    if (!gpu)
        return weir_fail_errno(error, "cannot start looking for repeats");
    *gpu = (struct cuda_matcher){
        .matcher.ops = &ops,
        .plan = plan,
        .ordinal = ordinal,
        .secret = check_secret_of_xxh3(),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .turn_has_passed = PTHREAD_COND_INITIALIZER,
        .segments = calloc(segments_in(plan->ring_size), sizeof(void *)),
        .lane_count = streams,
    };
    if (cuda_check(gpu->segments ? start(gpu) : cudaErrorMemoryAllocation,
                   "cannot put the cache and its index on the GPU", error)) {
        close_matcher(&gpu->matcher);
        return error->status;
    }
    *matcher = &gpu->matcher;
    return WEIR_OK;
}
