/* The libraries are called directly, not through libarchive: its version 3.6.2 accepts a gzip file
 * with a flipped byte, and drops up to 64 KiB of good bytes before a cut. */
#include "io/codec.h"

#include <endian.h>
#include <string.h>
#include <sys/param.h>

#include "io/codec_adapter.h"

/* zlib and libbz2 count bytes in an unsigned int. */
#define STEP_SIZE_MAX ((size_t)1 << 30)

static const struct signature {
    uint32_t magic, mask; /* of the first four bytes, the first of them highest */
    const struct codec *codec;
} signatures[] = {
    {0x1f8b0800, 0xffffff00, &codec_gzip},  {0x28b52ffd, 0xffffffff, &codec_zstd},
    {0x502a4d18, 0xf0ffffff, &codec_zstd}, /* a skippable frame, which lz4 defines alike */
    {0x04224d18, 0xffffffff, &codec_lz4},   {0xfd377a58, 0xffffffff, &codec_xz},
    {0x425a6830, 0xfffffff0, &codec_bzip2},
};

static const struct codec *find_codec(const uint8_t *bytes)
{
    uint32_t magic = 0;
    memcpy(&magic, bytes, CODEC_MAGIC_SIZE);
    for (size_t i = 0; i < sizeof signatures / sizeof signatures[0]; i++)
        if ((be32toh(magic) & signatures[i].mask) == signatures[i].magic)
            return signatures[i].codec;
    return NULL;
}

bool codec_recognizes(const uint8_t *bytes, size_t size)
{
    return size >= CODEC_MAGIC_SIZE && find_codec(bytes);
}

static weir_status fail_out_of_memory(const struct codec *codec, weir_error *error)
{
    return weir_fail(error, WEIR_ERROR_SYSTEM, "out of memory for the %s decoder", codec->name);
}

static weir_status fail_stray_bytes(weir_error *error)
{
    return weir_fail(error, WEIR_ERROR_DAMAGED, "stray bytes follow the compressed data");
}

/* libzstd and liblz4 report no output from a call that fails, even if it decoded good blocks first.
 * So their calls stop short of the next block's header, which then goes in a byte at a time. */
static size_t feed_limit(const struct codec *codec, size_t wanted)
{
    if (codec->hinted_header_size == 0)
        return STEP_SIZE_MAX;
    if (wanted <= codec->hinted_header_size)
        return 1;
    return MIN(wanted - codec->hinted_header_size, STEP_SIZE_MAX);
}

static void skip_padding(struct decoder *decoder, struct codec_buffers *buffers)
{
    size_t zeros = 0;
    while (zeros < buffers->in_size && buffers->in[zeros] == 0)
        zeros++;
    decoder->padding += zeros;
    codec_advance(buffers, zeros, 0);
}

/* Where the format has no padding, zeros before a member may be a member that was wiped out. */
static bool member_may_follow(const struct decoder *decoder)
{
    if (decoder->padding == 0)
        return true;
    size_t unit = decoder->codec ? decoder->codec->padding_unit : 0;
    return unit > 0 && decoder->padding % unit == 0;
}

static weir_status begin_member(struct decoder *decoder, const uint8_t *magic, weir_error *error)
{
    const struct codec *codec = find_codec(magic);
    if (!codec || !member_may_follow(decoder))
        return fail_stray_bytes(error);
    *decoder = (struct decoder){decoder->threads, codec, codec->open(decoder->threads),
                                .feed_limit = feed_limit(codec, 0)};
    return decoder->member ? WEIR_OK : fail_out_of_memory(codec, error);
}

static struct codec_step take_step(struct decoder *decoder, struct codec_buffers *buffers)
{
    struct codec_buffers bounded = *buffers;
    bounded.in_size = MIN(bounded.in_size, decoder->feed_limit);
    bounded.out_size = MIN(bounded.out_size, STEP_SIZE_MAX);

    struct codec_step step = decoder->codec->step(decoder->member, &bounded);
    codec_advance(buffers, step.consumed, step.produced);
    decoder->feed_limit = feed_limit(decoder->codec, step.wanted);
    return step;
}

static weir_status check_step(const struct codec *codec, const struct codec_step *step,
                              weir_error *error)
{
    switch (step->outcome) {
    case CODEC_CONTINUE:
    case CODEC_MEMBER_ENDED:
        return WEIR_OK;
    case CODEC_OUT_OF_MEMORY:
        return fail_out_of_memory(codec, error);
    case CODEC_WINDOW_TOO_LARGE:
        return weir_fail(error, WEIR_ERROR_FORMAT,
                         "the %s data needs a window of more than %d MiB; decompress it first",
                         codec->name, 1 << (CODEC_WINDOW_LOG_MAX - 20));
    case CODEC_UNSUPPORTED:
        return weir_fail(error, WEIR_ERROR_FORMAT, "the %s data needs %s", codec->name,
                         step->detail);
    case CODEC_DAMAGED:
        break;
    }
    return weir_fail(error, WEIR_ERROR_DAMAGED, "the %s data is damaged (%s)", codec->name,
                     step->detail);
}

weir_status decoder_run(struct decoder *decoder, struct codec_buffers *buffers, weir_error *error)
{
    /* A step without input would wait for one thread, while the others lack work. */
    const bool feeds_threads = decoder->threads > 1 && !buffers->is_last;
    while (buffers->out_size > 0) {
        if (!decoder->member) {
            skip_padding(decoder, buffers);
            if (buffers->in_size < CODEC_MAGIC_SIZE)
                return WEIR_OK;
            weir_status status = begin_member(decoder, buffers->in, error);
            if (status != WEIR_OK)
                return status;
        }
        struct codec_step step = take_step(decoder, buffers);
        weir_status status = check_step(decoder->codec, &step, error);
        if (status != WEIR_OK)
            return status;
        if (step.outcome == CODEC_MEMBER_ENDED)
            decoder_release(decoder);
        else if (buffers->in_size == 0 && (step.produced == 0 || feeds_threads))
            return WEIR_OK;
    }
    return WEIR_OK;
}

weir_status decoder_check_end(const struct decoder *decoder, size_t left_over, weir_error *error)
{
    if (decoder->member)
        return weir_fail(error, WEIR_ERROR_DAMAGED, "the %s data is cut short",
                         decoder->codec->name);
    return left_over > 0 ? fail_stray_bytes(error) : WEIR_OK;
}

void decoder_release(struct decoder *decoder)
{
    if (decoder->member)
        decoder->codec->close(decoder->member);
    decoder->member = NULL;
}
