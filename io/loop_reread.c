/* Loops captures by reading them again, in their reader's own blocks. A plain file is filled in
 * parallel, across the ends of passes too. Anything else is opened anew for each pass. */
#include <stdlib.h>

#include "io/file_source.h"
#include "io/loop.h"

struct rereading {
    struct loop loop;
    weir_source *reader;
    uint64_t pass;
    uint64_t blocks_sealed, packets_sealed; /* in this pass */

    char **paths;
    size_t count;
    char *filter;
};

/* Of a plain file. The last is the one that meets its end, and may be empty. */
static uint64_t blocks_in_pass(const struct rereading *rereading)
{
    return rereading->reader->size / rereading->loop.source.batch_size + 1;
}

static void fill(weir_source *source, struct block *block, uint64_t sequence)
{
    const struct rereading *rereading = (struct rereading *)source;
    rereading->reader->ops->fill(rereading->reader, block,
                                 source->is_sequential ? rereading->blocks_sealed
                                                       : sequence % blocks_in_pass(rereading));
}

static weir_status fail_as_changed(weir_error *error)
{
    return weir_fail(error, WEIR_ERROR_DAMAGED, "the input changed while it was being looped");
}

static weir_status reopen(struct rereading *rereading, weir_error *error)
{
    weir_source_close(rereading->reader);
    if (weir_source_open_files(&rereading->reader, (const char *const *)rereading->paths,
                               rereading->count, rereading->filter, error))
        return error->status;
    return memcmp(rereading->reader->capture_header, rereading->loop.header, CAPTURE_HEADER_SIZE) ==
                   0
               ? WEIR_OK
               : fail_as_changed(error);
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
    rereading->blocks_sealed = rereading->packets_sealed = 0;
    if (loop->source.is_sequential)
        return reopen(rereading, error);
    file_source_rewind(rereading->reader);
    return WEIR_OK;
}

static void shift_times(struct block *block, uint64_t shift)
{
    int64_t *time = (int64_t *)block->packets.time; /* the block's own column */
    for (uint32_t i = 0, count = block->packets.count; i < count; i++)
        time[i] = shifted_time(time[i], shift);
}

static weir_status seal(weir_source *source, struct block *block, weir_error *error)
{
    struct rereading *rereading = (struct rereading *)source;
    const weir_status status = rereading->reader->ops->seal(rereading->reader, block, error);
    rereading->blocks_sealed++;
    rereading->packets_sealed += block->packets.count;
    if (rereading->pass > 0) {
        shift_times(block, rereading->pass * rereading->loop.period);
        block->notes_left_out = 0;
    } else if (loop_survey(&rereading->loop, block, error)) {
        return error->status;
    }
    if (status != WEIR_OK)
        return status;
    if (!source->is_sequential &&
        block->is_last != (rereading->blocks_sealed == blocks_in_pass(rereading)))
        return fail_as_changed(error);
    return block->is_last ? end_pass(rereading, block, error) : WEIR_OK;
}

static void free_rereading(struct loop *loop)
{
    struct rereading *rereading = (struct rereading *)loop;
    weir_source_close(rereading->reader);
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
    if (weir_source_open_files(&rereading->reader, inputs.paths, inputs.count, inputs.filter,
                               error)) {
        free(rereading);
        return error->status;
    }
    const weir_source *reader = rereading->reader;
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
    opened->is_sequential = reader->is_sequential || inputs.count > 1;
    if (__builtin_mul_overflow(reader->size, options->passes, &opened->size) ||
        opened->size >= INT64_MAX)
        opened->size = 0;
    *source = opened;
    return WEIR_OK;
}
