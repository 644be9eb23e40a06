/* A DPDK port as an input. */
#include <stdlib.h>
#include <unistd.h>

#include <rte_cycles.h>
#include <rte_ethdev.h>
#include <rte_mbuf_dyn.h>

#include "dpdk/drop_watch.h"
#include "dpdk/eal.h"
#include "dpdk/file_headers.h"
#include "dpdk/frames.h"
#include "dpdk/module.h"
#include "io/clock.h"
#include "io/live/netdev.h"

enum {
    /* Vector drivers give nothing below a least burst, and work in steps. */
    MIN_BURST = 32,
    BURST_STEP = 8,
    MAX_NIC_FRAME = 16 << 10,
    MAX_VIRTUAL_FRAME = UINT16_MAX,
    MOST_IN_PCAP_RING = 1 << 15, /* libpcap's default ring is of 2 MiB */
    /* In nanoseconds. */
    WATCH_PERIOD = 100000000,
    LIBPCAP_LAG = 20000000,
    AF_PACKET_LAG = 250000,
};

enum ending { GOES_ON, HAS_ENDED, IS_DAMAGED, IS_GONE };

struct receive_queue {
    /* The last burst, of which those from `next` on are still to be given. */
    _Alignas(RTE_CACHE_LINE_SIZE) struct rte_mbuf *mbufs[MAX_BURST];
    struct frame_facts facts[MAX_BURST];
    uint32_t next, count;
    int64_t time;

    enum ending ending;
    bool has_thread, is_shut;
    uint32_t still_to_drain;
    uint64_t watched_at, shut_at;
    uint64_t port_drops, starvings;
    struct af_packet_queue af_packet;
    struct pcap *file_headers; /* or NULL */
};

struct dpdk_inlet {
    struct inlet inlet;
    struct port *port;
    bool is_af_packet;
    struct frame_rules rules;
    struct rte_eth_stats at_start;
    struct drop_watch watch; /* net_pcap and net_af_packet need none */
    uint32_t queue_count;
    struct receive_queue queues[];
};

static struct rte_eth_stats stats_of(const struct dpdk_inlet *self)
{
    struct rte_eth_stats stats;
    return rte_eth_stats_get(self->port->id, &stats) == 0 ? stats : self->at_start;
}

/* net_pcap stops short at its end of file, at damage, or for want of an mbuf. */
static enum ending explain_short_read(const struct dpdk_inlet *self, struct receive_queue *queue)
{
    const struct rte_eth_stats stats = stats_of(self);
    const bool has_starved = stats.rx_nombuf - self->at_start.rx_nombuf != queue->starvings;
    queue->starvings = stats.rx_nombuf - self->at_start.rx_nombuf;
    if (stats.ierrors != self->at_start.ierrors)
        return IS_DAMAGED;
    return has_starved ? GOES_ON : HAS_ENDED;
}

static bool is_gone(const struct dpdk_inlet *self, struct receive_queue *queue)
{
    const uint64_t now = nanoseconds_now();
    if (now - queue->watched_at < WATCH_PERIOD)
        return false;
    queue->watched_at = now;
    char name[IF_NAMESIZE];
    if (self->inlet.interface)
        return !if_indextoname(self->inlet.interface, name) && errno == ENXIO;
    return rte_eth_dev_is_removed(self->port->id);
}

static void fetch(struct dpdk_inlet *self, uint16_t index, uint32_t most)
{
    struct receive_queue *queue = &self->queues[index];
    const uint16_t id = self->port->id;
    const uint16_t wanted = (uint16_t)(most < MIN_BURST ? MIN_BURST : most - most % BURST_STEP);
    /* libpcap holds back a block that is partly filled. */
    const bool is_last_due =
        queue->is_shut && nanoseconds_now() >= queue->shut_at + self->inlet.lag;
    queue->next = 0;
    queue->count = self->is_af_packet ? af_packet_receive(&queue->af_packet, id, index,
                                                          queue->mbufs, queue->facts, wanted)
                                      : rte_eth_rx_burst(id, index, queue->mbufs, wanted);
    if (queue->count > 0) {
        for (uint32_t i = 0; i < queue->count; i++) {
            rte_mbuf_prefetch_part1(queue->mbufs[i]);
            rte_mbuf_prefetch_part2(queue->mbufs[i]);
        }
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        queue->time = now.tv_sec * (int64_t)NS_PER_S + now.tv_nsec;
    }

    if (self->port->device.reads_files) {
        if (queue->count < wanted)
            queue->ending = explain_short_read(self, queue);
    } else if (queue->is_shut) {
        queue->still_to_drain -= RTE_MIN(queue->count, queue->still_to_drain);
        if ((queue->count == 0 && is_last_due) || queue->still_to_drain == 0)
            queue->ending = HAS_ENDED;
    } else if (queue->count == 0 && is_gone(self, queue)) {
        queue->ending = IS_GONE;
    }
}

