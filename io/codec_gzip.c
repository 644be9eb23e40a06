#include <endian.h>
#include <stdlib.h>

#define ZLIB_CONST
#include <zlib.h>

#include "io/codec_adapter.h"
#include "io/encoder_adapter.h"

/* Added to the window bits, this asks for gzip's header and checksum in place of zlib's. */
enum { GZIP_WRAPPER = 16 };

static void *gzip_open(unsigned threads)
{
    (void)threads;
    z_stream *stream = calloc(1, sizeof *stream);
    if (stream && inflateInit2(stream, MAX_WBITS + GZIP_WRAPPER) == Z_OK)
        return stream;
    free(stream);
    return NULL;
}

static enum codec_outcome gzip_outcome(int result)
{
    switch (result) {
    case Z_OK:
    case Z_BUF_ERROR: /* only says that there was nothing to do */
        return CODEC_CONTINUE;
    case Z_STREAM_END:
        return CODEC_MEMBER_ENDED;
    case Z_MEM_ERROR:
        return CODEC_OUT_OF_MEMORY;
    default:
        return CODEC_DAMAGED;
    }
}

static struct codec_step gzip_step(void *member, const struct codec_buffers *buffers)
{
    z_stream *stream = member;
    stream->next_in = buffers->in;
    stream->avail_in = (uInt)buffers->in_size;
    stream->next_out = buffers->out;
    stream->avail_out = (uInt)buffers->out_size;
    int result = inflate(stream, Z_NO_FLUSH);
    return (struct codec_step){
        .outcome = gzip_outcome(result),
        .consumed = buffers->in_size - stream->avail_in,
        .produced = buffers->out_size - stream->avail_out,
        .detail = stream->msg ? stream->msg : zError(result),
    };
}

static void gzip_close(void *member)
{
    inflateEnd(member);
    free(member);
}

const struct codec codec_gzip = {
    .name = "gzip",
    .open = gzip_open,
    .step = gzip_step,
    .close = gzip_close,
};

/* The output is one member (RFC 1952), since some readers stop silently after the first. */
struct gzip_member {
    bool has_begun;
    uint32_t crc, size; /* of the plain bytes; the size wraps */
};

static void *gzip_open_encoder(unsigned threads)
{
    (void)threads;
    return calloc(1, sizeof(struct gzip_member));
}

/* A sync flush ends on a whole byte and marks no block as the last, so slices can be joined. */
static size_t deflate_slice(const uint8_t *in, size_t size, uint8_t *out)
{
    enum { NO_WRAPPER = -MAX_WBITS, MEMORY_LEVEL = 8 };
    z_stream stream = {.next_in = in, .avail_in = (uInt)size, .avail_out = SLICE_ROOM};
    stream.next_out = out;
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, NO_WRAPPER, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return 0;
    int result = deflate(&stream, Z_SYNC_FLUSH);
    deflateEnd(&stream);
    return result == Z_OK ? SLICE_ROOM - stream.avail_out : 0;
}

static enum encoder_outcome gzip_encode(void *stream, struct codec_buffers *buffers,
                                        enum encoder_goal goal)
{
    /* No name and no time; the fastest level; Unix. */
    static const uint8_t header[] = {0x1f, 0x8b, Z_DEFLATED, 0, 0, 0, 0, 0, 4, 3};
    static const uint8_t empty_last_block[] = {0x03, 0x00};

    struct gzip_member *member = stream;
    if (!member->has_begun)
        codec_put(buffers, header, sizeof header);
    member->has_begun = true;
    member->crc = (uint32_t)crc32_z(member->crc, buffers->in, buffers->in_size);
    member->size += (uint32_t)buffers->in_size;

    enum encoder_outcome outcome = encode_slices(deflate_slice, buffers);
    if (goal == ENCODER_END) {
        const uint32_t trailer[] = {htole32(member->crc), htole32(member->size)};
        codec_put(buffers, empty_last_block, sizeof empty_last_block);
        codec_put(buffers, trailer, sizeof trailer);
    }
    return outcome;
}

const struct encoding encoding_gzip = {
    .suffix = ".gz",
    .open = gzip_open_encoder,
    .close = free,
    .step = gzip_encode,
};
