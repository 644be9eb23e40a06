#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <lz4.h>
#include <lz4frame.h>
#include <xxhash.h>

#include "io/codec_adapter.h"
#include "io/encoder_adapter.h"

static void *lz4_open(unsigned threads)
{
    (void)threads;
    LZ4F_dctx *context = NULL;
    return LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION)) ? NULL : context;
}

static struct codec_step lz4_step(void *member, const struct codec_buffers *buffers)
{
    size_t consumed = buffers->in_size;
    size_t produced = buffers->out_size;
    size_t result = LZ4F_decompress(member, buffers->out, &produced, buffers->in, &consumed, NULL);

    /* The stable interface tells errors apart only by name. */
    if (LZ4F_isError(result) && strcmp(LZ4F_getErrorName(result), "ERROR_allocation_failed") == 0)
        return (struct codec_step){.outcome = CODEC_OUT_OF_MEMORY};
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

/* The output is one frame of independent blocks, as lz4_Frame_format.md has it. LZ4F would write
 * the same on one thread. */
enum { BLOCK_SIZE = 64 << 10 };
#define IS_STORED (UINT32_C(1) << 31)

struct lz4_frame {
    XXH32_state_t *checksum;
    bool has_begun;
};

static void lz4_close_encoder(void *stream)
{
    XXH32_freeState(((struct lz4_frame *)stream)->checksum);
    free(stream);
}

static void *lz4_open_encoder(unsigned threads)
{
    (void)threads;
    struct lz4_frame *frame = calloc(1, sizeof *frame);
    if (frame && (frame->checksum = XXH32_createState())) {
        XXH32_reset(frame->checksum, 0);
        return frame;
    }
    free(frame);
    return NULL;
}

static size_t lz4_slice(const uint8_t *in, size_t size, uint8_t *out)
{
    uint8_t *at = out;
    for (size_t done = 0; done < size; done += BLOCK_SIZE) {
        const int plain = (int)MIN(size - done, BLOCK_SIZE);
        uint8_t *body = at + LZ4F_BLOCK_HEADER_SIZE;
        const int packed =
            LZ4_compress_default((const char *)in + done, (char *)body, plain, plain - 1);
        if (packed == 0)
            memcpy(body, in + done, (size_t)plain);
        const uint32_t header = htole32(packed ? (uint32_t)packed : (uint32_t)plain | IS_STORED);
        memcpy(at, &header, sizeof header);
        at = body + (packed ? packed : plain);
    }
    return (size_t)(at - out);
}

static enum encoder_outcome lz4_encode(void *stream, struct codec_buffers *buffers,
                                       enum encoder_goal goal)
{
    /* Independent blocks and a checksum of the content; 64 KiB blocks; the check of those two. */
    static const uint8_t header[] = {0x04, 0x22, 0x4d, 0x18, 0x64, 0x40, 0xa7};

    struct lz4_frame *frame = stream;
    if (!frame->has_begun)
        codec_put(buffers, header, sizeof header);
    frame->has_begun = true;
    XXH32_update(frame->checksum, buffers->in, buffers->in_size);

    const enum encoder_outcome outcome =
        buffers->in_size > 0 ? encode_slices(lz4_slice, buffers) : ENCODER_DONE;
    if (goal == ENCODER_END) {
        const uint32_t trailer[] = {0, htole32(XXH32_digest(frame->checksum))};
        codec_put(buffers, trailer, sizeof trailer);
    }
    return outcome;
}

const struct encoding encoding_lz4 = {
    .suffix = ".lz4",
    .open = lz4_open_encoder,
    .close = lz4_close_encoder,
    .step = lz4_encode,
};
