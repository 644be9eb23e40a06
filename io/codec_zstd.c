#include <zstd.h>
#include <zstd_errors.h>

#include "io/codec_adapter.h"
#include "io/encoder_adapter.h"

static void *zstd_open(unsigned threads)
{
    (void)threads;
    ZSTD_DCtx *context = ZSTD_createDCtx();
    if (context)
        ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, CODEC_WINDOW_LOG_MAX);
    return context;
}

static enum codec_outcome zstd_outcome(size_t result)
{
    switch (ZSTD_getErrorCode(result)) {
    case ZSTD_error_no_error:
        return result == 0 ? CODEC_MEMBER_ENDED : CODEC_CONTINUE;
    case ZSTD_error_frameParameter_windowTooLarge:
        return CODEC_WINDOW_TOO_LARGE;
    case ZSTD_error_memory_allocation:
        return CODEC_OUT_OF_MEMORY;
    case ZSTD_error_dictionary_wrong:
        return CODEC_UNSUPPORTED;
    default:
        return CODEC_DAMAGED;
    }
}

static struct codec_step zstd_step(void *member, const struct codec_buffers *buffers)
{
    ZSTD_inBuffer in = {.src = buffers->in, .size = buffers->in_size};
    ZSTD_outBuffer out = {.dst = buffers->out, .size = buffers->out_size};
    size_t result = ZSTD_decompressStream(member, &out, &in);
    const enum codec_outcome outcome = zstd_outcome(result);
    return (struct codec_step){
        .outcome = outcome,
        .consumed = in.pos,
        .produced = out.pos,
        .wanted = result,
        .detail = outcome == CODEC_UNSUPPORTED ? "a dictionary" : ZSTD_getErrorName(result),
    };
}

static void zstd_close(void *member)
{
    ZSTD_freeDCtx(member);
}

const struct codec codec_zstd = {
    .name = "zstd",
    .hinted_header_size = 3,
    .open = zstd_open,
    .step = zstd_step,
    .close = zstd_close,
};

static void *zstd_open_encoder(unsigned threads)
{
    ZSTD_CCtx *context = ZSTD_createCCtx();
    if (!context)
        return NULL;
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    /* A library built without threads refuses this, and works on the caller's. */
    ZSTD_CCtx_setParameter(context, ZSTD_c_nbWorkers, (int)threads);

    /* Given all of its input in the first call, libzstd would choose settings by the size. */
    if (!ZSTD_isError(ZSTD_compressStream(context, &(ZSTD_outBuffer){0}, &(ZSTD_inBuffer){0})))
        return context;
    ZSTD_freeCCtx(context);
    return NULL;
}

static void zstd_close_encoder(void *stream)
{
    ZSTD_freeCCtx(stream);
}

static enum encoder_outcome zstd_encode(void *stream, struct codec_buffers *buffers,
                                        enum encoder_goal goal)
{
    static const ZSTD_EndDirective directives[] = {
        [ENCODER_TAKE] = ZSTD_e_continue,
        [ENCODER_FLUSH] = ZSTD_e_flush,
        [ENCODER_END] = ZSTD_e_end,
    };
    ZSTD_inBuffer in = {.src = buffers->in, .size = buffers->in_size};
    ZSTD_outBuffer out = {.dst = buffers->out, .size = buffers->out_size};
    size_t held_back = ZSTD_compressStream2(stream, &out, &in, directives[goal]);
    if (ZSTD_isError(held_back))
        return ENCODER_OUT_OF_MEMORY;
    codec_advance(buffers, in.pos, out.pos);
    bool done = buffers->in_size == 0 && (goal == ENCODER_TAKE || held_back == 0);
    return done ? ENCODER_DONE : ENCODER_AGAIN;
}

const struct encoding encoding_zstd = {
    .suffix = ".zst",
    .open = zstd_open_encoder,
    .close = zstd_close_encoder,
    .step = zstd_encode,
};
