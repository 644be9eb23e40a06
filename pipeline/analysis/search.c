#include "pipeline/analysis/search.h"

#include <errno.h>
#include <pthread.h>
#include <sys/param.h>

#include "io/idle.h"
#include "io/memory.h"

enum {
    CHUNKS_FOR_EACH_STREAM = 4,
    CHUNKS_FOR_EACH_THREAD = 8,
    MIN_CHUNKS = 8,
    CHUNK_BUDGET = 256 << 20,
};

_Static_assert((int)PAGE >= 2 * (int)BLOCK_PADDING, "a page between chunks pads them both");

struct chunk {
    uint32_t filled;
    pthread_cond_t is_free;
};

/* `lock` guards what follows it. */
struct search {
    weir_source source;
    struct search_shape shape;
    struct job job;
    struct counters counters;
    weir_match_options options;
    const struct match_sink *sink;
    pthread_t thread;
    /* These change under the lock. The first two count chunks. */
    _Atomic uint64_t submitted, searched, last;

    pthread_mutex_t lock;
    pthread_cond_t has_started;
    bool is_over;
    weir_error error;
    void (*notice)(void *context);
    void *notice_context;
    struct chunk chunks[];
};

static struct chunk *chunk_at(struct search *search, uint64_t number)
{
    return &search->chunks[number % search->shape.chunk_count];
}

static size_t offset_of_place(struct search_shape shape, uint64_t place)
{
    return PAGE + place * (shape.chunk_size + PAGE);
}

static uint8_t *bytes_of(const struct search *search, uint64_t number)
{
    return (uint8_t *)search->source.memory +
           offset_of_place(search->shape, number % search->shape.chunk_count);
}

static size_t buffer_size(size_t batch_size)
{
    (void)batch_size;
    return 0;
}

static struct block *create_block(void *buffer, size_t batch_size)
{
    (void)buffer, (void)batch_size;
    return calloc(1, sizeof(struct block));
}

static void destroy_block(struct block *block)
{
    free(block);
}

static void fill(weir_source *source, struct block *block, uint64_t sequence)
{
    struct search *search = (struct search *)source;
    const uint32_t size = chunk_at(search, sequence)->filled;
    *block = (struct block){
        .packets.data = bytes_of(search, sequence),
        .data_end = size,
        .input_bytes = size,
        .is_last = sequence == search->last,
    };
}

static weir_status seal(weir_source *source, struct block *block, weir_error *error)
{
    (void)source, (void)block, (void)error;
    return WEIR_OK;
}

static bool has_block(weir_source *source, uint64_t sequence)
{
    return sequence < ((struct search *)source)->submitted;
}

static void watch(weir_source *source, void (*notice)(void *context), void *context)
{
    struct search *search = (struct search *)source;
    pthread_mutex_lock(&search->lock);
    search->notice = notice;
    search->notice_context = context;
    pthread_cond_signal(&search->has_started);
    pthread_mutex_unlock(&search->lock);
}

static void render(void *context, const struct match_list *list, void *rendered)
{
    const struct match_sink *sink = ((struct search *)context)->sink;
    sink->render(sink->context, list, rendered);
}

static weir_status deliver(void *context, const struct match_list *list, const void *rendered,
                           weir_error *error)
{
    struct search *search = context;
    const weir_status status = search->sink->deliver(search->sink->context, list, rendered, error);
    struct chunk *chunk = chunk_at(search, search->searched);
    pthread_mutex_lock(&search->lock);
    chunk->filled = 0;
    search->searched++;
    pthread_mutex_unlock(&search->lock);
    pthread_cond_broadcast(&chunk->is_free);
    return status;
}

static void *run(void *argument)
{
    struct search *search = argument;
    const struct match_sink sink = {search, render, search->sink->rendered_per_unit,
                                    .deliver = deliver};
    weir_error error;
    const weir_status status = run_matches(search->job, &search->options, &sink, &error);

    pthread_mutex_lock(&search->lock);
    if (status != WEIR_OK)
        search->error = error;
    search->is_over = true;
    pthread_cond_signal(&search->has_started);
    for (uint32_t i = 0; i < search->shape.chunk_count; i++)
        pthread_cond_broadcast(&search->chunks[i].is_free);
    pthread_mutex_unlock(&search->lock);
    return NULL;
}

/* The payload is shorter than its capture. 0 if unknown. */
static uint64_t payload_bound(const struct job *job)
{
    return units_in(job->source->size) * BYTE_UNIT;
}

