/* A queue is a source whose blocks are the caller's submissions, and a sink that counts them off.
 */
#include <weir/queue.h>

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "io/piece.h"
#include "pipeline/engine.h"

enum { FIRST_CAPACITY = 64 };

struct weir_queue {
    weir_source source;
    weir_engine *engine;
    weir_dedup *dedup;
    struct cutting cutting;
    struct device *gpu; /* that pins for them all; NULL on the CPU */
    void *pinned;       /* by the queue */
    pthread_t thread;

    /* Guards the rest. The scheduler's lock may be taken inside it, and never the other way. */
    pthread_mutex_t lock;
    pthread_cond_t has_news;
    struct piece *pieces; /* by sequence, modulo the capacity; there is always room for one more */
    uint64_t capacity;
    uint64_t collected, finished;
    _Atomic uint64_t submitted;
    void (*notice)(void *context);
    void *notice_context;
    bool has_ended;
    weir_error error;
};

static struct piece *piece_at(const weir_queue *queue, uint64_t sequence)
{
    return &queue->pieces[sequence % queue->capacity];
}

static bool has_block(weir_source *source, uint64_t sequence)
{
    return sequence < ((weir_queue *)source)->submitted;
}

static void watch(weir_source *source, void (*notice)(void *context), void *context)
{
    weir_queue *queue = (weir_queue *)source;
    pthread_mutex_lock(&queue->lock);
    queue->notice = notice;
    queue->notice_context = context;
    pthread_cond_signal(&queue->has_news);
    pthread_mutex_unlock(&queue->lock);
}

static void fill(weir_source *source, struct block *block, uint64_t sequence)
{
    weir_queue *queue = (weir_queue *)source;
    pthread_mutex_lock(&queue->lock);
    const struct piece piece = *piece_at(queue, sequence);
    pthread_mutex_unlock(&queue->lock);
    piece_fill(block, &piece);
}

static weir_status deliver(void *context, const weir_results *results, const void *rendered,
                           size_t rendered_size, weir_error *error)
{
    (void)rendered, (void)rendered_size, (void)error;
    weir_queue *queue = context;
    pthread_mutex_lock(&queue->lock);
    const struct piece *piece = piece_at(queue, queue->finished);
    /* A block that could not be filled comes empty, and ends the run. */
    queue->finished += results->packets->count == piece->count;
    const bool ends_submission = piece->ends_submission;
    pthread_mutex_unlock(&queue->lock);
    if (ends_submission)
        pthread_cond_signal(&queue->has_news);
    return WEIR_OK;
}

static void *run_engine(void *context)
{
    weir_queue *queue = context;
    const weir_sink sink = {.context = queue, .deliver = deliver};
    weir_error error = {0};
    error.status = weir_engine_dedup(queue->engine, queue->dedup, &queue->source, &sink, &error);
    pthread_mutex_lock(&queue->lock);
    queue->has_ended = true;
    queue->error = error;
    pthread_cond_signal(&queue->has_news);
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

/* The run watches its source once it has its memory. If it fails first, this frees the queue. */
static weir_status wait_for_start(weir_queue *opened, weir_queue **queue, weir_error *error)
{
    pthread_mutex_lock(&opened->lock);
    while (!opened->notice && !opened->has_ended)
        pthread_cond_wait(&opened->has_news, &opened->lock);
    const bool has_failed = opened->has_ended;
    pthread_mutex_unlock(&opened->lock);
    if (has_failed)
        return weir_queue_close(opened, error);
    *queue = opened;
    return WEIR_OK;
}

weir_status weir_queue_open(weir_queue **queue, weir_engine *engine, weir_dedup *dedup,
                            weir_error *error)
{
    static const struct source_ops ops = {
        .buffer_size = piece_buffer_size,
        .create_block = piece_create_block,
        .destroy_block = piece_destroy_block,
        .fill = fill,
        .seal = piece_seal,
        .has_block = has_block,
        .watch = watch,
    };
    *queue = NULL;
    if (weir_engine_activate(engine, error))
        return error->status;
    weir_queue *opened = malloc(sizeof *opened);
    struct piece *pieces = calloc(FIRST_CAPACITY, sizeof *pieces);
    const bool is_on_cpu = !backend_starts_on_gpus(engine_backend(engine));
    if (opened && pieces) {
        *opened = (weir_queue){
            .source = {.ops = &ops, .keeps_to_cpu = is_on_cpu},
            .engine = engine,
            .dedup = dedup,
            .cutting.batch_size = engine_batch_size(engine),
            .cutting.gaps_are_free = is_on_cpu,
            .gpu = is_on_cpu ? NULL : engine_fleet(engine)->gpus[0],
            .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
            .has_news = PTHREAD_COND_INITIALIZER,
            .pieces = pieces,
            .capacity = FIRST_CAPACITY,
        };
        errno = pthread_create(&opened->thread, NULL, run_engine, opened);
        if (errno == 0)
            return wait_for_start(opened, queue, error);
    }
    weir_fail_errno(error, "cannot open a queue");
    free(pieces);
    free(opened);
    return WEIR_ERROR_SYSTEM;
}

weir_status weir_queue_lend(weir_queue *queue, void *memory, size_t size, weir_error *error)
{
    if (queue->cutting.lent || queue->submitted > 0 || !memory || size == 0)
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "a queue takes one range of memory, before its first submission");
    if (queue->gpu && device_pin(queue->gpu, memory, size, &queue->pinned, error))
        return error->status;
    queue->cutting.lent = memory;
    queue->cutting.lent_size = size;
    return WEIR_OK;
}

