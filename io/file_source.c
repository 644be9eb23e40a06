/* Reads a capture file in parallel, exactly.
 *
 * A block is a fixed range of the file's bytes, and holds the packets whose records end in it. The
 * thread that fills a block guesses where its first record starts, and lists packets from there.
 * The seal puts the cut record from the block before in front of the bytes, and walks on from that
 * known boundary. If it lands on the guess, the list is right; if not, it makes the list again. */
#include "io/file_source.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "io/capture.h"
#include "io/input.h"
#include "io/memory.h"

enum {
    /* Room for the cut record. A longer one moves the block to memory of its own. */
    HEADROOM = 256 * 1024 + PAGE,
    /* Read at a time, so that the walk finds the records still in the cache. */
    SLICE = 256 * 1024,
    MIN_GUESS_TRIES = 2048,
};

struct file_source {
    weir_source source;
    struct input *input;
    struct filter *own_filter; /* NULL if there is none, or it is borrowed */
    uint8_t header[CAPTURE_HEADER_SIZE];
    uint32_t header_size; /* of those bytes that come before the first record */

    /* Fills read the capture while the seal may change it. Each change makes a new version. */
    pthread_rwlock_t capture_lock;
    struct capture capture;
    uint64_t capture_version;

    uint8_t *carry; /* the start of the record that the last sealed block cut */
    uint32_t carry_size, carry_needed;
    uint64_t carry_offset; /* in the file */
    uint64_t bytes_sealed;
};

struct file_block {
    struct block block;
    uint8_t *buffer;
    uint32_t capacity;
    struct columns columns;

    uint32_t begin, end; /* of the bytes that were read, in the buffer */
    bool has_ended;
    weir_error read_error;

    bool has_guess;
    uint32_t guess;
    uint64_t guess_version;
    struct walk guessed; /* lists from entry 1, which leaves entry 0 for the cut record */

    uint8_t *own_memory;
    size_t own_size;
};

static size_t buffer_size(size_t batch_size)
{
    return HEADROOM + batch_size + BLOCK_PADDING;
}

static struct block *create_block(void *buffer, size_t batch_size)
{
    size_t max_packets = batch_size / CAPTURE_MIN_PACKET_RECORD + 2;
    struct file_block *block = malloc(sizeof *block + max_packets * COLUMNS_BYTES_PER_PACKET);
    if (!block)
        return NULL;
    *block = (struct file_block){
        .buffer = buffer,
        .capacity = (uint32_t)batch_size,
        .columns = columns_in(block + 1, max_packets),
    };
    return &block->block;
}

static void release(struct block *base)
{
    struct file_block *block = (struct file_block *)base;
    memory_unmap(block->own_memory, block->own_size);
    block->own_memory = NULL;
}

static void destroy_block(struct block *block)
{
    release(block);
    free(block);
}

/* Lists the packets in the bytes that have just been read. */
static void extend_guess(struct file_source *file, struct file_block *block, bool is_first_slice)
{
    pthread_rwlock_rdlock(&file->capture_lock);
    if (is_first_slice) {
        /* Where records are longer than this, they are too few to hold up the seal. */
        uint32_t tries = MIN_GUESS_TRIES + block->capacity / 128;
        block->guess =
            capture_guess(&file->capture, block->buffer, block->begin, tries, block->end);
        block->has_guess = block->guess < block->end;
        block->guess_version = file->capture_version;
        block->guessed = (struct walk){
            .data = block->buffer, .at = block->guess, .columns = block->columns, .count = 1};
    }
    /* Whatever stops this walk early will stop the seal's too, if the guess is right. */
    weir_error ignored;
    block->guessed.end = block->end;
    if (block->has_guess)
        file->capture.format->walk(&file->capture, &block->guessed, &ignored);
    pthread_rwlock_unlock(&file->capture_lock);
}

static void read_more(struct file_source *file, struct file_block *block, uint64_t sequence,
                      uint32_t end)
{
    struct input_read read = {0};
    block->read_error.status =
        input_read(file->input, sequence * block->capacity + block->end - HEADROOM,
                   block->buffer + block->end, end - block->end, &read, &block->read_error);
    block->end += (uint32_t)read.size;
    block->has_ended = read.ended || block->read_error.status != WEIR_OK;
}

static void fill(weir_source *source, struct block *base, uint64_t sequence)
{
    struct file_source *file = (struct file_source *)source;
    struct file_block *block = (struct file_block *)base;

    /* The header was read at the start. Its place stays empty, which keeps reads page-aligned. */
    block->begin = block->end = HEADROOM + (sequence == 0 ? CAPTURE_HEADER_SIZE : 0);
    block->has_guess = false;
    const uint32_t limit = HEADROOM + block->capacity;
    if (source->is_sequential) {
        /* One read, since a pipe may pause for long. The seal comes at once, and needs no guess. */
        read_more(file, block, sequence, limit);
        return;
    }
    uint32_t slice_end = HEADROOM;
    do {
        slice_end += SLICE;
        read_more(file, block, sequence, slice_end < limit ? slice_end : limit);
        extend_guess(file, block, slice_end == HEADROOM + SLICE);
    } while (!block->has_ended && slice_end < limit);
}