static enum reception report_ending(const struct dpdk_inlet *self, enum ending ending,
                                    weir_error *error)
{
    const struct device *device = &self->port->device;
    if (ending == HAS_ENDED)
        return RECEIVED_LAST;
    if (ending == IS_DAMAGED)
        weir_fail(error, WEIR_ERROR_DAMAGED,
                  "a file of dpdk:%s is cut or damaged%s; read it as a file to learn where",
                  device->name, self->port->was_started ? "" : ", or the port's mbufs ran out");
    else if (self->inlet.interface)
        netdev_fail_gone(error, device->reads);
    else
        port_fail_unplugged(self->port, error);
    return RECEPTION_FAILED;
}

static enum reception receive(struct inlet *inlet, uint32_t index, struct lane *lane, uint32_t most,
                              weir_error *error)
{
    struct dpdk_inlet *self = (struct dpdk_inlet *)inlet;
    struct receive_queue *queue = &self->queues[index];
    if (!queue->has_thread) {
        eal_adopt_thread();
        queue->has_thread = true;
    }
    if (queue->next == queue->count && queue->ending == GOES_ON)
        fetch(self, (uint16_t)index, most);

    const uint32_t count = RTE_MIN(queue->count - queue->next, most);
    /* A file is never "all received": its next packet may be of any time, so the merge must wait.
     */
    if (count == 0 && queue->ending == GOES_ON)
        return self->port->device.reads_files ? RECEIVED_SOME : RECEIVED_ALL;
    if (count == 0)
        return report_ending(self, queue->ending, error);
    if (queue->file_headers)
        file_headers_copy(queue->file_headers, lane, queue->mbufs + queue->next, count,
                          &self->rules);
    else
        frames_copy(lane, queue->mbufs + queue->next,
                    self->is_af_packet ? queue->facts + queue->next : NULL, count, queue->time,
                    &self->rules);
    rte_pktmbuf_free_bulk(queue->mbufs + queue->next, count);
    queue->next += count;
    return RECEIVED_SOME;
}

static int descriptor(const struct inlet *inlet, uint32_t index)
{
    return ((const struct dpdk_inlet *)inlet)->queues[index].af_packet.ring.driver->socket;
}

/* Without an mbuf, net_pcap loses the packet that it has read. What it calls an error is damage,
 * which ends the run. */
static uint64_t count_port_drops(const struct dpdk_inlet *self)
{
    if (self->port->device.kind != DEVICE_PCAP)
        return self->watch.drops;
    const struct rte_eth_stats now = stats_of(self);
    return now.imissed - self->at_start.imissed + now.rx_nombuf - self->at_start.rx_nombuf;
}

static uint64_t count_drops(struct inlet *inlet, uint32_t index)
{
    struct dpdk_inlet *self = (struct dpdk_inlet *)inlet;
    struct receive_queue *queue = &self->queues[index];
    if (index == 0 && !queue->is_shut)
        queue->port_drops = count_port_drops(self);
    return queue->port_drops + (self->is_af_packet ? af_packet_count_drops(&queue->af_packet) : 0);
}

static uint32_t queueful(const struct dpdk_inlet *self)
{
    const struct device *device = &self->port->device;
    if (self->is_af_packet)
        return device->frame_count;
    return *device->reads ? MOST_IN_PCAP_RING : self->port->descriptors;
}

/* The port goes on receiving, since an outlet may share it. So only a queueful is drained. */
static void shut(struct inlet *inlet, uint32_t index)
{
    struct dpdk_inlet *self = (struct dpdk_inlet *)inlet;
    struct receive_queue *queue = &self->queues[index];
    const struct device *device = &self->port->device;
    if (index == 0)
        drop_watch_stop(&self->watch);
    count_drops(inlet, index);
    queue->is_shut = true;
    queue->shut_at = nanoseconds_now();
    queue->still_to_drain = queueful(self);
    if (self->is_af_packet)
        af_packet_shut(&queue->af_packet);
    if (device->reads_files && queue->ending == GOES_ON)
        queue->ending = HAS_ENDED;
}

