#include <zstd.h>
#include <zstd_errors.h>

#include "io/codec_adapter.h"

static void *zstd_open(void)
{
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
    default:
        return CODEC_DAMAGED;
    }
}

static struct codec_step zstd_step(void *member, const struct codec_buffers *buffers)
{
    ZSTD_inBuffer in = {.src = buffers->in, .size = buffers->in_size};
    ZSTD_outBuffer out = {.dst = buffers->out, .size = buffers->out_size};
    size_t result = ZSTD_decompressStream(member, &out, &in);
    return (struct codec_step){
        .outcome = zstd_outcome(result),
        .consumed = in.pos,
        .produced = out.pos,
        .wanted = result,
        .detail = ZSTD_getErrorName(result),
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
