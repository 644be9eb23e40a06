/* Cuts a file, a pipe or the caller's memory into blocks of plain bytes. Every block but the last
 * is full, so what is made of them does not depend on how a pipe pauses. */
#include "io/byte_source.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <weir/codec.h>

#include "io/capture.h"
#include "io/input.h"
#include "io/memory.h"

enum { MAGIC_SIZE = 4 };

struct byte_source {
    weir_source source;
    struct input *input; /* NULL for memory */
    uint8_t head[MAGIC_SIZE];
    uint32_t head_size; /* of the bytes that were read on opening */
};

struct byte_block {
    struct block block;
    uint8_t *buffer;
    uint32_t capacity;
    weir_error read_error;
};

static size_t buffer_size(size_t batch_size)
{
    return PAGE + batch_size + BLOCK_PADDING;
}

static struct block *create_block(void *buffer, size_t batch_size)
{
    struct byte_block *block = malloc(sizeof *block);
    if (!block)
        return NULL;
    *block =
        (struct byte_block){.buffer = (uint8_t *)buffer + PAGE, .capacity = (uint32_t)batch_size};
    return &block->block;
}

static void destroy_block(struct block *block)
{
    free(block);
}

static void fill_from_input(weir_source *source, struct block *base, uint64_t sequence)
{
    const struct byte_source *bytes = (struct byte_source *)source;
    struct byte_block *block = (struct byte_block *)base;
    *base = (struct block){.packets.data = block->buffer};
    if (sequence == 0) {
        memcpy(block->buffer, bytes->head, bytes->head_size);
        base->data_end = bytes->head_size;
    }
    struct input_read read;
    block->read_error.status = input_read_fully(
        bytes->input, sequence * block->capacity + base->data_end, block->buffer + base->data_end,
        block->capacity - base->data_end, &read, &block->read_error);
    base->data_end += (uint32_t)read.size;
    base->is_last = read.ended || block->read_error.status != WEIR_OK;
}

static void fill_from_memory(weir_source *source, struct block *base, uint64_t sequence)
{
    struct byte_block *block = (struct byte_block *)base;
    const size_t total = source->memory_size;
    const uint64_t begin = MIN(sequence * block->capacity, total);
    const uint32_t size = (uint32_t)MIN(block->capacity, total - begin);
    *base = (struct block){
        .packets.data = block->buffer,
        .data_end = size,
        .is_last = begin + size == total,
    };
    if (size == 0)
        return;
    /* The first and last bytes have no padding around them. */
    const uint8_t *bytes = (const uint8_t *)source->memory + begin;
    if (begin == 0 || begin + size + BLOCK_PADDING > total)
        memcpy(block->buffer, bytes, size);
    else
        base->packets.data = bytes;
}

static bool may_wait(const struct byte_source *bytes)
{
    return bytes->input && input_may_wait(bytes->input);
}

static weir_status seal(weir_source *source, struct block *base, weir_error *error)
{
    const struct byte_source *bytes = (struct byte_source *)source;
    const weir_error *cause = &((struct byte_block *)base)->read_error;
    base->input_bytes = block_size(base);
    if (cause->status != WEIR_OK)
        return input_fail(bytes->input, source->bytes_sealed + base->input_bytes, cause->status,
                          cause->message, error);
    /* A pipe goes on until the read that was interrupted, since all that it has given is wanted. */
    if (may_wait(bytes) ? base->is_last && input_was_interrupted(bytes->input)
                        : !base->is_last && source->is_stopped)
        base->is_last = source->was_stopped_early = true;
    return WEIR_OK;
}

static void interrupt(weir_source *source)
{
    const struct byte_source *bytes = (struct byte_source *)source;
    if (bytes->input)
        input_interrupt(bytes->input);
}

static void close_source(weir_source *source)
{
    input_close(((struct byte_source *)source)->input);
    free(source);
}

static void fill(weir_source *source, struct block *block, uint64_t sequence)
{
    (((struct byte_source *)source)->input ? fill_from_input : fill_from_memory)(source, block,
                                                                                 sequence);
}

/* Gives NULL and sets errno on failure. */
static weir_source *create_source(void)
{
    static const struct source_ops ops = {
        .buffer_size = buffer_size,
        .create_block = create_block,
        .destroy_block = destroy_block,
        .fill = fill,
        .seal = seal,
        .interrupt = interrupt,
        .stop = interrupt,
        .close = close_source,
    };
    struct byte_source *bytes = malloc(sizeof *bytes);
    if (!bytes)
        return NULL;
    *bytes = (struct byte_source){.source = {.ops = &ops, .gives = BLOCKS_OF_BYTES}};
    return &bytes->source;
}

static weir_status open_capture(struct byte_source *bytes, const char *path, weir_error *error)
{
    if (input_open(&bytes->input, path, error))
        return error->status;
    struct input_read read;
    weir_error cause;
    if (input_read_fully(bytes->input, 0, bytes->head, MAGIC_SIZE, &read, &cause))
        return weir_fail(error, cause.status, "%s: %s", input_name(bytes->input), cause.message);
    bytes->head_size = (uint32_t)read.size;
    if (pcap_format_of(bytes->head) || pcapng_format_of(bytes->head))
        return WEIR_OK;
    return weir_fail(error, WEIR_ERROR_FORMAT, "%s: not a pcap or pcapng capture%s",
                     input_name(bytes->input), read.size == 0 ? ": it is empty" : "");
}

weir_status weir_source_open_bytes(weir_source **source, const char *path,
                                   weir_byte_content content, weir_error *error)
{
    *source = create_source();
    if (!*source)
        return weir_fail_errno(error, "cannot open %s", path);
    struct byte_source *bytes = (struct byte_source *)*source;
    if (content == WEIR_BYTES_RAW ? input_open_raw(&bytes->input, path, error)
                                  : open_capture(bytes, path, error)) {
        close_source(*source);
        *source = NULL;
        return error->status;
    }
    bytes->source.size = input_size(bytes->input);
    bytes->source.is_sequential = !input_is_seekable(bytes->input);
    return WEIR_OK;
}

weir_status weir_source_open_memory(weir_source **source, const void *bytes, size_t size,
                                    weir_error *error)
{
    *source = create_source();
    if (!*source)
        return weir_fail_errno(error, "cannot open a source in memory");
    (*source)->memory = size > 0 ? (void *)bytes : NULL;
    (*source)->size = (*source)->memory_size = size;
    return WEIR_OK;
}

const uint8_t *byte_source_memory(const weir_source *source)
{
    return source->ops->fill == fill && source->size > 0 ? source->memory : NULL;
}

bool byte_source_is_whole(const weir_source *source)
{
    /* A signal is how a pipe usually ends. */
    return !source->was_stopped_early || may_wait((const struct byte_source *)source);
}