struct search_shape search_shape_for(const struct job *job)
{
    const uint64_t bound = payload_bound(job) ? payload_bound(job) : UINT64_MAX / 2;
    /* A GPU gains by long chunks, but on a link or a pipe they would hold the running figures back.
     */
    const bool are_long = job_starts_on_gpus(job) && payload_bound(job) > 0;
    const uint64_t size = are_long ? MIN(match_batch_size(job), bound) : BYTE_UNIT;
    const uint64_t wanted = are_long ? CHUNKS_FOR_EACH_STREAM * job->fleet->gpus[0]->streams
                                     : CHUNKS_FOR_EACH_THREAD * job->threads;
    const uint64_t count = MIN(MIN(MAX(MIN_CHUNKS, wanted), CHUNK_BUDGET / size), bound / size + 1);
    return (struct search_shape){(uint32_t)size, (uint32_t)count};
}

static void destroy_search(struct search *search)
{
    if (search)
        memory_unmap(search->source.memory, search->source.memory_size);
    free(search);
}

static struct search *create_search(const struct job *job, const weir_match_options *options,
                                    const struct match_sink *sink)
{
    static const struct source_ops ops = {
        .buffer_size = buffer_size,
        .create_block = create_block,
        .destroy_block = destroy_block,
        .fill = fill,
        .seal = seal,
        .has_block = has_block,
        .watch = watch,
    };
    const struct search_shape shape = search_shape_for(job);
    struct search *search = calloc(1, sizeof *search + shape.chunk_count * sizeof(struct chunk));
    if (!search)
        return NULL;
    search->source.ops = &ops;
    search->source.gives = BLOCKS_OF_BYTES;
    search->source.size = payload_bound(job);
    search->source.memory_size = offset_of_place(shape, shape.chunk_count);
    search->source.memory = memory_map_huge(search->source.memory_size);
    search->shape = shape;
    search->sink = sink;
    search->last = UINT64_MAX;
    search->options = *options;
    search->job = (struct job){
        .source = &search->source,
        .fleet = job->fleet,
        .backend = job->backend,
        .counters = &search->counters,
        .threads = MIN(job->threads, shape.chunk_count),
        .chooses_threads = true,
        .batch_size = shape.chunk_size,
    };
    search->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    search->has_started = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    for (uint32_t i = 0; i < shape.chunk_count; i++)
        search->chunks[i].is_free = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    return search;
}

/* So that a cache that cannot be had is refused before any packet is read. */
static weir_status wait_until_running(struct search *search, weir_error *error)
{
    pthread_mutex_lock(&search->lock);
    while (!search->notice && !search->is_over)
        pthread_cond_wait(&search->has_started, &search->lock);
    const bool has_failed = search->is_over;
    pthread_mutex_unlock(&search->lock);
    if (!has_failed)
        return WEIR_OK;
    pthread_join(search->thread, NULL);
    *error = search->error;
    return error->status;
}

weir_status search_start(struct search **search, const struct job *job,
                         const weir_match_options *options, const struct match_sink *sink,
                         weir_error *error)
{
    *search = create_search(job, options, sink);
    const bool has_thread = *search && (*search)->source.memory &&
                            (errno = pthread_create(&(*search)->thread, NULL, run, *search)) == 0;
    const weir_status status = has_thread
                                   ? wait_until_running(*search, error)
                                   : weir_fail_errno(error, "cannot start looking for repeats");
    if (status != WEIR_OK)
        destroy_search(*search);
    return status;
}

static bool has_place(const struct search *search, uint64_t number)
{
    return number < search->searched + search->shape.chunk_count;
}

uint8_t *search_await_chunk(struct search *search, uint64_t number, weir_error *error)
{
    if (has_place(search, number))
        return bytes_of(search, number);
    pthread_mutex_lock(&search->lock);
    while (!has_place(search, number) && !search->is_over)
        wait_idly(&chunk_at(search, number)->is_free, &search->lock);
    const bool has_failed = search->is_over;
    if (has_failed)
        *error = search->error;
    pthread_mutex_unlock(&search->lock);
    return has_failed ? NULL : bytes_of(search, number);
}

/* Under the lock. */
static void submit(struct search *search)
{
    search->submitted++;
    if (search->notice)
        search->notice(search->notice_context);
}

void search_add_bytes(struct search *search, uint64_t number, uint32_t size)
{
    pthread_mutex_lock(&search->lock);
    chunk_at(search, number)->filled += size;
    while (has_place(search, search->submitted) &&
           chunk_at(search, search->submitted)->filled == search->shape.chunk_size)
        submit(search);
    pthread_mutex_unlock(&search->lock);
}

weir_status search_finish(struct search *search, weir_error *error)
{
    if (search_await_chunk(search, search->submitted, error)) {
        pthread_mutex_lock(&search->lock);
        search->last = search->submitted;
        submit(search);
        pthread_mutex_unlock(&search->lock);
    }
    pthread_join(search->thread, NULL);
    const weir_status status = search->error.status;
    if (status != WEIR_OK)
        *error = search->error;
    destroy_search(search);
    return status;
}
