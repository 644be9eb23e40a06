#include <lz4frame.h>

#include "io/codec_adapter.h"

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
