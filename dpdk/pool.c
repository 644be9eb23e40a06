#include "dpdk/pool.h"

#include <stdio.h>
#include <stdlib.h>

#include <rte_eal.h>
#include <rte_errno.h>

#include "io/memory.h"

static struct retired_pool {
    struct rte_mempool *pool;
    struct retired_pool *next;
} * retired;

static void unmap_chunk(struct rte_mempool_memhdr *chunk, void *unused)
{
    (void)unused;
    memory_unmap(chunk->addr, chunk->len);
}

static int populate(struct rte_mempool *pool)
{
    const size_t stride = (size_t)pool->header_size + pool->elt_size + pool->trailer_size;
    const size_t size = whole_pages(stride * (pool->size + 1));
    char *memory = (char *)memory_map_huge(size);
    if (!memory)
        return -ENOMEM;
    const int count =
        rte_mempool_populate_iova(pool, memory, (uintptr_t)memory, size, unmap_chunk, NULL);
    if (count <= 0)
        memory_unmap(memory, size);
    return count;
}

/* Without huge pages, EAL's heap is small, fixed and in small pages. This memory is none of those.
 */
static struct rte_mempool *create_outside_eal(const char *name, struct pool_shape shape,
                                              uint16_t room)
{
    struct rte_pktmbuf_pool_private settings = {.mbuf_data_room_size = room};
    struct rte_mempool *pool = rte_mempool_create_empty(
        name, shape.mbufs, (unsigned)sizeof(struct rte_mbuf) + room, shape.cache, sizeof settings,
        SOCKET_ID_ANY, RTE_MEMPOOL_F_NO_IOVA_CONTIG);
    if (!pool)
        return NULL;
    rte_pktmbuf_pool_init(pool, &settings);
    const int count = populate(pool);
    if (count != (int)shape.mbufs) {
        rte_mempool_free(pool);
        rte_errno = count < 0 ? -count : ENOMEM;
        return NULL;
    }
    rte_mempool_obj_iter(pool, rte_pktmbuf_init, NULL);
    return pool;
}

struct rte_mempool *pool_create(struct pool_shape shape)
{
    static unsigned serial;
    char name[RTE_MEMPOOL_NAMESIZE];
    snprintf(name, sizeof name, "weir%u", serial++);
    const uint16_t room = (uint16_t)(shape.mbuf_size + RTE_PKTMBUF_HEADROOM);
    if (shape.is_for_dma || rte_eal_has_hugepages())
        return rte_pktmbuf_pool_create(name, shape.mbufs, shape.cache, 0, room, shape.socket);
    return create_outside_eal(name, shape, room);
}

void pool_retire(struct rte_mempool *pool)
{
    struct retired_pool *newest = pool ? malloc(sizeof *newest) : NULL;
    if (!newest)
        return;
    *newest = (struct retired_pool){pool, retired};
    retired = newest;
    for (struct retired_pool **link = &retired, *each; (each = *link);)
        if (rte_mempool_full(each->pool)) {
            rte_mempool_free(each->pool);
            *link = each->next;
            free(each);
        } else {
            link = &each->next;
        }
}