/* Walks to the last whole record, taking in sections and interfaces on the way. */
static weir_status walk_exactly(struct file_source *file, struct walk *walk, weir_error *error)
{
    const struct capture_format *format = file->capture.format;
    enum walk_stop stop;
    while ((stop = format->walk(&file->capture, walk, error)) == WALK_AT_DEFINITION) {
        pthread_rwlock_wrlock(&file->capture_lock);
        weir_status status = format->define(&file->capture, walk, error);
        file->capture_version++;
        pthread_rwlock_unlock(&file->capture_lock);
        if (status != WEIR_OK)
            return status;
    }
    return stop == WALK_AT_END ? WEIR_OK : error->status;
}

/* Sets the walk over the carried bytes followed by the block's. */
static weir_status join_carry(const struct file_source *file, struct file_block *block,
                              struct walk *walk, weir_error *error)
{
    uint8_t *data = block->buffer;
    uint32_t begin = block->begin;
    uint32_t size = block->end - block->begin;
    if (file->carry_size + BLOCK_PADDING > begin) {
        begin = BLOCK_PADDING + file->carry_size;
        block->own_size = (size_t)begin + size + BLOCK_PADDING;
        data = block->own_memory = memory_map(block->own_size);
        if (!data)
            return weir_fail_errno(error, "cannot hold a long record");
        memcpy(data + begin, block->buffer + block->begin, size);
        block->has_guess = false;
    }
    walk->data = data;
    walk->at = begin - file->carry_size;
    walk->end = begin + size;
    memcpy(data + walk->at, file->carry, file->carry_size);
    return WEIR_OK;
}

/* Lists the packets, from the guess if it proves right. Sets the entry at which the list starts. */
static weir_status list_packets(struct file_source *file, const struct file_block *block,
                                struct walk *walk, uint32_t *first, weir_error *error)
{
    if (block->has_guess) {
        walk->end = block->guess;
        if (walk_exactly(file, walk, error))
            return error->status;
        if (walk->at == block->guess && walk->count <= 1 &&
            block->guess_version == file->capture_version) {
            *first = 1 - walk->count;
            *walk = block->guessed;
        }
        walk->end = block->end;
    }
    return walk_exactly(file, walk, error);
}

static weir_status take_records(struct file_source *file, struct file_block *block,
                                weir_error *error)
{
    uint32_t size = block->end - block->begin;
    if (file->carry_size + size < file->carry_needed) {
        memcpy(file->carry + file->carry_size, block->buffer + block->begin, size);
        file->carry_size += size;
        return WEIR_OK;
    }

    struct walk walk = {.columns = block->columns};
    if (join_carry(file, block, &walk, error))
        return error->status;
    const uint32_t begin = walk.at;
    uint32_t first = 0;
    weir_status status = list_packets(file, block, &walk, &first, error);

    block->block.packets = columns_view(&block->columns, walk.data, first, walk.count);
    block->block.data_begin = begin;
    block->block.data_end = walk.at;
    file->carry_offset += walk.at - begin;
    if (status != WEIR_OK)
        return status;
    file->carry_size = walk.end - walk.at;
    file->carry_needed = walk.needed;
    memcpy(file->carry, walk.data + walk.at, file->carry_size);
    return WEIR_OK;
}

/* Puts the file's name and the offset of the record at fault before a message. */
static weir_status add_place(const struct file_source *file, weir_error *error)
{
    const weir_error cause = *error;
    if (cause.status == WEIR_ERROR_ARGUMENT)
        return weir_fail(error, cause.status, "%s: %s", input_name(file->input), cause.message);
    return input_fail(file->input, file->carry_offset, cause.status, cause.message, error);
}

/* A pipe goes on until the read that was interrupted, since all that it has given is wanted. */
static bool ends_by_a_stop(const struct file_source *file, const struct file_block *block)
{
    if (input_may_wait(file->input))
        return block->has_ended && input_was_interrupted(file->input);
    return file->source.is_stopped && !block->has_ended && file->carry_offset != file->source.size;
}

