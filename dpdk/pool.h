/* Pools of mbufs. One call at a time. */
#ifndef DPDK_POOL_H
#define DPDK_POOL_H

#include <stdbool.h>

#include <rte_mbuf.h>

enum { POOL_CACHE = 256, MAX_MBUF_SIZE = UINT16_MAX - RTE_PKTMBUF_HEADROOM };

struct pool_shape {
    uint32_t mbufs, mbuf_size;
    uint32_t cache; /* for each thread */
    int socket;
    bool is_for_dma;
};

/* Gives NULL and sets rte_errno on failure. */
struct rte_mempool *pool_create(struct pool_shape shape);

/* The pool goes once its mbufs are back: a ring's reader may still hold some. Accepts NULL. */
void pool_retire(struct rte_mempool *pool);

#endif
