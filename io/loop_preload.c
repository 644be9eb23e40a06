/* Loops captures from memory. Blocks are views of the records and of their columns: a fill makes
 * only the offsets and the times.
 *
 * A short capture is stored several times over, so that its blocks are not short. All that is
 * stored is a cycle. A block is a fixed range of a cycle, and holds the packets that end in it. */
#include <stdlib.h>
#include <sys/param.h>

#include "io/loop.h"
#include "io/memory.h"

enum {
    MIN_CYCLE = 4 << 20,
    LOADING_BATCH = 256 << 10,
    MAX_STRETCH = 1 << 30, /* without a packet, so that any block's offsets fit in 32 bits */
};

enum column {
    END,
    TIME,
    OFFSET,
    LENGTH,
    WIRE_LENGTH,
    INTERFACE,
    LINK_TYPE,
    KEEP,
    DIRECTION,
    COLUMNS
};
static const size_t widths[COLUMNS] = {8, 8, 4, 4, 4, 2, 2, 1, 1};

struct preload {
    struct loop loop;
    /* The records start a page into the source's memory. END gives where each packet's record ends
     * among them, and OFFSET the low bits of where its frame begins. */
    struct byte_buffer columns[COLUMNS];
    uint64_t size, count;
    uint64_t pass_size, passes_in_cycle;
    uint32_t notes_left_out;
};

struct preloaded_block {
    struct block block;
    uint32_t *offset;
    int64_t time[];
};

static uint8_t *records_of(const struct preload *preload)
{
    return (uint8_t *)preload->loop.source.memory + PAGE;
}

static void *cell(const struct preload *preload, enum column column, uint64_t packet)
{
    return preload->columns[column].data + packet * widths[column];
}

static uint64_t end_before(const struct preload *preload, uint64_t packet)
{
    return packet == 0 ? 0 : *(const uint64_t *)cell(preload, END, packet - 1);
}

