#include <stdlib.h>

#define ZLIB_CONST
#include <zlib.h>

#include "io/codec_adapter.h"

/* Added to the window bits, this asks for gzip's header and checksum in place of zlib's. */
enum { GZIP_WRAPPER = 16 };

static void *gzip_open(void)
{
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
