#include <stdlib.h>

#include <lzma.h>

#include "io/codec_adapter.h"
#include "io/encoder_adapter.h"

/* liblzma's limit covers its tables as well as the window. */
#define MEMORY_LIMIT ((UINT64_C(1) << CODEC_WINDOW_LOG_MAX) + (UINT64_C(1) << 20))

/* Threads help where the blocks state their sizes, as those of `xz -T` do. */
static lzma_ret start_decoder(lzma_stream *stream, unsigned threads)
{
    const lzma_mt options = {.flags = LZMA_TELL_UNSUPPORTED_CHECK,
                             .threads = threads,
                             .memlimit_threading = MEMORY_LIMIT,
                             .memlimit_stop = MEMORY_LIMIT};
    return threads > 1 ? lzma_stream_decoder_mt(stream, &options)
                       : lzma_stream_decoder(stream, options.memlimit_stop, options.flags);
}

static void *xz_open(unsigned threads)
{
    lzma_stream *stream = calloc(1, sizeof *stream);
    if (stream && start_decoder(stream, threads) == LZMA_OK)
        return stream;
    free(stream);
    return NULL;
}

static enum codec_outcome xz_outcome(lzma_ret result)
{
    switch (result) {
    case LZMA_OK:
    case LZMA_BUF_ERROR: /* only says that there was nothing to do */
        return CODEC_CONTINUE;
    case LZMA_STREAM_END:
        return CODEC_MEMBER_ENDED;
    case LZMA_OPTIONS_ERROR:
    case LZMA_UNSUPPORTED_CHECK:
        return CODEC_UNSUPPORTED;
    case LZMA_MEMLIMIT_ERROR:
        return CODEC_WINDOW_TOO_LARGE;
    case LZMA_MEM_ERROR:
        return CODEC_OUT_OF_MEMORY;
    default:
        return CODEC_DAMAGED;
    }
}

static struct codec_step xz_step(void *member, const struct codec_buffers *buffers)
{
    lzma_stream *stream = member;
    const bool is_finishing = buffers->is_last && buffers->in_size == 0;
    stream->next_in = buffers->in;
    stream->avail_in = buffers->in_size;
    stream->next_out = buffers->out;
    stream->avail_out = buffers->out_size;
    enum codec_outcome outcome =
        xz_outcome(lzma_code(stream, is_finishing ? LZMA_FINISH : LZMA_RUN));
    return (struct codec_step){
        .outcome = outcome,
        .consumed = buffers->in_size - stream->avail_in,
        .produced = buffers->out_size - stream->avail_out,
        .detail = outcome == CODEC_UNSUPPORTED ? "a filter or checksum that liblzma lacks"
                                               : "bad block or checksum",
    };
}

static void xz_close(void *member)
{
    lzma_end(member);
    free(member);
}

const struct codec codec_xz = {
    .name = "xz",
    .padding_unit = 4,
    .open = xz_open,
    .step = xz_step,
    .close = xz_close,
};

/* Each slice is a stream of its own, as the format allows. Preset 0 looks back no further. */
static size_t xz_slice(const uint8_t *in, size_t size, uint8_t *out)
{
    size_t used = 0;
    lzma_ret result =
        lzma_easy_buffer_encode(0, LZMA_CHECK_CRC64, NULL, in, size, out, &used, SLICE_ROOM);
    return result == LZMA_OK ? used : 0;
}

static enum encoder_outcome xz_encode(void *stream, struct codec_buffers *buffers,
                                      enum encoder_goal goal)
{
    (void)stream, (void)goal;
    return encode_slices(xz_slice, buffers);
}

const struct encoding encoding_xz = {.suffix = ".xz", .step = xz_encode};
