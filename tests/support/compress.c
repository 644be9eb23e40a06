#include "tests/support/compress.h"

#include <stdlib.h>
#include <string.h>

#define ZLIB_CONST
#include <bzlib.h>
#include <lz4frame.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

/* Each returns the compressed size. Low levels are quick, and give small inputs several blocks. */

static size_t compress_gzip(const void *data, size_t size, uint8_t *out, size_t capacity)
{
    z_stream stream = {.next_in = data, .avail_in = (uInt)size, .avail_out = (uInt)capacity};
    stream.next_out = out;
    int gzip_window_bits = MAX_WBITS + 16;
    assert_int_equal(deflateInit2(&stream, 1, Z_DEFLATED, gzip_window_bits, 8, Z_DEFAULT_STRATEGY),
                     Z_OK);
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    deflateEnd(&stream);
    return capacity - stream.avail_out;
}

static size_t compress_zstd(const void *data, size_t size, uint8_t *out, size_t capacity)
{
    ZSTD_CCtx *context = ZSTD_createCCtx();
    assert_non_null(context);
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size_t result = ZSTD_compress2(context, out, capacity, data, size);
    ZSTD_freeCCtx(context);
    assert_false(ZSTD_isError(result));
    return result;
}

static size_t compress_lz4(const void *data, size_t size, uint8_t *out, size_t capacity)
{
    LZ4F_preferences_t preferences = {.frameInfo.contentChecksumFlag = LZ4F_contentChecksumEnabled};
    size_t result = LZ4F_compressFrame(out, capacity, data, size, &preferences);
    assert_false(LZ4F_isError(result));
    return result;
}

static size_t compress_xz(const void *data, size_t size, uint8_t *out, size_t capacity)
{
    size_t used = 0;
    assert_int_equal(
        lzma_easy_buffer_encode(0, LZMA_CHECK_CRC64, NULL, data, size, out, &used, capacity),
        LZMA_OK);
    return used;
}

static size_t compress_bzip2(const void *data, size_t size, uint8_t *out, size_t capacity)
{
    unsigned used = (unsigned)capacity;
    assert_int_equal(
        BZ2_bzBuffToBuffCompress((char *)out, &used, (char *)data, (unsigned)size, 1, 0, 0), BZ_OK);
    return used;
}

static const struct {
    const char *name;
    size_t (*compress)(const void *data, size_t size, uint8_t *out, size_t capacity);
} compressors[] = {
    {"gzip", compress_gzip}, {"zstd", compress_zstd},   {"lz4", compress_lz4},
    {"xz", compress_xz},     {"bzip2", compress_bzip2},
};

struct bytes compress_as(const char *codec, const void *data, size_t size)
{
    size_t capacity = size + size / 8 + 4096; /* above every format's worst case */
    struct bytes packed = {.data = calloc(capacity + 1, 1), .capacity = capacity + 1};
    assert_non_null(packed.data);
    for (size_t i = 0; i < COUNT_OF(compressors); i++)
        if (strcmp(codec, compressors[i].name) == 0)
            packed.size =
                compressors[i].compress(size > 0 ? data : "", size, packed.data, capacity);
    if (packed.size == 0)
        fail_msg("no codec is named %s", codec);
    packed.data[packed.size] = 0;
    return packed;
}
