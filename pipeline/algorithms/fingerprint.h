/* A fingerprint task, as its kernels see it. Their context is the engine. */
#ifndef PIPELINE_ALGORITHMS_FINGERPRINT_H
#define PIPELINE_ALGORITHMS_FINGERPRINT_H

#include "kernels/rabin/parts.h"
#include "pipeline/algorithms/call.h"

enum {
    FINGERPRINT_SHAPE,
    FINGERPRINT_PARTS,
    FINGERPRINT_DATA,
    FINGERPRINT_HITS,
    FINGERPRINT_HIT_COUNT,
    FINGERPRINT_PADDED, /* the kernels read around the data, so they are given a copy */
    FINGERPRINT_RAW_HITS,
    FINGERPRINT_WORKSPACE,
    FINGERPRINT_ARGUMENTS,
};

struct fingerprint_call {
    struct rabin rabin;
    struct parts_shape shape;
    struct parts parts;
    const uint8_t *data;
    size_t size;
    uint8_t *padded; /* room for the data, and for RABIN_PADDING on each side */
    weir_hit *hits, *raw_hits;
    size_t capacity, raw_capacity;
    weir_hit_count *hit_count;

    /* On the host. */
    struct rabin_quota quota;
    weir_hit_count so_far;
};

void fingerprint_call_init(struct fingerprint_call *fingerprint, const weir_call *call);

/* Takes the next hits, in host memory and in their ranges. The kernels limit each part, and this
 * limits the range. Gives how many are now at the front of `hits` and should be stored next. */
size_t fingerprint_admit(struct fingerprint_call *fingerprint, weir_hit *hits, size_t count);

weir_status cpu_fingerprint_task(const weir_call *call, weir_error *error);
weir_status cuda_fingerprint_task(const weir_call *call, weir_error *error);
size_t cuda_fingerprint_workspace_size(struct parts_shape shape);

#endif
