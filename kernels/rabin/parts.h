/* What the kernels are given of a buffer that is no batch. A part is a packet, or a stretch of
 * plain bytes that overlaps the next by a window less a byte. */
#ifndef KERNELS_RABIN_PARTS_H
#define KERNELS_RABIN_PARTS_H

#include <weir/packets.h>

#include "kernels/portable.h"
#include "kernels/rabin/rabin.h"

struct parts_shape {
    uint64_t bytes; /* the sum of the lengths */
    uint32_t count;
    uint32_t are_plain;
};

struct part_origin {
    uint32_t range, offset;
};

/* These lie in one block, so that they reach a GPU in one copy. */
struct parts {
    struct rabin_tables *tables;
    uint32_t *offset, *length;
    struct part_origin *origin; /* of plain parts, or NULL */
    uint16_t *link_type;        /* of packets, or NULL */
};

static inline size_t parts_size(struct parts_shape shape)
{
    const size_t last_column = shape.are_plain ? sizeof(struct part_origin) : sizeof(uint16_t);
    return sizeof(struct rabin_tables) + shape.count * (2 * sizeof(uint32_t) + last_column);
}

static inline struct parts parts_in(void *block, struct parts_shape shape)
{
    struct rabin_tables *tables = (struct rabin_tables *)block;
    uint32_t *offset = (uint32_t *)(tables + 1);
    uint32_t *length = offset + shape.count;
    void *last_column = length + shape.count;
    const struct parts parts = {tables, offset, length,
                                shape.are_plain ? (struct part_origin *)last_column : NULL,
                                shape.are_plain ? NULL : (uint16_t *)last_column};
    return parts;
}

/* Takes a hit in a part, and gives it in the caller's range. */
PORTABLE weir_hit hit_in_range(const struct parts *parts, weir_hit hit)
{
    if (parts->origin) {
        hit.offset += parts->origin[hit.packet].offset;
        hit.packet = parts->origin[hit.packet].range;
    }
    return hit;
}

/* Moves the hits that max_per_packet allows to the front, and gives their count. */
static inline size_t rabin_quota_apply(struct rabin_quota *quota, weir_hit *hits, size_t count,
                                       uint32_t max_per_packet)
{
    if (max_per_packet == 0)
        return count;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (rabin_quota_is_spent(quota, hits[i].packet, max_per_packet))
            continue;
        rabin_quota_take(quota, hits[i].packet);
        hits[kept++] = hits[i];
    }
    return kept;
}

#endif
