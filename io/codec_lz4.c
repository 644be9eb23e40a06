#include <stdlib.h>

#include <lz4frame.h>

#include "io/codec_adapter.h"
#include "io/encoder_adapter.h"

static void *lz4_open(void)
{
    LZ4F_dctx *context = NULL;
    return LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION)) ? NULL : context;
}

static struct codec_step lz4_step(void *member, const struct codec_buffers *buffers)
{
    size_t consumed = buffers->in_size;
    size_t produced = buffers->out_size;
    size_t result = LZ4F_decompress(member, buffers->out, &produced, buffers->in, &consumed, NULL);

    /* The stable interface names errors but does not tell them apart. */
    if (LZ4F_isError(result))
        return (struct codec_step){.outcome = CODEC_DAMAGED, .detail = LZ4F_getErrorName(result)};
    return (struct codec_step){
        .outcome = result == 0 ? CODEC_MEMBER_ENDED : CODEC_CONTINUE,
        .consumed = consumed,
        .produced = produced,
        .wanted = result,
    };
}

static void lz4_close(void *member)
{
    LZ4F_freeDecompressionContext(member);
}

const struct codec codec_lz4 = {
    .name = "lz4",
    .hinted_header_size = LZ4F_BLOCK_HEADER_SIZE,
    .open = lz4_open,
    .step = lz4_step,
    .close = lz4_close,
};

struct lz4_frame {
    LZ4F_cctx *context;
    bool has_begun;
};

static void *lz4_open_encoder(unsigned threads)
{
    (void)threads;
    struct lz4_frame *frame = calloc(1, sizeof *frame);
    if (frame && !LZ4F_isError(LZ4F_createCompressionContext(&frame->context, LZ4F_VERSION)))
        return frame;
    free(frame);
    return NULL;
}

static void lz4_close_encoder(void *stream)
{
    struct lz4_frame *frame = stream;
    LZ4F_freeCompressionContext(frame->context);
    free(frame);
}

/* Takes the result of a call that wrote to `buffers`. */
static bool lz4_wrote(struct codec_buffers *buffers, size_t result)
{
    if (LZ4F_isError(result))
        return false;
    codec_advance(buffers, 0, result);
    return true;
}

static enum encoder_outcome lz4_encode(void *stream, struct codec_buffers *buffers,
                                       enum encoder_goal goal)
{
    /* The input is whole blocks unless it is to be flushed, so the library need keep none. */
    static const LZ4F_preferences_t preferences = {
        .frameInfo = {.blockSizeID = LZ4F_max64KB,
                      .blockMode = LZ4F_blockIndependent,
                      .contentChecksumFlag = LZ4F_contentChecksumEnabled},
        .autoFlush = 1,
    };
    struct lz4_frame *frame = stream;
    LZ4F_cctx *context = frame->context;
    if (!frame->has_begun &&
        !lz4_wrote(buffers,
                   LZ4F_compressBegin(context, buffers->out, buffers->out_size, &preferences)))
        return ENCODER_OUT_OF_MEMORY;
    frame->has_begun = true;

    if (!lz4_wrote(buffers, LZ4F_compressUpdate(context, buffers->out, buffers->out_size,
                                                buffers->in, buffers->in_size, NULL)))
        return ENCODER_OUT_OF_MEMORY;
    codec_advance(buffers, buffers->in_size, 0);

    if (goal == ENCODER_END &&
        !lz4_wrote(buffers, LZ4F_compressEnd(context, buffers->out, buffers->out_size, NULL)))
        return ENCODER_OUT_OF_MEMORY;
    return ENCODER_DONE;
}

const struct encoding encoding_lz4 = {
    .suffix = ".lz4",
    .open = lz4_open_encoder,
    .close = lz4_close_encoder,
    .step = lz4_encode,
};
