/* What codec.c needs from each compression library. */
#ifndef IO_CODEC_ADAPTER_H
#define IO_CODEC_ADAPTER_H

#include "io/codec.h"

/* A header must not be able to claim any amount of memory: windows stop at 256 MiB. */
enum { CODEC_WINDOW_LOG_MAX = 28 };

enum codec_outcome {
    CODEC_CONTINUE,
    CODEC_MEMBER_ENDED, /* with all of its output given, and its checksum verified */
    CODEC_DAMAGED,
    CODEC_UNSUPPORTED,
    CODEC_WINDOW_TOO_LARGE,
    CODEC_OUT_OF_MEMORY,
};

struct codec_step {
    enum codec_outcome outcome;
    size_t consumed, produced;
    size_t wanted;      /* the library's hint of the next input size, if it gives one */
    const char *detail; /* of CODEC_DAMAGED and CODEC_UNSUPPORTED */
};

struct codec {
    const char *name;

    /* For a library that gives hints, the size of the block header that they include; else 0. */
    size_t hinted_header_size;

    /* Zero bytes may stand between members in multiples of this; 0 if they may not. */
    size_t padding_unit;

    /* The state for one member, or NULL if memory ran out. */
    void *(*open)(unsigned threads);

    /* Both sizes fit in 32 bits. There is room for output; there may be no input. */
    struct codec_step (*step)(void *member, const struct codec_buffers *buffers);

    void (*close)(void *member);
};

extern const struct codec codec_gzip, codec_zstd, codec_lz4, codec_xz, codec_bzip2;

#endif
