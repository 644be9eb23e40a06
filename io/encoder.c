/* Bytes are gathered into a slice for each thread, so that a file's content depends neither on the
 * sizes of the writes nor on the number of cores. */
#include "io/encoder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#include "io/cores.h"
#include "io/encoder_adapter.h"

struct encoder {
    const struct encoding *encoding;
    void *stream;
    uint8_t *plain, *packed;
    size_t plain_size, plain_capacity, packed_capacity;
    bool has_finished;
};

static const struct encoding *find_encoding(const char *name)
{
    static const struct encoding *const encodings[] = {
        &encoding_gzip, &encoding_zstd, &encoding_lz4, &encoding_xz, &encoding_bzip2, NULL};
    const char *suffix = strrchr(name, '.');
    for (size_t i = 0; suffix && encodings[i]; i++)
        if (strcasecmp(suffix, encodings[i]->suffix) == 0)
            return encodings[i];
    return NULL;
}

bool encoder_is_wanted(const char *name)
{
    return find_encoding(name) != NULL;
}

static bool start_stream(struct encoder *encoder)
{
    encoder->has_finished = false;
    if (!encoder->encoding->open)
        return true;
    if (encoder->stream)
        encoder->encoding->close(encoder->stream);
    encoder->stream = encoder->encoding->open((unsigned)(encoder->plain_capacity / SLICE_SIZE));
    return encoder->stream != NULL;
}

static bool prepare(struct encoder *encoder)
{
    unsigned threads = usable_cores(SLICE_COUNT_MAX);
    encoder->plain_capacity = (size_t)threads * SLICE_SIZE;
    encoder->packed_capacity = (size_t)threads * SLICE_ROOM + FRAMING_ROOM;
    encoder->plain = malloc(encoder->plain_capacity);
    encoder->packed = malloc(encoder->packed_capacity);
    return encoder->plain && encoder->packed && start_stream(encoder);
}

int encoder_open(struct encoder **encoder, const char *name)
{
    *encoder = NULL;
    const struct encoding *encoding = find_encoding(name);
    if (!encoding)
        return 0;
    struct encoder *opened = calloc(1, sizeof *opened);
    if (!opened)
        return ENOMEM;
    opened->encoding = encoding;
    if (!prepare(opened)) {
        encoder_free(opened);
        return ENOMEM;
    }
    *encoder = opened;
    return 0;
}

static int encode_gathered(struct encoder *encoder, struct descriptor *descriptor,
                           enum encoder_goal goal)
{
    struct codec_buffers buffers = {.in = encoder->plain, .in_size = encoder->plain_size};
    encoder->plain_size = 0;
    for (;;) {
        buffers.out = encoder->packed;
        buffers.out_size = encoder->packed_capacity;
        enum encoder_outcome outcome = encoder->encoding->step(encoder->stream, &buffers, goal);
        if (outcome == ENCODER_OUT_OF_MEMORY)
            return ENOMEM;
        struct iovec packed = {encoder->packed, encoder->packed_capacity - buffers.out_size};
        int cause = descriptor_write(descriptor, &packed, 1);
        if (cause != 0 || outcome == ENCODER_DONE)
            return cause;
    }
}

/* A full buffer waits for the next byte, so that a flush or the end always has some to encode. */
static int gather(struct encoder *encoder, struct descriptor *descriptor, const uint8_t *bytes,
                  size_t size)
{
    while (size > 0) {
        if (encoder->plain_size == encoder->plain_capacity) {
            int cause = encode_gathered(encoder, descriptor, ENCODER_TAKE);
            if (cause != 0)
                return cause;
        }
        size_t taken = MIN(size, encoder->plain_capacity - encoder->plain_size);
        memcpy(encoder->plain + encoder->plain_size, bytes, taken);
        encoder->plain_size += taken;
        bytes += taken;
        size -= taken;
    }
    return 0;
}

int encoder_write(struct encoder *encoder, struct descriptor *descriptor, const struct iovec *parts,
                  size_t count)
{
    if (encoder->has_finished && !start_stream(encoder))
        return ENOMEM;
    for (size_t i = 0; i < count; i++) {
        int cause = gather(encoder, descriptor, parts[i].iov_base, parts[i].iov_len);
        if (cause != 0)
            return cause;
    }
    return S_ISREG(descriptor->file.st_mode) ? 0 : encoder_flush(encoder, descriptor);
}

int encoder_flush(struct encoder *encoder, struct descriptor *descriptor)
{
    return encoder->plain_size == 0 ? 0 : encode_gathered(encoder, descriptor, ENCODER_FLUSH);
}

int encoder_finish(struct encoder *encoder, struct descriptor *descriptor)
{
    if (encoder->has_finished)
        return 0;
    encoder->has_finished = true;
    return encode_gathered(encoder, descriptor, ENCODER_END);
}

void encoder_free(struct encoder *encoder)
{
    if (!encoder)
        return;
    if (encoder->stream)
        encoder->encoding->close(encoder->stream);
    free(encoder->plain);
    free(encoder->packed);
    free(encoder);
}
