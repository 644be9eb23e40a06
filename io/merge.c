/* Fills blocks from several captures, on many threads.
 *
 * The inputs are read and listed in chunks (merge_reading.c), a plan says which of their records
 * each block gets (merge_order.c), and the block's own thread copies them (merge_plan.c). Only the
 * plans are serial. They have no thread of their own, and nor has the reading: a thread whose block
 * has no plan yet does whichever is possible. */
#include "io/merge.h"

#include <stdlib.h>

/* A block is closed by the record that fills it. One that needs more than this moves the block to
 * memory of its own. */
enum { SPARE_ROOM = 72 * 1024 };

struct merged_block {
    struct block block;
    uint8_t *buffer;
    struct byte_buffer out;
    struct columns columns;

    struct merge_plan plan;
    uint64_t sequence;
    TAILQ_ENTRY(merged_block) link;
    bool is_planned;
};

static size_t buffer_size(size_t batch_size)
{
    return BLOCK_PADDING + batch_size + SPARE_ROOM;
}

static struct block *create_block(void *buffer, size_t batch_size)
{
    size_t max_packets = batch_size / CAPTURE_MIN_PACKET_RECORD + 1;
    struct merged_block *block = malloc(sizeof *block + max_packets * COLUMNS_BYTES_PER_PACKET);
    if (!block)
        return NULL;
    *block = (struct merged_block){
        .buffer = buffer,
        .columns = columns_in(block + 1, max_packets),
        .plan.batch_size = batch_size,
    };
    STAILQ_INIT(&block->plan.spent);
    return &block->block;
}

static void release(struct block *base)
{
    struct merged_block *block = (struct merged_block *)base;
    byte_buffer_free(&block->out);
    byte_buffer_free(&block->plan.made);
}

static void destroy_block(struct block *base)
{
    struct merge_plan *plan = &((struct merged_block *)base)->plan;
    release(base);
    byte_buffer_free(&plan->strands);
    chunk_destroy_all(&plan->spent);
    chunk_destroy(plan->whole);
    free(base);
}

static void line_up(struct merge *merge, struct merged_block *block, uint64_t sequence)
{
    struct merge_plan *plan = &block->plan;
    /* It was kept until now, so that this thread is likely to read into memory that it has used. */
    if (plan->whole)
        merge_reading_recycle(&merge->reading, plan->whole);
    *plan = (struct merge_plan){.batch_size = plan->batch_size, .strands = plan->strands};
    plan->strands.size = 0;
    STAILQ_INIT(&plan->spent);
    block->sequence = sequence;
    block->is_planned = false;

    struct merged_block *before = TAILQ_LAST(&merge->unplanned, merged_blocks);
    while (before && before->sequence > sequence)
        before = TAILQ_PREV(before, merged_blocks, link);
    if (before)
        TAILQ_INSERT_AFTER(&merge->unplanned, before, block, link);
    else
        TAILQ_INSERT_HEAD(&merge->unplanned, block, link);
}

static bool can_plan(const struct merge *merge)
{
    const struct merged_block *next = TAILQ_FIRST(&merge->unplanned);
    return !merge->is_planning && next && next->sequence == merge->to_plan &&
           (!merge->needed || merge_file_can_take(merge->needed));
}

/* Plans for the other threads too, since waking each in turn would take longer. Those that come
 * meanwhile are left, so that this thread's own block is not put off for ever. */
static void make_plans(struct merge *merge)
{
    const uint64_t last = TAILQ_LAST(&merge->unplanned, merged_blocks)->sequence;
    while (merge->to_plan <= last && can_plan(merge)) {
        struct merged_block *block = TAILQ_FIRST(&merge->unplanned);
        merge->is_planning = true;
        merge->needed = NULL;
        pthread_mutex_unlock(&merge->reading.lock);
        struct merge_file *needed = merge_order_plan(&merge->order, &block->plan);
        pthread_mutex_lock(&merge->reading.lock);
        merge->is_planning = false;
        merge->needed = needed;
        if (needed)
            continue;
        TAILQ_REMOVE(&merge->unplanned, block, link);
        block->is_planned = true;
        merge->to_plan++;
    }
}

static void get_plan(struct merge *merge, struct merged_block *block, uint64_t sequence)
{
    struct merge_reading *reading = &merge->reading;
    pthread_mutex_lock(&reading->lock);
    line_up(merge, block, sequence);
    while (!block->is_planned) {
        if (can_plan(merge)) {
            const uint64_t first = merge->to_plan;
            make_plans(merge);
            if (merge->to_plan > first)
                pthread_cond_broadcast(&reading->has_changed);
        } else if (!merge_reading_work(reading, merge->needed)) {
            pthread_cond_wait(&reading->has_changed, &reading->lock);
        }
    }
    /* What this thread has read may be what the others are waiting for. */
    const bool leaves_work = !merge->is_planning && !TAILQ_EMPTY(&merge->unplanned);
    pthread_mutex_unlock(&reading->lock);
    if (leaves_work)
        pthread_cond_signal(&reading->has_changed);
}

static void copy_records(struct merged_block *block)
{
    struct byte_buffer *out = &block->out;
    *out = (struct byte_buffer){.data = block->buffer,
                                .size = BLOCK_PADDING,
                                .capacity = buffer_size(block->plan.batch_size)};
    const uint32_t count = merge_plan_carry_out(&block->plan, out, &block->columns);
    const uint32_t end = (uint32_t)out->size;
    byte_buffer_extend(out, BLOCK_PADDING);
    block->block = (struct block){
        .packets = columns_view(&block->columns, out->data, 0, count),
        .data_begin = BLOCK_PADDING,
        .data_end = end,
    };
}

static void fill(weir_source *source, struct block *base, uint64_t sequence)
{
    struct merged_block *block = (struct merged_block *)base;
    const struct merge_plan *plan = &block->plan;
    release(base);
    get_plan((struct merge *)source, block, sequence);
    if (plan->whole) {
        *base = *plan->whole->block;
        base->is_cold = true;
    } else {
        copy_records(block);
    }
    base->input_bytes = plan->input_bytes;
    base->notes_left_out = plan->notes_left_out;
    base->is_last = plan->is_last;
}

/* By now all the plans up to this one have been carried out. */
static void recycle_spent(struct merge_reading *reading, struct chunk_list *spent)
{
    if (STAILQ_EMPTY(spent))
        return;
    pthread_mutex_lock(&reading->lock);
    merge_reading_recycle_all(reading, spent);
    pthread_mutex_unlock(&reading->lock);
}

static weir_status seal(weir_source *source, struct block *base, weir_error *error)
{
    struct merge *merge = (struct merge *)source;
    struct merged_block *block = (struct merged_block *)base;
    recycle_spent(&merge->reading, &block->plan.spent);
    if (byte_buffer_check(&block->out, error)) {
        *base = (struct block){.is_last = true};
        return error->status;
    }
    if (!base->is_last || merge->order.failure.status == WEIR_OK)
        return WEIR_OK;
    *error = merge->order.failure;
    return error->status;
}

static void interrupt(weir_source *source)
{
    const struct merge_order *order = &((struct merge *)source)->order;
    for (size_t i = 0; i < order->input_count; i++) {
        const struct merge_file *file = &order->inputs[i].file;
        if (file->is_stream)
            file->reader->ops->interrupt(file->reader);
    }
}

const struct source_ops merge_ops = {
    .buffer_size = buffer_size,
    .create_block = create_block,
    .destroy_block = destroy_block,
    .fill = fill,
    .seal = seal,
    .release = release,
    .interrupt = interrupt,
    .stop = interrupt,
    .close = merge_close,
};
