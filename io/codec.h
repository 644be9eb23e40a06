/* Decompression, with no reading of its own: the caller brings bytes and room for the result. */
#ifndef IO_CODEC_H
#define IO_CODEC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <weir/error.h>

enum { CODEC_MAGIC_SIZE = 4 };

struct codec_buffers {
    const uint8_t *in;
    size_t in_size;
    uint8_t *out;
    size_t out_size;
    bool is_last; /* no input follows, so a decoder must wait for its threads */
};

static inline void codec_advance(struct codec_buffers *buffers, size_t consumed, size_t produced)
{
    buffers->in += consumed;
    buffers->in_size -= consumed;
    buffers->out += produced;
    buffers->out_size -= produced;
}

/* True if the bytes begin a gzip, zstd, lz4, xz or bzip2 stream. */
bool codec_recognizes(const uint8_t *bytes, size_t size);

/* Decodes a run of members (gzip's word; the other formats say frames or streams). Start from {0},
 * and set only `threads`. */
struct decoder {
    unsigned threads;          /* over 1 lets output lag behind the input until that ends */
    const struct codec *codec; /* of the latest member */
    void *member;              /* the codec's state; NULL between members */
    size_t feed_limit;         /* the most input that the next step may see */
    uint64_t padding;          /* zero bytes since the latest member */
};

/* Advances `buffers`, on failure too, until the output is full or more input is needed. In that
 * case fewer than CODEC_MAGIC_SIZE bytes are left over, which must lead the next input. */
weir_status decoder_run(struct decoder *decoder, struct codec_buffers *buffers, weir_error *error);

/* Fails unless the stream may end here, with `left_over` bytes unused. */
weir_status decoder_check_end(const struct decoder *decoder, size_t left_over, weir_error *error);

void decoder_release(struct decoder *decoder);

#endif