/* With the lock. Makes room for the piece at `sequence`, and for the one that ends the run. */
static bool make_room(weir_queue *queue, uint64_t sequence)
{
    if (sequence + 2 - queue->collected <= queue->capacity)
        return true;
    struct piece *pieces = calloc(2 * queue->capacity, sizeof *pieces);
    if (!pieces)
        return false;
    for (uint64_t i = queue->collected; i < sequence; i++)
        pieces[i % (2 * queue->capacity)] = *piece_at(queue, i);
    free(queue->pieces);
    queue->pieces = pieces;
    queue->capacity *= 2;
    return true;
}

static weir_status add_piece(weir_queue *queue, uint64_t sequence, const struct piece *piece,
                             weir_error *error)
{
    pthread_mutex_lock(&queue->lock);
    weir_status status = WEIR_OK;
    if (queue->has_ended)
        status = (*error = queue->error).status;
    else if (make_room(queue, sequence))
        *piece_at(queue, sequence) = *piece;
    else
        status = weir_fail_errno(error, "cannot queue the packets");
    pthread_mutex_unlock(&queue->lock);
    return status;
}

/* With the lock. */
static void publish(weir_queue *queue, uint64_t end)
{
    queue->submitted = end;
    if (queue->notice)
        queue->notice(queue->notice_context);
}

/* The engine sees none of a submission until all of it has been accepted. */
weir_status weir_queue_submit(weir_queue *queue, const weir_packet *packets, size_t count,
                              weir_verdict *verdicts, weir_error *error)
{
    if (!verdicts)
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "a submission needs an array for its verdicts");
    uint64_t sequence = queue->submitted;
    struct piece piece = {0};
    for (size_t done = 0; !piece.ends_submission; done += piece.count) {
        if (piece_cut(&piece, &queue->cutting, packets, done, count, error))
            return error->status;
        piece.verdicts = verdicts + done;
        if (add_piece(queue, sequence++, &piece, error))
            return error->status;
    }
    pthread_mutex_lock(&queue->lock);
    publish(queue, sequence);
    pthread_mutex_unlock(&queue->lock);
    return WEIR_OK;
}

weir_status weir_queue_collect(weir_queue *queue, bool wait, weir_verdict **verdicts,
                               weir_error *error)
{
    pthread_mutex_lock(&queue->lock);
    uint64_t last = queue->collected;
    while (last < queue->submitted && !piece_at(queue, last)->ends_submission)
        last++;
    while (wait && last < queue->submitted && queue->finished <= last && !queue->has_ended)
        pthread_cond_wait(&queue->has_news, &queue->lock);

    weir_status status = WEIR_OK;
    *verdicts = NULL;
    if (last < queue->finished) {
        *verdicts = piece_at(queue, queue->collected)->verdicts;
        queue->collected = last + 1;
    } else if (queue->has_ended) {
        status = (*error = queue->error).status;
    }
    pthread_mutex_unlock(&queue->lock);
    return status;
}

weir_status weir_queue_close(weir_queue *queue, weir_error *error)
{
    if (!queue)
        return WEIR_OK;
    pthread_mutex_lock(&queue->lock);
    *piece_at(queue, queue->submitted) = (struct piece){.is_last = true};
    publish(queue, queue->submitted + 1);
    pthread_mutex_unlock(&queue->lock);
    pthread_join(queue->thread, NULL);

    struct device *device = queue->gpu;
    if (queue->pinned)
        device->ops->unpin(device, queue->pinned);
    const weir_status status = queue->error.status;
    if (status != WEIR_OK)
        *error = queue->error;
    free(queue->pieces);
    free(queue);
    return status;
}
