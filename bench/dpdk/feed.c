#include "bench/dpdk/feed.h"

#include <rte_errno.h>
#include <rte_eth_ring.h>
#include <rte_ethdev.h>

#include "bench/dpdk/rows.h"
#include "io/generate_record.h"
#include "io/memory.h"

enum { GROUP = 8, GROUPS = FEED_PERIOD / GROUP, FLOWS = 100000, SEQUENCE_PLACE = 38 };

struct feed feed_describe(uint32_t queues, uint32_t frame_size, uint64_t packets)
{
    enum { STEP = FEED_PERIOD * FEED_BURST };
    if (settings.packets)
        packets = settings.packets;
    return (struct feed){.queue_count = queues,
                         .frame_size = frame_size,
                         .packets = (uint32_t)((packets / queues + STEP - 1) / STEP * STEP)};
}

uint64_t feed_copies_before(uint64_t position)
{
    const uint64_t groups = position / GROUP;
    return groups - (groups + GROUPS - 1) / GROUPS;
}

static struct trace_packet describe(const struct feed *feed, uint32_t queue, uint32_t index)
{
    const bool is_copy = feed_copies_before(index + 1) != feed_copies_before(index);
    if (is_copy)
        index -= GROUP - 1;
    const uint64_t random = trace_random(queue, index);
    const uint32_t flows = FLOWS / feed->queue_count;
    return (struct trace_packet){
        .position = (uint64_t)index * MAX_FEED_FRAME,
        .payload_size = feed->frame_size == MIXED_SIZES ? 32 + (uint32_t)(random >> 32) % 1429
                                                        : feed->frame_size - TRACE_FRAME_HEADERS,
        .flow = queue * flows + (uint32_t)random % flows,
        .sequence = index,
        .ip_id = (uint16_t)(index | 1),
        .routed = is_copy,
    };
}

uint32_t feed_put_record(const struct feed *feed, uint32_t queue, uint32_t index, uint8_t *out)
{
    const struct trace_packet packet = describe(feed, queue, index);
    trace_put_record(out, &packet, &(struct trace_content){WEIR_PAYLOAD_RANDOM, queue});
    return TRACE_FRAME_HEADERS + packet.payload_size;
}

uint32_t feed_index_of(const uint8_t *frame)
{
    rte_be32_t sequence;
    memcpy(&sequence, frame + SEQUENCE_PLACE, sizeof sequence);
    return rte_be_to_cpu_32(sequence);
}

struct filling {
    struct feed *feed;
    uint32_t queue;
    uint8_t *next_frame;
    pthread_t thread;
};

static void fill_mbuf(struct rte_mempool *pool, void *context, void *object, unsigned index)
{
    struct filling *filling = context;
    uint8_t record[TRACE_RECORD_ROOM];
    const uint32_t length = feed_put_record(filling->feed, filling->queue, index, record);
    struct rte_mbuf *mbuf = object;
    rte_pktmbuf_init(pool, NULL, mbuf, index);
    mbuf->buf_addr = memcpy(filling->next_frame, record + TRACE_RECORD_HEADER, length);
    mbuf->pkt_len = mbuf->data_len = (uint16_t)length;
    mbuf->buf_len = (uint16_t)RTE_CACHE_LINE_ROUNDUP((size_t)length);
    filling->next_frame += mbuf->buf_len;
}

/* The headers come first, and then the frames, each starting on a cache line. */
static void *fill_queue(void *context)
{
    struct filling *filling = context;
    const struct feed *feed = filling->feed;
    struct feed_queue *queue = &filling->feed->queues[filling->queue];
    char name[RTE_MEMPOOL_NAMESIZE];
    snprintf(name, sizeof name, "feed%u", filling->queue);
    struct rte_mempool *pool = queue->pool =
        rte_mempool_create_empty(name, feed->packets, sizeof(struct rte_mbuf), 0,
                                 sizeof(struct rte_pktmbuf_pool_private), SOCKET_ID_ANY,
                                 RTE_MEMPOOL_F_SP_PUT | RTE_MEMPOOL_F_SC_GET |
                                     RTE_MEMPOOL_F_NO_SPREAD | RTE_MEMPOOL_F_NO_IOVA_CONTIG);
    if (!pool)
        die("cannot make a pool: %s", rte_strerror(rte_errno));
    rte_pktmbuf_pool_init(pool, NULL);

    const size_t headers = whole_pages((size_t)(pool->header_size + pool->elt_size) * pool->size);
    const size_t longest = feed->frame_size == MIXED_SIZES ? MAX_FEED_FRAME : feed->frame_size;
    queue->size = headers + feed->packets * RTE_CACHE_LINE_ROUNDUP(longest);
    queue->memory = memory_map_huge(queue->size);
    if (!queue->memory || rte_mempool_populate_iova(pool, (char *)queue->memory, RTE_BAD_IOVA,
                                                    headers, NULL, NULL) != (int)pool->size)
        die("out of memory");
    filling->next_frame = queue->memory + headers;
    rte_mempool_obj_iter(pool, fill_mbuf, filling);
    return NULL;
}

void feed_make_mbufs(struct feed *feed)
{
    struct filling fillings[MAX_FEED_QUEUES];
    const uint32_t count = feed->queue_count;
    for (uint32_t i = 0; i < count; i++) {
        fillings[i] = (struct filling){.feed = feed, .queue = i};
        start_thread(&fillings[i].thread, fill_queue, &fillings[i]);
    }
    for (uint32_t i = 0; i < count; i++)
        pthread_join(fillings[i].thread, NULL);
}

void feed_free(struct feed *feed)
{
    for (uint32_t i = 0; i < feed->queue_count; i++) {
        rte_mempool_free(feed->queues[i].pool);
        memory_unmap(feed->queues[i].memory, feed->queues[i].size);
    }
}

struct rte_ring *feed_ring(const struct feed_queue *queue)
{
    return queue->pool->pool_data;
}

struct ring_port ring_port_open(const struct feed *feed, struct rte_ring *in, struct rte_ring *out)
{
    struct rte_ring *rings[MAX_FEED_QUEUES];
    for (uint32_t i = 0; i < feed->queue_count; i++)
        rings[i] = in ? in : feed_ring(&feed->queues[i]);
    static unsigned serial;
    struct ring_port port;
    snprintf(port.name, sizeof port.name, "net_ring_%u", serial++);
    const int id = rte_eth_from_rings(port.name + strlen("net_ring_"), rings, feed->queue_count,
                                      out ? &out : rings, 1, 0);
    if (id < 0)
        die("cannot make a ring port: %s", rte_strerror(rte_errno));
    port.id = (uint16_t)id;
    return port;
}

void port_start_bare(uint16_t id, uint32_t queues, struct rte_mempool *pool)
{
    int code = rte_eth_dev_configure(id, (uint16_t)queues, 0, &(struct rte_eth_conf){0});
    for (uint16_t i = 0; code == 0 && i < queues; i++)
        code = rte_eth_rx_queue_setup(id, i, 0, 0, NULL, pool);
    if (code != 0 || rte_eth_dev_start(id) != 0)
        die("cannot start a port");
}

void port_close(uint16_t id)
{
    rte_eth_dev_stop(id);
    rte_eth_dev_close(id);
}