static uint64_t count_ending_by(const struct preload *preload, uint64_t position)
{
    uint64_t low = 0;
    for (uint64_t high = preload->count; low < high;) {
        const uint64_t middle = low + (high - low) / 2;
        if (end_before(preload, middle + 1) <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static weir_packets view(const struct preload *preload, uint64_t first, uint64_t end)
{
    const struct columns columns = {
        cell(preload, TIME, first),      cell(preload, OFFSET, first),
        cell(preload, LENGTH, first),    cell(preload, WIRE_LENGTH, first),
        cell(preload, INTERFACE, first), cell(preload, LINK_TYPE, first),
        cell(preload, KEEP, first),      cell(preload, DIRECTION, first)};
    return columns_view(&columns, records_of(preload), 0, (uint32_t)(end - first));
}

/* pcap's file header counts as input, but is no record. */
static uint32_t header_size(const struct preload *preload)
{
    return capture_is_pcap(&preload->loop.capture) ? CAPTURE_HEADER_SIZE : 0;
}

static size_t buffer_size(size_t batch_size)
{
    (void)batch_size;
    return PAGE; /* unused, but the pool cannot be empty */
}

static struct block *create_block(void *buffer, size_t batch_size)
{
    (void)buffer;
    const size_t most = batch_size / CAPTURE_MIN_PACKET_RECORD + 1;
    struct preloaded_block *block = malloc(sizeof *block + most * (widths[TIME] + widths[OFFSET]));
    if (!block)
        return NULL;
    block->offset = (uint32_t *)(block->time + most);
    return &block->block;
}

static void destroy_block(struct block *block)
{
    free(block);
}

static void move_columns(struct preloaded_block *block, uint32_t origin, uint64_t shift)
{
    weir_packets *packets = &block->block.packets;
    const weir_packets stored = *packets;
    uint32_t *restrict offset = block->offset;
    for (uint32_t i = 0; i < stored.count; i++) {
        offset[i] = stored.offset[i] - origin;
        block->time[i] = shifted_time(stored.time[i], shift);
    }
    packets->offset = offset;
    packets->time = block->time;
}

static void fill(weir_source *source, struct block *base, uint64_t sequence)
{
    const struct preload *preload = (struct preload *)source;
    const struct loop *loop = &preload->loop;
    struct preloaded_block *block = (struct preloaded_block *)base;
    const uint64_t blocks = MAX(howmany(preload->size, source->batch_size), 1);
    const uint64_t step = howmany(preload->size, blocks);
    const uint64_t pass = sequence / blocks * preload->passes_in_cycle;
    const uint64_t passes_left = loop->passes - MIN(pass, loop->passes);
    const uint64_t size = MIN(passes_left, preload->passes_in_cycle) * preload->pass_size;
    const uint64_t from = MIN(sequence % blocks * step, size);
    const uint64_t to = MIN(from + step, size);

    const uint64_t first = count_ending_by(preload, from);
    const uint64_t end = count_ending_by(preload, to);
    const uint64_t data_begin = from == size && size > 0 ? size : end_before(preload, first);
    const uint64_t data_end = to == size ? size : end_before(preload, end);
    const uint64_t origin = data_begin / PAGE * PAGE;
    *base = (struct block){
        .packets = view(preload, first, end),
        .data_begin = (uint32_t)(data_begin - origin),
        .data_end = (uint32_t)(data_end - origin),
        .input_bytes = data_end - data_begin + (sequence == 0 ? header_size(preload) : 0),
        .notes_left_out = sequence == 0 ? preload->notes_left_out : 0,
        .is_last = to == size && passes_left <= preload->passes_in_cycle,
        .is_cold = true,
    };
    base->packets.data += origin;
    move_columns(block, (uint32_t)origin, pass * loop->period);
}

static weir_status seal(weir_source *source, struct block *block, weir_error *error)
{
    return block->is_last ? loop_end((struct loop *)source, error) : WEIR_OK;
}

static void free_preload(struct loop *loop)
{
    memory_unmap(loop->source.memory, loop->source.memory_size);
    for (enum column column = 0; column < COLUMNS; column++)
        byte_buffer_free(&((struct preload *)loop)->columns[column]);
}

/* The steps of loading return false, with errno, if memory runs out. */

static size_t mapping_size(uint64_t records_size)
{
    return whole_pages(PAGE + records_size + BLOCK_PADDING);
}

static bool resize_records(struct preload *preload, uint64_t records_size)
{
    weir_source *source = &preload->loop.source;
    const size_t size = mapping_size(records_size);
    void *memory = source->memory ? memory_remap(source->memory, source->memory_size, size)
                                  : memory_map_huge(size);
    if (!memory)
        return false;
    madvise(memory, size, MADV_HUGEPAGE);
    source->memory = memory;
    source->memory_size = size;
    return true;
}

static bool reserve(struct preload *preload, uint64_t more_bytes, uint64_t more_packets)
{
    for (enum column column = 0; column < COLUMNS; column++) {
        struct byte_buffer *cells = &preload->columns[column];
        cells->size = preload->count * widths[column];
        if (!byte_buffer_extend(cells, more_packets * widths[column]))
            return false;
    }
    const uint64_t size = preload->size + more_bytes;
    return mapping_size(size) <= preload->loop.source.memory_size ||
           resize_records(preload, size + preload->size / 2);
}

/* Into room that has been reserved. */
static void append(struct preload *preload, const struct block *block, uint64_t shift)
{
    const weir_packets *from = &block->packets;
    const uint32_t size = block->data_end - block->data_begin;
    if (size == 0)
        return;
    memcpy(records_of(preload) + preload->size, from->data + block->data_begin, size);
    const void *const unchanged[COLUMNS] = {
        [LENGTH] = from->length, from->wire_length, from->interface,
        from->link_type,         from->keep,        from->direction};
    for (enum column column = LENGTH; column < COLUMNS; column++)
        memcpy(cell(preload, column, preload->count), unchanged[column],
               from->count * widths[column]);

    const uint64_t moved = preload->size - block->data_begin;
    uint64_t *end = cell(preload, END, preload->count);
    int64_t *time = cell(preload, TIME, preload->count);
    uint32_t *offset = cell(preload, OFFSET, preload->count);
    for (uint32_t i = 0; i < from->count; i++) {
        end[i] = moved + capture_record_end(&preload->loop.capture, from, i);
        time[i] = shifted_time(from->time[i], shift);
        offset[i] = (uint32_t)moved + from->offset[i];
    }
    preload->size += size;
    preload->count += from->count;
}

static bool fill_cycle(struct preload *preload)
{
    const struct loop *loop = &preload->loop;
    const uint64_t size = preload->pass_size = preload->size;
    const uint64_t passes = preload->passes_in_cycle =
        MIN(loop->passes, howmany(MIN_CYCLE, MAX(size, 1)));
    if (!resize_records(preload, passes * size) ||
        !reserve(preload, 0, (passes - 1) * loop->packets))
        return false;
    const struct block first = {view(preload, 0, loop->packets), .data_end = (uint32_t)size};
    for (uint64_t pass = 1; pass < passes; pass++)
        append(preload, &first, pass * loop->period);
    return true;
}

static uint64_t footprint(const struct preload *preload)
{
    return preload->size + preload->count * (widths[END] + COLUMNS_BYTES_PER_PACKET);
}

/* Reads to the end, or until the budget is passed. A failure to read waits for its turn. */
static bool read_all(struct preload *preload, weir_source *reader, struct block *block,
                     uint64_t budget)
{
    struct loop *loop = &preload->loop;
    for (uint64_t sequence = 0; footprint(preload) <= budget; sequence++) {
        weir_error error;
        reader->ops->fill(reader, block, sequence);
        if (source_seal(reader, block, &error))
            loop->ending = error;
        if (!reserve(preload, block->data_end - block->data_begin, block->packets.count) ||
            loop_survey(loop, block, &error))
            return false;
        append(preload, block, 0);
        preload->notes_left_out += block->notes_left_out;
        reader->ops->release(block);
        if (preload->size - end_before(preload, preload->count) > MAX_STRETCH)
            weir_fail(&loop->ending, WEIR_ERROR_FORMAT,
                      "cannot preload 1 GiB that holds no packet");
        if (block->is_last || loop->ending.status != WEIR_OK)
            break;
    }
    return true;
}

static weir_status load(struct preload *preload, weir_source *reader, uint64_t budget,
                        weir_error *error)
{
    const size_t size = reader->ops->buffer_size(LOADING_BATCH);
    uint8_t *buffer = memory_map(size);
    struct block *block = buffer ? reader->ops->create_block(buffer, LOADING_BATCH) : NULL;
    const bool is_read = block && resize_records(preload, MIN(reader->size, budget)) &&
                         read_all(preload, reader, block, budget);
    const weir_status status =
        is_read ? WEIR_OK : weir_fail_errno(error, "cannot preload the input");
    if (block)
        reader->ops->destroy_block(block);
    memory_unmap(buffer, size);
    return status;
}

static weir_status complete(struct preload *preload, weir_error *error)
{
    struct loop *loop = &preload->loop;
    loop_plan(loop);
    if (!fill_cycle(preload))
        return weir_fail_errno(error, "cannot preload the input");
    loop->source.mean_record = preload->size / MAX(preload->count, 1);
    uint64_t size;
    if (loop->options.passes > 0 &&
        !__builtin_mul_overflow(loop->passes, preload->pass_size, &size) && size < INT64_MAX)
        loop->source.size = size + header_size(preload);
    return WEIR_OK;
}

weir_status loop_preload(weir_source **source, struct loop_inputs inputs,
                         const weir_loop_options *options, uint64_t budget, weir_error *error)
{
    static const struct source_ops ops = {
        .buffer_size = buffer_size,
        .create_block = create_block,
        .destroy_block = destroy_block,
        .fill = fill,
        .seal = seal,
    };
    *source = NULL;
    weir_source *reader;
    if (weir_source_open_files(&reader, inputs.paths, inputs.count, inputs.filter, error))
        return error->status;
    struct preload *preload = calloc(1, sizeof *preload);
    if (!preload) {
        weir_source_close(reader);
        return weir_fail_errno(error, "cannot preload the input");
    }
    weir_status status = loop_start(&preload->loop, reader, &ops, free_preload, options, error);
    if (status == WEIR_OK)
        status = load(preload, reader, budget, error);
    weir_source_close(reader);
    if (status == WEIR_OK && footprint(preload) <= budget &&
        (status = complete(preload, error)) == WEIR_OK)
        *source = &preload->loop.source;
    else
        weir_source_close(&preload->loop.source);
    return status;
}
