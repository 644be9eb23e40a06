#include <stdlib.h>

#include <bzlib.h>

#include "io/codec_adapter.h"
#include "io/encoder_adapter.h"

static void *bzip2_open(unsigned threads)
{
    (void)threads;
    bz_stream *stream = calloc(1, sizeof *stream);
    if (stream && BZ2_bzDecompressInit(stream, /*verbosity=*/0, /*small=*/0) == BZ_OK)
        return stream;
    free(stream);
    return NULL;
}

static enum codec_outcome bzip2_outcome(int result)
{
    switch (result) {
    case BZ_OK:
        return CODEC_CONTINUE;
    case BZ_STREAM_END:
        return CODEC_MEMBER_ENDED;
    case BZ_MEM_ERROR:
        return CODEC_OUT_OF_MEMORY;
    default:
        return CODEC_DAMAGED;
    }
}

static struct codec_step bzip2_step(void *member, const struct codec_buffers *buffers)
{
    bz_stream *stream = member;
    stream->next_in = (char *)buffers->in; /* libbz2 only reads it */
    stream->avail_in = (unsigned)buffers->in_size;
    stream->next_out = (char *)buffers->out;
    stream->avail_out = (unsigned)buffers->out_size;
    int result = BZ2_bzDecompress(stream);
    return (struct codec_step){
        .outcome = bzip2_outcome(result),
        .consumed = buffers->in_size - stream->avail_in,
        .produced = buffers->out_size - stream->avail_out,
        .detail = "bad block or checksum",
    };
}

static void bzip2_close(void *member)
{
    BZ2_bzDecompressEnd(member);
    free(member);
}

const struct codec codec_bzip2 = {
    .name = "bzip2",
    .open = bzip2_open,
    .step = bzip2_step,
    .close = bzip2_close,
};

/* Each slice is a stream of its own, which is also the only way to end a block on a whole byte. */
static size_t bzip2_slice(const uint8_t *in, size_t size, uint8_t *out)
{
    enum { LEVEL = SLICE_SIZE / 100000 + 1 };
    unsigned used = SLICE_ROOM;
    int result = BZ2_bzBuffToBuffCompress((char *)out, &used, (char *)in, (unsigned)size, LEVEL,
                                          /*verbosity=*/0, /*workFactor=*/0);
    return result == BZ_OK ? used : 0;
}

static enum encoder_outcome bzip2_encode(void *stream, struct codec_buffers *buffers,
                                         enum encoder_goal goal)
{
    (void)stream, (void)goal;
    return encode_slices(bzip2_slice, buffers);
}

const struct encoding encoding_bzip2 = {.suffix = ".bz2", .step = bzip2_encode};
