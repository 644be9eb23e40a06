/* What encoder.c needs from each compression library. */
#ifndef IO_ENCODER_ADAPTER_H
#define IO_ENCODER_ADAPTER_H

#include <string.h>

#include "io/codec.h"

/* A step sees at most SLICE_COUNT_MAX slices. It has SLICE_ROOM for each, which is above every
 * format's worst case, and FRAMING_ROOM more. */
enum {
    SLICE_COUNT_MAX = 16,
    SLICE_SIZE = 256 << 10,
    SLICE_ROOM = SLICE_SIZE + SLICE_SIZE / 4,
    FRAMING_ROOM = 64,
};

enum encoder_goal {
    ENCODER_TAKE,  /* the library may hold bytes back */
    ENCODER_FLUSH, /* a reader can decode everything so far */
    ENCODER_END,
};

/* The settings are fixed and valid, so only memory or threads can be lacking. */
enum encoder_outcome { ENCODER_DONE, ENCODER_AGAIN, ENCODER_OUT_OF_MEMORY };

struct encoding {
    const char *suffix;

    /* Optional: the state of one stream, or NULL if memory ran out. */
    void *(*open)(unsigned threads);
    void (*close)(void *stream);

    /* Advances `buffers`. There may be no input. */
    enum encoder_outcome (*step)(void *stream, struct codec_buffers *buffers,
                                 enum encoder_goal goal);
};

extern const struct encoding encoding_gzip, encoding_zstd, encoding_lz4, encoding_xz,
    encoding_bzip2;

static inline void codec_put(struct codec_buffers *buffers, const void *bytes, size_t size)
{
    memcpy(buffers->out, bytes, size);
    codec_advance(buffers, 0, size);
}

/* Compresses into SLICE_ROOM bytes, with no regard to other slices. Returns the size, or 0 if
 * memory ran out. */
typedef size_t slice_function(const uint8_t *in, size_t size, uint8_t *out);

/* A whole step for a library with no threads of its own: compresses the slices at once, and joins
 * the results. No input counts as one empty slice. */
enum encoder_outcome encode_slices(slice_function *compress, struct codec_buffers *buffers);

#endif
