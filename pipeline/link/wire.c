#include "pipeline/link/wire.h"

enum {
    EPOCH_SIZE = 4,
    FEEDBACK_FIXED_SIZE = 1 + LONG_POSITION_SIZE + EPOCH_SIZE,
    CACHE_UNIT = 1024,
};

weir_status kind_get(const uint8_t *in, size_t size, const char *what, uint32_t *kind,
                     weir_error *error)
{
    if (size == 0)
        return weir_fail(error, WEIR_ERROR_DAMAGED, "the %s is empty", what);
    if (in[0] >> KIND_BITS != LINK_VERSION)
        return weir_fail(error, WEIR_ERROR_FORMAT,
                         "the %s has version %d of the link format, and this release reads %d",
                         what, in[0] >> KIND_BITS, LINK_VERSION);
    *kind = in[0] & ((1U << KIND_BITS) - 1);
    return WEIR_OK;
}

size_t feedback_put(uint8_t out[WEIR_LINK_MAX_FEEDBACK], const struct feedback *feedback)
{
    out[0] = tag_of(KIND_FEEDBACK);
    put_little(out + 1, feedback->head, LONG_POSITION_SIZE);
    put_little(out + 1 + LONG_POSITION_SIZE, feedback->epoch, EPOCH_SIZE);
    uint8_t *next = varint_put(out + FEEDBACK_FIXED_SIZE, feedback->cache / CACHE_UNIT);
    next = varint_put(next, feedback->refused_size);
    if (feedback->refused_size > 0)
        next = varint_put(next, zigzag(feedback->refused_behind));

    const uint8_t *last = out + WEIR_LINK_MAX_FEEDBACK - PLAIN_CHECK_SIZE - VARINT_MAX_SIZE;
    for (uint32_t i = 0; i < feedback->run_count && next <= last; i++)
        next = varint_put(next, feedback->runs[i]);
    const size_t size = (size_t)(next - out);
    put_little(next, content_hash(out, size), PLAIN_CHECK_SIZE);
    return size + PLAIN_CHECK_SIZE;
}

static bool get_fields(const uint8_t *in, const uint8_t *end, struct feedback *feedback)
{
    feedback->head = get_little(in + 1, LONG_POSITION_SIZE);
    feedback->epoch = (uint32_t)get_little(in + 1 + LONG_POSITION_SIZE, EPOCH_SIZE);
    in += FEEDBACK_FIXED_SIZE;

    uint64_t units;
    uint64_t behind = 0;
    if (!varint_get(&in, end, &units) || units > WEIR_MAX_CACHE / CACHE_UNIT ||
        !varint_get(&in, end, &feedback->refused_size) ||
        feedback->refused_size > WEIR_LINK_MAX_PACKET ||
        (feedback->refused_size > 0 && !varint_get(&in, end, &behind)))
        return false;
    feedback->cache = units * CACHE_UNIT;
    feedback->refused_behind = unzigzag(behind);

    for (feedback->run_count = 0; in < end && feedback->run_count < MAX_RUNS;)
        if (!varint_get(&in, end, &feedback->runs[feedback->run_count++]))
            return false;
    return in == end;
}

weir_status feedback_get(const uint8_t *in, size_t size, struct feedback *feedback,
                         weir_error *error)
{
    uint32_t kind = 0;
    if (kind_get(in, size, "feedback", &kind, error))
        return error->status;
    if (kind != KIND_FEEDBACK)
        return weir_fail(error, WEIR_ERROR_DAMAGED, "the feedback is damaged, or is a packet");
    const size_t checked = size - PLAIN_CHECK_SIZE;
    if (size < FEEDBACK_FIXED_SIZE + PLAIN_CHECK_SIZE || size > WEIR_LINK_MAX_FEEDBACK ||
        get_little(in + checked, PLAIN_CHECK_SIZE) != (uint32_t)content_hash(in, checked) ||
        !get_fields(in, in + checked, feedback))
        return weir_fail(error, WEIR_ERROR_DAMAGED, "the feedback is cut or damaged");
    return WEIR_OK;
}
