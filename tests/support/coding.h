/* Runs the library's stream encoder and decoder on bytes in memory. */
#ifndef TESTS_SUPPORT_CODING_H
#define TESTS_SUPPORT_CODING_H

#include <pthread.h>

#include <weir/codec.h>

#include "tests/support/check.h"

enum carrier { IN_FILE, IN_PIPE, IN_MEMORY /* only for encoding */ };

/* Bytes behind a path. A pipe's are written by a thread, in pieces of odd sizes. */
struct carried {
    struct path path;
    enum carrier carrier;
    struct bytes bytes;
    int ends[2];
    pthread_t writer;
    /* The process's resident bytes when half of the pipe's were written, and when all were. */
    uint64_t resident_halfway, resident_at_end;
};

void carry(struct carried *carried, enum carrier carrier, struct bytes bytes);
/* Once the source is closed. */
void end_carrying(struct carried *carried);

struct coded {
    weir_error error;    /* its status is always set */
    struct bytes output; /* free its `data` */
    uint64_t source_size, input_bytes, matches, redundant_bytes;
    bool was_stopped_early;
};

/* These close the source, and check WEIR_OUTPUT_BYTES. */
struct coded encode_source(weir_engine *engine, const weir_match_options *options,
                           weir_source *source);
struct coded decode_source(weir_engine *engine, weir_source *source);

struct coded encode_bytes(weir_engine *engine, const weir_match_options *options,
                          enum carrier carrier, struct bytes bytes);
/* A failure to open is given like any other. */
struct coded decode_bytes(weir_engine *engine, enum carrier carrier, struct bytes stream);

/* Expects the stream to decode to `content`, and the counters to agree with the reference. */
void expect_decodes(weir_engine *engine, enum carrier carrier, struct bytes stream,
                    struct bytes content);

/* Expects `found` to be the first `size` bytes of `content`. */
void assert_prefix(struct bytes found, struct bytes content, size_t size);

weir_engine *cpu_engine(uint32_t threads, size_t batch_size);

#endif
