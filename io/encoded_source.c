/* Cuts an encoded stream into blocks of whole frames. Only a frame's header says where the next one
 * starts, so blocks are filled in turn. Of a seekable file the fill reads just those headers, and
 * leaves the rest to be loaded in parallel. */
#include "io/encoded_source.h"

#include <stdlib.h>
#include <sys/param.h>

#include <weir/codec.h>

#include "io/encoded_header.h"
#include "io/weir_format.h"

enum { HEADER_SIZE = sizeof(struct frame_header) };

struct encoded_source {
    weir_source source;
    struct input *input;
    uint64_t reach;

    uint64_t offset, position, digest; /* after the frames so far */
    struct frame_header next;
    bool has_next; /* it was read, but its frame did not fit the block */
    bool has_ended, has_wrong_digest;
    weir_error failure; /* of the latest fill */
};

struct frame_block {
    struct encoded_block encoded;
    uint8_t *buffer;
};

size_t encoded_block_capacity(size_t batch_size)
{
    return units_in(batch_size) * BYTE_UNIT;
}

static size_t buffer_size(size_t batch_size)
{
    return encoded_block_capacity(batch_size) + MAX_FRAMES_IN_BLOCK * HEADER_SIZE;
}

static struct block *create_block(void *buffer, size_t batch_size)
{
    (void)batch_size;
    struct frame_block *block = malloc(sizeof *block);
    if (!block)
        return NULL;
    block->buffer = buffer;
    return &block->encoded.block;
}

static void destroy_block(struct block *block)
{
    free(block);
}

static weir_status refuse(const struct encoded_source *stream, uint64_t offset, const char *cause,
                          weir_error *error)
{
    return input_fail(stream->input, offset, WEIR_ERROR_DAMAGED, cause, error);
}

static weir_status read_up_to(const struct encoded_source *stream, uint64_t offset, void *bytes,
                              size_t *size, weir_error *error)
{
    struct input_read read;
    weir_error cause;
    if (input_read_fully(stream->input, offset, bytes, *size, &read, &cause) && read.size < *size)
        return input_fail(stream->input, offset + read.size, cause.status, cause.message, error);
    /* A failure after the last byte wanted comes again with the next read. */
    *size = read.size;
    return WEIR_OK;
}

static weir_status read_body(const struct encoded_source *stream, const struct encoded_frame *frame,
                             weir_error *error)
{
    const size_t wanted = frame->list_size + frame->literal_size;
    size_t size = wanted;
    if (read_up_to(stream, frame->offset + HEADER_SIZE, frame->list, &size, error))
        return error->status;
    if (size < wanted)
        return refuse(stream, frame->offset, "the stream is cut inside a frame", error);
    return WEIR_OK;
}

static weir_status read_next_header(struct encoded_source *stream, weir_error *error)
{
    size_t size = HEADER_SIZE;
    if (read_up_to(stream, stream->offset, &stream->next, &size, error))
        return error->status;
    if (size < HEADER_SIZE)
        return refuse(stream, stream->offset,
                      size == 0 ? "the stream is cut: it lacks its end frame"
                                : "the stream is cut inside a frame",
                      error);
    const uint32_t decoded_size = le32toh(stream->next.size);
    const uint64_t body_size =
        (uint64_t)le32toh(stream->next.list_size) + le32toh(stream->next.literal_size);
    if (decoded_size > MAX_FRAME_SIZE || body_size > decoded_size)
        return refuse(stream, stream->offset, "a frame's header has impossible sizes", error);
    stream->has_next = true;
    return WEIR_OK;
}

static weir_status check_frame(const struct encoded_source *stream, const uint8_t *header,
                               uint64_t offset, uint64_t position, weir_error *error)
{
    const struct frame_header *stored = (const struct frame_header *)header;
    if (le64toh(stored->check) == frame_check(header, le32toh(stored->list_size), position))
        return WEIR_OK;
    return refuse(stream, offset, "a frame fails its check: it is damaged or out of place", error);
}

static weir_status take_end(struct encoded_source *stream, weir_error *error)
{
    if (check_frame(stream, (const uint8_t *)&stream->next, stream->offset, stream->position,
                    error))
        return error->status;
    stream->has_wrong_digest = le64toh(stream->next.content_check) != stream->digest;
    if (stream->has_wrong_digest)
        return refuse(stream, stream->offset,
                      "the digest does not match: the frames are not all of one stream", error);
    stream->offset += HEADER_SIZE;
    stream->has_ended = true;

    uint8_t more;
    size_t size = sizeof more;
    if (read_up_to(stream, stream->offset, &more, &size, error))
        return error->status;
    return size > 0 ? refuse(stream, stream->offset, "bytes follow the stream's end", error)
                    : WEIR_OK;
}

/* Puts the header that was read at `place`, where the body is to follow it, and moves on. */
static weir_status pass_frame(struct encoded_source *stream, uint8_t *place,
                              struct encoded_frame *frame, weir_error *error)
{
    *frame = (struct encoded_frame){
        .offset = stream->offset,
        .position = stream->position,
        .content_check = le64toh(stream->next.content_check),
        .size = le32toh(stream->next.size),
        .list_size = le32toh(stream->next.list_size),
        .literal_size = le32toh(stream->next.literal_size),
        .list = mempcpy(place, &stream->next, HEADER_SIZE),
    };
    if (!input_is_seekable(stream->input) && read_body(stream, frame, error))
        return error->status;
    stream->offset += HEADER_SIZE + frame->list_size + frame->literal_size;
    stream->position += frame->size;
    stream->digest = digest_with(stream->digest, frame->content_check);
    stream->has_next = false;
    return WEIR_OK;
}

