/* Loops captures by reading them again, in their reader's own blocks. A plain file is filled in
 * parallel, across the ends of passes too. Anything else is opened anew for each pass. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

#include "io/file_source.h"
#include "io/loop.h"

struct opening {
    weir_source *reader;
    uint64_t first; /* the sequence of its first block */
};

struct rereading {
    struct loop loop;
    bool rewinds; /* it is one plain file */
    uint64_t pass;
    uint64_t blocks_sealed;
    uint64_t packets_sealed; /* in this pass */

    /* Blocks that were begun before a merge's end was known go to its reader, and stay empty. */
    pthread_mutex_t lock;
    struct opening latest, ended;
    uint64_t blocks_begun;

    char **paths;
    size_t count;
    char *filter;
};

/* Of a plain file. The last is the one that meets its end, and may be empty. */
static uint64_t blocks_in_pass(const struct rereading *rereading)
{
    return rereading->latest.reader->size / rereading->loop.source.batch_size + 1;
}

static struct opening opening_for(struct rereading *rereading, uint64_t sequence)
{
    if (rereading->rewinds)
        return (struct opening){rereading->latest.reader,
                                sequence - sequence % blocks_in_pass(rereading)};
    pthread_mutex_lock(&rereading->lock);
    rereading->blocks_begun = MAX(rereading->blocks_begun, sequence + 1);
    const struct opening opening =
        sequence < rereading->latest.first ? rereading->ended : rereading->latest;
    pthread_mutex_unlock(&rereading->lock);
    return opening;
}

static void fill(weir_source *source, struct block *block, uint64_t sequence)
{
    const struct opening opening = opening_for((struct rereading *)source, sequence);
    opening.reader->ops->fill(opening.reader, block, sequence - opening.first);
}

static weir_status fail_as_changed(weir_error *error)
{
    return weir_fail(error, WEIR_ERROR_DAMAGED, "the input changed while it was being looped");
}

static weir_status reopen(struct rereading *rereading, weir_error *error)
{
    weir_source *reader;
    if (weir_source_open_files(&reader, (const char *const *)rereading->paths, rereading->count,
                               rereading->filter, error))
        return error->status;
    if (memcmp(reader->capture_header, rereading->loop.header, CAPTURE_HEADER_SIZE) != 0 ||
        (reader->is_sequential && !rereading->loop.source.is_sequential)) {
        weir_source_close(reader);
        return fail_as_changed(error);
    }
    pthread_mutex_lock(&rereading->lock);
    rereading->ended = rereading->latest;
    rereading->latest = (struct opening){reader, rereading->blocks_begun};
    pthread_mutex_unlock(&rereading->lock);
    return WEIR_OK;
}

static weir_status end_pass(struct rereading *rereading, struct block *block, weir_error *error)
{
    struct loop *loop = &rereading->loop;
    if (rereading->pass == 0)
        loop_plan(loop);
    if (rereading->packets_sealed != loop->packets)
        return fail_as_changed(error);
    if (++rereading->pass == loop->passes)
        return loop_end(loop, error);
    block->is_last = false;
    rereading->packets_sealed = 0;
    if (!rereading->rewinds)
        return reopen(rereading, error);
    file_source_rewind(rereading->latest.reader);
    return WEIR_OK;
}

static void shift_times(struct block *block, uint64_t shift)
{
    int64_t *time = (int64_t *)block->packets.time; /* the block's own column */
    for (uint32_t i = 0, count = block->packets.count; i < count; i++)
        time[i] = shifted_time(time[i], shift);
}

static weir_status seal_in_pass(struct rereading *rereading, struct block *block, weir_error *error)
{
    weir_source *reader = rereading->latest.reader;
    const weir_status status = reader->ops->seal(reader, block, error);
    rereading->packets_sealed += block->packets.count;
    if (rereading->pass > 0) {
        shift_times(block, rereading->pass * rereading->loop.period);
        block->notes_left_out = 0;
    } else if (loop_survey(&rereading->loop, block, error)) {
        return error->status;
    }
    if (status != WEIR_OK)
        return status;
    if (rereading->rewinds &&
        block->is_last != (rereading->blocks_sealed % blocks_in_pass(rereading) == 0))
        return fail_as_changed(error);
    return block->is_last ? end_pass(rereading, block, error) : WEIR_OK;
}

static weir_status seal(weir_source *source, struct block *block, weir_error *error)
{
    struct rereading *rereading = (struct rereading *)source;
    weir_status status = WEIR_OK;
    if (rereading->blocks_sealed++ < rereading->latest.first)
        *block = (struct block){0};
    else
        status = seal_in_pass(rereading, block, error);
    if (rereading->blocks_sealed == rereading->latest.first) {
        weir_source_close(rereading->ended.reader);
        rereading->ended.reader = NULL;
    }
    return status;
}

static void free_rereading(struct loop *loop)
{
    struct rereading *rereading = (struct rereading *)loop;
    weir_source_close(rereading->latest.reader);
    weir_source_close(rereading->ended.reader);
    for (size_t i = 0; i < rereading->count; i++)
        free(rereading->paths[i]);
    free(rereading->paths);
    free(rereading->filter);
}

static weir_status keep_names(struct rereading *rereading, struct loop_inputs inputs,
                              weir_error *error)
{
    rereading->paths = calloc(inputs.count, sizeof *rereading->paths);
    bool has_all =
        rereading->paths && (!inputs.filter || (rereading->filter = strdup(inputs.filter)));
    for (; has_all && rereading->count < inputs.count; rereading->count++)
        has_all = (rereading->paths[rereading->count] = strdup(inputs.paths[rereading->count]));
    return has_all ? WEIR_OK : weir_fail_errno(error, "cannot loop the input");
}

weir_status loop_reread(weir_source **source, struct loop_inputs inputs,
                        const weir_loop_options *options, weir_error *error)
{
    *source = NULL;
    struct rereading *rereading = calloc(1, sizeof *rereading);
    if (!rereading)
        return weir_fail_errno(error, "cannot loop the input");
    if (weir_source_open_files(&rereading->latest.reader, inputs.paths, inputs.count, inputs.filter,
                               error)) {
        free(rereading);
        return error->status;
    }
    const weir_source *reader = rereading->latest.reader;
    struct source_ops ops = *reader->ops;
    ops.fill = fill;
    ops.seal = seal;
    ops.interrupt = ops.stop = NULL; /* regular files never wait */
    weir_source *opened = &rereading->loop.source;
    if (loop_start(&rereading->loop, reader, &ops, free_rereading, options, error) ||
        keep_names(rereading, inputs, error)) {
        weir_source_close(opened);
        return error->status;
    }
    pthread_mutex_init(&rereading->lock, NULL);
    rereading->rewinds = inputs.count == 1 && !reader->is_sequential;
    opened->is_sequential = reader->is_sequential;
    if (__builtin_mul_overflow(reader->size, options->passes, &opened->size) ||
        opened->size >= INT64_MAX)
        opened->size = 0;
    *source = opened;
    return WEIR_OK;
}