static weir_status seal(weir_source *source, struct block *base, weir_error *error)
{
    struct file_source *file = (struct file_source *)source;
    struct file_block *block = (struct file_block *)base;
    *base = (struct block){.is_last = block->has_ended};
    weir_status status = take_records(file, block, error);
    base->input_bytes = file->carry_offset - file->bytes_sealed;
    file->bytes_sealed = file->carry_offset;
    if (status != WEIR_OK)
        return add_place(file, error);
    if (block->read_error.status != WEIR_OK) {
        *error = block->read_error;
        return add_place(file, error);
    }
    if (ends_by_a_stop(file, block)) {
        base->is_last = source->was_stopped_early = true;
        return WEIR_OK;
    }
    if (block->has_ended && file->carry_size > 0) {
        weir_fail(error, WEIR_ERROR_DAMAGED,
                  "the capture is cut short: its last record has %" PRIu32
                  " bytes and needs at least %" PRIu32,
                  file->carry_size, file->carry_needed);
        return add_place(file, error);
    }
    return WEIR_OK;
}

static void interrupt(weir_source *source)
{
    input_interrupt(file_source_input(source));
}

static void close_source(weir_source *source)
{
    struct file_source *file = (struct file_source *)source;
    pthread_rwlock_destroy(&file->capture_lock);
    memory_unmap(file->carry, CAPTURE_MAX_RECORD);
    free(file->capture.interfaces);
    filter_destroy(file->own_filter);
    input_close(file->input);
    free(file);
}

void file_source_rewind(weir_source *source)
{
    struct file_source *file = (struct file_source *)source;
    file->bytes_sealed = file->carry_needed = 0;
    file->carry_offset = file->header_size;
    file->carry_size = CAPTURE_HEADER_SIZE - file->header_size;
    memcpy(file->carry, file->header + file->header_size, file->carry_size);
}

static weir_status read_header(struct file_source *file, weir_error *error)
{
    uint8_t *header = file->header;
    struct input_read read;
    if (input_read_fully(file->input, 0, header, CAPTURE_HEADER_SIZE, &read, error))
        return add_place(file, error);
    const size_t size = read.size;

    const struct capture_format *format = pcap_format_of(header);
    if (!format)
        format = pcapng_format_of(header);
    if (!format)
        return weir_fail(error, WEIR_ERROR_FORMAT, "%s: not a pcap or pcapng capture%s",
                         input_name(file->input), size == 0 ? ": it is empty" : "");
    if (size < CAPTURE_HEADER_SIZE) {
        weir_fail(error, WEIR_ERROR_DAMAGED, "the capture is cut short inside its header");
        return add_place(file, error);
    }

    file->capture.format = format;
    if (format->start(&file->capture, header, &file->header_size, error))
        return add_place(file, error);
    file->source.capture_header = header;
    file_source_rewind(&file->source);
    return WEIR_OK;
}

static weir_status open_file(struct file_source *file, const char *path, bool is_alone,
                             weir_error *error)
{
    file->carry = memory_map(CAPTURE_MAX_RECORD);
    if (!file->carry)
        return weir_fail_errno(error, "cannot open %s", path);
    if (input_open(&file->input, path, error))
        return error->status;
    if (is_alone)
        input_allow_threads(file->input);
    file->source.size = input_size(file->input);
    return read_header(file, error);
}

static weir_status open_source(weir_source **source, const char *path, struct filter *filter,
                               bool is_alone, weir_error *error)
{
    static const struct source_ops ops = {
        .buffer_size = buffer_size,
        .create_block = create_block,
        .destroy_block = destroy_block,
        .fill = fill,
        .seal = seal,
        .release = release,
        .interrupt = interrupt,
        .stop = interrupt,
        .close = close_source,
    };
    *source = NULL;
    struct file_source *file = malloc(sizeof *file);
    if (!file)
        return weir_fail_errno(error, "cannot open %s", path);
    *file = (struct file_source){
        .source = {.ops = &ops, .is_sequential = true},
        .capture_lock = PTHREAD_RWLOCK_INITIALIZER,
        .capture.filter = filter,
    };

    weir_status status = open_file(file, path, is_alone, error);
    if (status == WEIR_OK)
        *source = &file->source;
    else
        close_source(&file->source);
    return status;
}

weir_status file_source_open_in_turn(weir_source **source, const char *path, struct filter *filter,
                                     weir_error *error)
{
    return open_source(source, path, filter, false, error);
}

weir_status weir_source_open_file(weir_source **source, const char *path, const char *filter,
                                  weir_error *error)
{
    *source = NULL;
    struct filter *compiled = NULL;
    weir_status status = filter ? filter_create(&compiled, filter, error) : WEIR_OK;
    if (status == WEIR_OK)
        status = open_source(source, path, compiled, true, error);
    struct file_source *file = (struct file_source *)*source;
    if (!file) {
        filter_destroy(compiled);
        return status;
    }
    file->own_filter = compiled;
    file->source.is_sequential = !input_is_seekable(file->input);
    return WEIR_OK;
}

struct input *file_source_input(weir_source *source)
{
    return ((struct file_source *)source)->input;
}
