#include "pipeline/analysis/search.h"

#include <errno.h>
#include <pthread.h>
#include <sys/param.h>

#include "io/idle.h"
#include "io/memory.h"

enum {
    CHUNKS_FOR_EACH_STREAM = 4,
    MIN_CHUNKS = 8,
    CHUNK_BUDGET = 256 << 20,
};

_Static_assert((int)PAGE >= 2 * (int)BLOCK_PADDING, "a page between chunks pads them both");

/* Chunks are counted in the order of their submission. `lock` guards what follows it. */
struct search {
    weir_source source;
    struct search_shape shape;
    struct job job;
    struct counters counters;
    weir_match_options options;
    struct match *matches;
    pthread_t thread;
    uint64_t taken_back;
    _Atomic uint64_t submitted, end;

    pthread_mutex_t lock;
    pthread_cond_t has_news;
    uint64_t searched;
    bool is_over;
    weir_error error;
    void (*notice)(void *context);
    void *notice_context;

    struct chunk chunks[];
};

static struct chunk *chunk_at(struct search *search, uint64_t sequence)
{
    return &search->chunks[sequence % search->shape.chunk_count];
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
    const struct chunk *chunk = chunk_at(search, sequence);
    *block = (struct block){
        .packets.data = chunk->bytes,
        .data_end = chunk->size,
        .input_bytes = chunk->size,
        .is_last = sequence + 1 == search->end,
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
    pthread_cond_signal(&search->has_news);
    pthread_mutex_unlock(&search->lock);
}

static weir_status keep_matches(void *context, const struct match_list *list, const void *rendered,
                                weir_error *error)
{
    (void)rendered, (void)error;
    struct search *search = context;
    struct chunk *chunk = chunk_at(search, search->searched);
    memcpy(chunk->matches, list->matches, list->count * sizeof *list->matches);
    chunk->match_count = list->count;

    pthread_mutex_lock(&search->lock);
    search->searched++;
    pthread_cond_signal(&search->has_news);
    pthread_mutex_unlock(&search->lock);
    return WEIR_OK;
}

static void *run(void *argument)
{
    struct search *search = argument;
    const struct match_sink sink = {.context = search, .deliver = keep_matches};
    weir_error error;
    const weir_status status = run_matches(search->job, &search->options, &sink, &error);

    pthread_mutex_lock(&search->lock);
    if (status != WEIR_OK)
        search->error = error;
    search->is_over = true;
    pthread_cond_signal(&search->has_news);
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
    const uint64_t size = MIN(match_batch_size(job), bound);
    const uint64_t streams = job_starts_on_gpus(job) ? job->fleet->gpus[0]->streams : job->threads;
    const uint64_t wanted = MAX(MIN_CHUNKS, CHUNKS_FOR_EACH_STREAM * streams);
    const uint64_t count = MIN(MIN(wanted, CHUNK_BUDGET / size), bound / size + 1);
    return (struct search_shape){(uint32_t)size, (uint32_t)count};
}

static size_t matches_size(struct search_shape shape)
{
    return (size_t)shape.chunk_count * (shape.chunk_size / MIN_MATCH) * sizeof(struct match);
}

static bool map_chunks(struct search *search)
{
    const struct search_shape shape = search->shape;
    const size_t stride = shape.chunk_size + PAGE;
    search->source.memory_size = PAGE + shape.chunk_count * stride;
    uint8_t *memory = search->source.memory = memory_map_huge(search->source.memory_size);
    search->matches = (struct match *)memory_map(matches_size(shape));
    if (!memory || !search->matches)
        return false;
    for (uint32_t i = 0; i < shape.chunk_count; i++)
        search->chunks[i] = (struct chunk){
            .number = i,
            .bytes = memory + PAGE + i * stride,
            .matches = search->matches + (size_t)i * (shape.chunk_size / MIN_MATCH),
        };
    return true;
}

static struct search *create_search(const struct job *job, const weir_match_options *options)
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
    search->shape = shape;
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
    search->has_news = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    return search;
}

/* So that a cache that cannot be had is refused before any packet is read. */
static weir_status wait_until_running(struct search *search, weir_error *error)
{
    pthread_mutex_lock(&search->lock);
    while (!search->notice && !search->is_over)
        pthread_cond_wait(&search->has_news, &search->lock);
    const bool has_failed = search->is_over;
    pthread_mutex_unlock(&search->lock);
    if (!has_failed)
        return WEIR_OK;
    pthread_join(search->thread, NULL);
    *error = search->error;
    return error->status;
}

weir_status search_start(struct search **search, const struct job *job,
                         const weir_match_options *options, weir_error *error)
{
    *search = create_search(job, options);
    const bool has_thread = *search && map_chunks(*search) &&
                            (errno = pthread_create(&(*search)->thread, NULL, run, *search)) == 0;
    const weir_status status = has_thread
                                   ? wait_until_running(*search, error)
                                   : weir_fail_errno(error, "cannot start looking for repeats");
    if (status != WEIR_OK && *search)
        search_destroy(*search);
    return status;
}

struct chunk *search_open_chunk(struct search *search)
{
    const uint64_t submitted = search->submitted;
    return submitted - search->taken_back < search->shape.chunk_count ? chunk_at(search, submitted)
                                                                      : NULL;
}

bool search_is_idle(const struct search *search)
{
    return search->submitted == search->taken_back;
}

void search_submit(struct search *search)
{
    pthread_mutex_lock(&search->lock);
    search->submitted++;
    if (search->notice)
        search->notice(search->notice_context);
    pthread_mutex_unlock(&search->lock);
}

void search_finish(struct search *search)
{
    search->end = search->submitted + 1;
    search_submit(search);
    pthread_join(search->thread, NULL);
}

weir_status search_take_back(struct search *search, bool wait, struct chunk **chunk,
                             weir_error *error)
{
    pthread_mutex_lock(&search->lock);
    while (wait && search->taken_back == search->searched && !search->is_over)
        wait_idly(&search->has_news, &search->lock);
    *chunk = search->taken_back < search->searched ? chunk_at(search, search->taken_back++) : NULL;
    const weir_status status = *chunk ? WEIR_OK : search->error.status;
    if (status != WEIR_OK)
        *error = search->error;
    pthread_mutex_unlock(&search->lock);
    return status;
}

void search_destroy(struct search *search)
{
    memory_unmap(search->source.memory, search->source.memory_size);
    memory_unmap(search->matches, matches_size(search->shape));
    free(search);
}
