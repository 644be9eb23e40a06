/* An interface as an input: a ring for each queue. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "io/clock.h"
#include "io/link_type.h"
#include "io/live/libpcap.h"
#include "io/live/libpcap_ring.h"
#include "io/live/netdev.h"

enum { LONGEST_TIMEOUT_MS = 10, HEADER_WITH_TWO_TAGS = 22 };

struct libpcap_inlet {
    struct inlet inlet;
    struct ring_settings settings;
    char name[IF_NAMESIZE];

    /* After the opening, only queue 0 uses these. */
    int netlink; /* -1 for `any` */
    struct netdev device;
    uint64_t nic_drops, nic_read_at;

    uint32_t ring_count;
    struct ring rings[];
};

static struct libpcap_inlet *self_of(struct inlet *inlet)
{
    return (struct libpcap_inlet *)inlet;
}

static enum reception receive(struct inlet *inlet, uint32_t queue, struct lane *lane, uint32_t most,
                              weir_error *error)
{
    return ring_receive(&self_of(inlet)->rings[queue], lane, most, error);
}

static int descriptor(const struct inlet *inlet, uint32_t queue)
{
    return pcap_get_selectable_fd(((const struct libpcap_inlet *)inlet)->rings[queue].handle);
}

static void read_nic_drops(struct libpcap_inlet *self)
{
    const uint64_t before = self->device.missed;
    self->nic_read_at = nanoseconds_now();
    if (self->rings[0].is_shut || self->netlink < 0 ||
        !netdev_refresh(self->netlink, &self->device))
        return;
    /* Some drivers count from zero again when their link returns. */
    self->nic_drops += self->device.missed - (self->device.missed < before ? 0 : before);
}

static void shut(struct inlet *inlet, uint32_t queue)
{
    struct libpcap_inlet *self = self_of(inlet);
    if (queue == 0)
        read_nic_drops(self);
    ring_shut(&self->rings[queue]);
}

static uint64_t count_drops(struct inlet *inlet, uint32_t queue)
{
    struct libpcap_inlet *self = self_of(inlet);
    const uint64_t drops = ring_count_drops(&self->rings[queue]);
    if (queue != 0)
        return drops;
    /* The question takes a lock that the whole network stack shares, so it is asked seldom. */
    if (nanoseconds_now() - self->nic_read_at >= SECOND)
        read_nic_drops(self);
    return drops + self->nic_drops;
}

static void close_inlet(struct inlet *inlet)
{
    struct libpcap_inlet *self = self_of(inlet);
    for (uint32_t queue = 0; queue < self->ring_count; queue++)
        ring_close(&self->rings[queue]);
    if (self->netlink >= 0)
        close(self->netlink);
    free(self);
}

/* Half of the delay is spent in the kernel, whose timer counts whole milliseconds. Only a ring of
 * fixed slots is quicker, and slots that fit merged frames are too few for any burst. So that is
 * for forwarding, where nothing longer than the MTU is of use. */
static void choose_ring(struct ring_settings *settings, const weir_live_options *options,
                        uint32_t mtu)
{
    settings->mtu = mtu;
    if (options->max_delay < MILLISECOND && options->forwards) {
        settings->snap_length = MIN(mtu + HEADER_WITH_TWO_TAGS, MAX_LIVE_FRAME);
        settings->timeout_ms = 0;
        return;
    }
    settings->snap_length = MAX_LIVE_FRAME;
    settings->timeout_ms =
        (int)MIN(MAX(options->max_delay / 2 / MILLISECOND, 1), LONGEST_TIMEOUT_MS);
}

/* Many kernels round a block's timeout up to whole ticks, and then fire up to a tick late. Without
 * blocks, only the way from the timestamp to the ring is left. */
static uint64_t lag_for(int timeout_ms)
{
    struct timespec tick = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return timeout_ms ? (uint64_t)timeout_ms * MILLISECOND + 2 * (uint64_t)tick.tv_nsec
                      : MILLISECOND / 4;
}

static weir_status check_forwardable(const struct libpcap_inlet *self, weir_error *error)
{
    const int dlt = pcap_datalink(self->rings[0].handle);
    if (dlt != DLT_EN10MB)
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "cannot send on what %s receives, which is %s: name an Ethernet interface",
                         self->name, pcap_datalink_val_to_description_or_dlt(dlt));
    return netdev_refuse_merging(self->netlink, &self->device, error);
}

static weir_status open_rings(struct libpcap_inlet *self, weir_error *error)
{
    weir_status status = WEIR_OK;
    struct ring_groups groups = {NO_GROUP, NO_GROUP};
    for (uint32_t queue = 0; status == WEIR_OK && queue < self->ring_count; queue++) {
        status = ring_open(&self->rings[queue], &self->settings, error);
        if (status == WEIR_OK && self->ring_count > 1)
            status = ring_join(&self->rings[queue], &groups, error);
    }
    return status;
}

static weir_status start_rings(struct libpcap_inlet *self, weir_error *error)
{
    read_nic_drops(self);
    self->nic_drops = 0;
    for (uint32_t queue = 0; queue < self->ring_count; queue++)
        if (ring_admit(&self->rings[queue], error) != WEIR_OK)
            return error->status;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    for (uint32_t queue = 0; queue < self->ring_count; queue++)
        ring_begin(&self->rings[queue], now.tv_sec * (int64_t)SECOND + now.tv_nsec);
    return WEIR_OK;
}

weir_status libpcap_open_inlet(struct inlet **inlet, const char *name,
                               const weir_live_options *options, weir_error *error)
{
    static const struct inlet_ops ops = {receive, descriptor, shut, count_drops, close_inlet};

    const size_t size = sizeof(struct libpcap_inlet) + options->queues * sizeof(struct ring);
    struct libpcap_inlet *self = aligned_alloc(_Alignof(struct libpcap_inlet), size);
    if (!self)
        return weir_fail_errno(error, "cannot capture on %s", name);
    memset(self, 0, size);
    self->netlink = -1;
    self->ring_count = options->queues;
    snprintf(self->name, sizeof self->name, "%s", name);
    const bool is_any = strcmp(name, "any") == 0;
    self->settings = (struct ring_settings){
        .name = self->name,
        .is_any = is_any,
        .is_promiscuous = options->promiscuous && !is_any,
        .forwards = options->forwards,
    };

    weir_status status = is_any ? WEIR_OK : netdev_open(&self->netlink, &self->device, name, error);
    choose_ring(&self->settings, options, self->device.mtu);
    if (status == WEIR_OK)
        status = open_rings(self, error);
    if (status == WEIR_OK && options->forwards)
        status = check_forwardable(self, error);
    if (status == WEIR_OK)
        status = start_rings(self, error);
    if (status != WEIR_OK) {
        close_inlet(&self->inlet);
        return status;
    }
    self->inlet = (struct inlet){
        .ops = &ops,
        .link_type = link_type_of_dlt(pcap_datalink(self->rings[0].handle)),
        .max_frame = self->settings.snap_length,
        .lag = lag_for(self->settings.timeout_ms),
        .interface = self->device.index,
    };
    *inlet = &self->inlet;
    return WEIR_OK;
}