static weir_status take_frame(struct encoded_source *stream, struct frame_block *block,
                              weir_error *error)
{
    struct encoded_block *encoded = &block->encoded;
    struct encoded_frame *frame = &encoded->frames[encoded->frame_count];
    if (pass_frame(stream, block->buffer + encoded->block.data_end, frame, error))
        return error->status;
    encoded->frame_count++;
    encoded->decoded_size += frame->size;
    encoded->block.data_end += (uint32_t)(stream->offset - frame->offset);
    return WEIR_OK;
}

static weir_status take_frames(struct encoded_source *stream, struct frame_block *block,
                               weir_error *error)
{
    const struct encoded_block *encoded = &block->encoded;
    const size_t capacity = encoded_block_capacity(stream->source.batch_size);
    /* A pipe may pause for long, and a frame that has come should not wait for the next. */
    const uint32_t most = input_may_wait(stream->input) ? 1 : MAX_FRAMES_IN_BLOCK;
    while (encoded->frame_count < most && encoded->decoded_size < capacity) {
        if (!stream->has_next && read_next_header(stream, error))
            return error->status;
        if (stream->next.size == 0)
            return take_end(stream, error);
        if (encoded->decoded_size + le32toh(stream->next.size) > capacity)
            break;
        if (take_frame(stream, block, error))
            return error->status;
    }
    return WEIR_OK;
}

static void fill(weir_source *source, struct block *base, uint64_t sequence)
{
    (void)sequence;
    struct encoded_source *stream = (struct encoded_source *)source;
    struct frame_block *block = (struct frame_block *)base;
    *base = (struct block){.packets.data = block->buffer};
    block->encoded.frame_count = block->encoded.decoded_size = 0;
    stream->failure.status = take_frames(stream, block, &stream->failure);
}

static weir_status seal(weir_source *source, struct block *block, weir_error *error)
{
    const struct encoded_source *stream = (struct encoded_source *)source;
    block->input_bytes = stream->offset - source->bytes_sealed;
    block->is_last = stream->has_ended;
    /* A pipe goes on until the read that was interrupted, which is no cut in the stream. */
    const bool has_failed = stream->failure.status != WEIR_OK;
    const bool stops = input_may_wait(stream->input)
                           ? has_failed && input_was_interrupted(stream->input)
                           : !has_failed;
    if (source->is_stopped && stops && !stream->has_ended) {
        block->is_last = source->was_stopped_early = true;
        return WEIR_OK;
    }
    if (has_failed)
        *error = stream->failure;
    return stream->failure.status;
}

static void interrupt(weir_source *source)
{
    input_interrupt(((struct encoded_source *)source)->input);
}

static void close_source(weir_source *source)
{
    input_close(((struct encoded_source *)source)->input);
    free(source);
}

weir_status weir_source_open_encoded(weir_source **source, const char *path, uint64_t memory,
                                     weir_error *error)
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
    *source = NULL;
    struct encoded_source *stream = calloc(1, sizeof *stream);
    if (!stream)
        return weir_fail_errno(error, "cannot open %s", path);
    if (input_open(&stream->input, path, error) ||
        encoded_header_read(stream->input, memory, &stream->reach, error)) {
        close_source(&stream->source);
        return error->status;
    }
    stream->offset = sizeof(struct stream_header);
    stream->source.ops = &ops;
    stream->source.gives = BLOCKS_OF_FRAMES;
    stream->source.is_sequential = true;
    stream->source.size = input_size(stream->input);
    *source = &stream->source;
    return WEIR_OK;
}

uint64_t encoded_source_reach(const weir_source *source)
{
    return ((const struct encoded_source *)source)->reach;
}

weir_status encoded_frame_load(const weir_source *source, const struct encoded_frame *frame,
                               weir_error *error)
{
    const struct encoded_source *stream = (const struct encoded_source *)source;
    if (input_is_seekable(stream->input) && read_body(stream, frame, error))
        return error->status;
    return check_frame(stream, frame->list - HEADER_SIZE, frame->offset, frame->position, error);
}

weir_status encoded_frame_refuse(const weir_source *source, const struct encoded_frame *frame,
                                 const char *cause, weir_error *error)
{
    return refuse((const struct encoded_source *)source, frame->offset, cause, error);
}

/* Stops at the end frame, with its header read, or at a frame whose header or list is damaged. */
static weir_status walk_again(struct encoded_source *stream, uint8_t *place, weir_error *error)
{
    stream->offset = sizeof(struct stream_header);
    stream->position = stream->digest = 0;
    while (read_next_header(stream, error) == WEIR_OK) {
        if (stream->next.size == 0)
            return WEIR_OK;
        struct encoded_frame frame;
        if (pass_frame(stream, place, &frame, error))
            break;
        frame.literal_size = 0; /* which spares reading them */
        if (encoded_frame_load(&stream->source, &frame, error))
            break;
    }
    return error->status;
}

bool encoded_source_is_mixed(weir_source *source, bool has_bad_frame, weir_error *error)
{
    struct encoded_source *stream = (struct encoded_source *)source;
    if (!has_bad_frame)
        return stream->has_wrong_digest;
    /* That frame may have copied from a stranger, which only the digest can show. */
    uint8_t *place = input_is_seekable(stream->input) ? malloc(HEADER_SIZE + MAX_FRAME_SIZE) : NULL;
    weir_error found;
    stream->has_wrong_digest = false;
    if (place && walk_again(stream, place, &found) == WEIR_OK)
        take_end(stream, &found);
    free(place);
    if (stream->has_wrong_digest)
        *error = found;
    return stream->has_wrong_digest;
}
