/* Copies a burst's frames out of their mbufs, and into a ring that is in no cache. */
#ifndef DPDK_COPY_H
#define DPDK_COPY_H

#include <string.h>

#include <rte_mbuf.h>

#include "kernels/portable.h"

enum { COPY_LINE = 64, LONG_FRAME = 256, FRAMES_AHEAD = 3, BYTES_AHEAD = 2048 };

/* Says whether to stream: long frames go faster in whole lines, past the cache. */
static inline bool copy_begin(struct rte_mbuf *const *mbufs, uint32_t count)
{
    uint32_t bytes = 0;
    for (uint32_t i = 0; i < count; i++) {
        __builtin_prefetch(rte_pktmbuf_mtod(mbufs[i], const void *));
        bytes += mbufs[i]->data_len;
    }
    return bytes > count * LONG_FRAME;
}

/* Streamed lines are not ordered with other stores. */
static inline void copy_end(bool streams)
{
    if (streams)
        rte_wmb();
}

static inline void prefetch_rest(const struct rte_mbuf *mbuf)
{
    const uint8_t *frame = rte_pktmbuf_mtod(mbuf, const uint8_t *);
    for (uint32_t at = COPY_LINE; at < mbuf->data_len; at += COPY_LINE)
        __builtin_prefetch(frame + at, 0, 2);
}

static inline void stream_lines(uint8_t *to, const uint8_t *from, uint32_t size)
{
#ifdef RTE_ARCH_X86
    for (uint32_t at = 0; at < size; at += COPY_LINE)
        UNROLLED
    for (size_t i = 0; i < COPY_LINE / sizeof(__m128i); i++)
        _mm_stream_si128((__m128i *)(to + at) + i,
                         _mm_loadu_si128((const __m128i *)(from + at) + i));
#else
    memcpy(to, from, size);
#endif
}

/* For the shortest frames, a call would cost more than the copy. */
static inline void copy_bytes(uint8_t *to, const uint8_t *from, uint32_t size)
{
    enum { PIECE = 32 };
    if (size < PIECE || size > 2 * PIECE) {
        memcpy(to, from, size);
        return;
    }
    memcpy(to, from, PIECE);
    memcpy(to + size - PIECE, from + size - PIECE, PIECE);
}

/* Copies the first segment of the first of `left` mbufs. If it streams, `to` starts a line, and all
 * of the last line may be written. */
static inline void copy_next(uint8_t *to, struct rte_mbuf *const *mbufs, uint32_t left,
                             bool streams)
{
    if (left > FRAMES_AHEAD)
        prefetch_rest(mbufs[FRAMES_AHEAD]);
    const uint8_t *from = rte_pktmbuf_mtod(*mbufs, const uint8_t *);
    const uint32_t size = (*mbufs)->data_len;
    if (streams && rte_pktmbuf_tailroom(*mbufs) >= -size % COPY_LINE) {
        stream_lines(to, from, size);
        return;
    }
    for (uint32_t at = 0; at < size; at += COPY_LINE)
        __builtin_prefetch(to + BYTES_AHEAD + at, 1);
    copy_bytes(to, from, size);
}

#endif