static void close_inlet(struct inlet *inlet)
{
    struct dpdk_inlet *self = (struct dpdk_inlet *)inlet;
    for (uint32_t i = 0; i < self->queue_count; i++) {
        struct receive_queue *queue = &self->queues[i];
        rte_pktmbuf_free_bulk(queue->mbufs + queue->next, queue->count - queue->next);
        af_packet_close(&queue->af_packet, self->port);
        file_headers_close(queue->file_headers);
    }
    drop_watch_stop(&self->watch);
    if (self->port)
        port_return(self->port, FOR_INPUT);
    free(self);
}

static const struct inlet_ops spinning_ops = {receive, NULL, shut, count_drops, close_inlet};
static const struct inlet_ops sleeping_ops = {receive, descriptor, shut, count_drops, close_inlet};

const struct port *dpdk_inlet_port(const struct inlet *inlet)
{
    return inlet->ops->receive == receive ? ((const struct dpdk_inlet *)inlet)->port : NULL;
}

static weir_status learn_interface(struct dpdk_inlet *self, bool forwards, weir_error *error)
{
    int netlink;
    struct netdev interface;
    if (netdev_open(&netlink, &interface, self->port->device.reads, error))
        return error->status;
    self->inlet.interface = interface.index;
    const weir_status status =
        forwards ? netdev_refuse_merging(netlink, &interface, error) : WEIR_OK;
    close(netlink);
    return status;
}

/* net_pcap keeps no frame's length on the wire. */
static uint32_t shortest_unmarked_cut(const struct port *port)
{
    const struct device *device = &port->device;
    if (device->kind != DEVICE_PCAP || (device->reads_files && port->was_started))
        return UINT32_MAX;
    if (*device->reads)
        return RTE_ETHER_MAX_JUMBO_FRAME_LEN;
    return port->was_probed ? device->shortest_looped_cut : 0;
}

static weir_status set_up(struct dpdk_inlet *self, const weir_live_options *options,
                          weir_error *error)
{
    const struct device *device = &self->port->device;
    self->is_af_packet = device->kind == DEVICE_AF_PACKET;
    self->inlet.ops = self->is_af_packet ? &sleeping_ops : &spinning_ops;
    self->inlet.link_type = DLT_EN10MB;
    self->inlet.max_frame = self->port->is_virtual ? MAX_VIRTUAL_FRAME : MAX_NIC_FRAME;
    self->rules.max_frame = self->inlet.max_frame;
    self->rules.may_be_cut_from = shortest_unmarked_cut(self->port);
    self->inlet.lag = self->is_af_packet ? AF_PACKET_LAG : *device->reads ? LIBPCAP_LAG : 0;
    self->at_start = stats_of(self);

    /* A NIC's own timestamps count ticks of its own clock. */
    if (device->kind == DEVICE_PCAP) {
        if (rte_mbuf_dyn_rx_timestamp_register(&self->rules.time_offset, &self->rules.time_flag))
            self->rules.time_flag = 0;
    } else if (!self->is_af_packet && (errno = drop_watch_start(&self->watch, self->port->id))) {
        return weir_fail_errno(error, "cannot start a thread for dpdk:%s", device->name);
    }
    /* The program may have read part of a port that it started. */
    for (uint32_t i = 0; device->reads_files && self->port->was_started && i < self->queue_count;
         i++)
        if (file_headers_open(&self->queues[i].file_headers, device, i, error))
            return error->status;
    if (*device->reads && learn_interface(self, options->forwards, error))
        return error->status;
    for (uint16_t i = 0; self->is_af_packet && i < self->queue_count; i++)
        if (af_packet_open(&self->queues[i].af_packet, self->port, i, options, error))
            return error->status;
    return WEIR_OK;
}

weir_status dpdk_open_inlet(struct inlet **inlet, const char *name,
                            const weir_live_options *options, weir_error *error)
{
    const size_t size = sizeof(struct dpdk_inlet) + options->queues * sizeof(struct receive_queue);
    struct dpdk_inlet *self = aligned_alloc(_Alignof(struct dpdk_inlet), size);
    if (!self)
        return weir_fail_errno(error, "cannot open dpdk:%s", name);
    memset(self, 0, size);
    self->queue_count = options->queues;

    const struct port_request request = {FOR_INPUT, options->queues, options->promiscuous,
                                         &options->dpdk};
    if (port_take(&self->port, name, request, error) || set_up(self, options, error)) {
        close_inlet(&self->inlet);
        return error->status;
    }
    *inlet = &self->inlet;
    return WEIR_OK;
}
