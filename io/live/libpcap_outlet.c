/* An interface as an output. It has a packet socket of its own, since pcap_inject makes a system
 * call for each frame.
 *
 * Frames go straight to the driver. A queueing discipline reports success for some that it drops,
 * and for all while there is no carrier. This way also hides them from captures on this host. */
#include <errno.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if_arp.h>
#include <pcap/dlt.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "io/clock.h"
#include "io/link_type.h"
#include "io/live/libpcap.h"
#include "io/live/netdev.h"
#include "io/live/packet_socket.h"

enum { TAG_SIZE = 4, SEND_BUFFER = 4 << 20, LINK_NEWS_LIFE = 10000000 };

struct libpcap_outlet {
    struct outlet outlet;
    int socket, netlink;
    struct netdev device, peer;
    uint64_t refreshed_at;
    struct mmsghdr messages[MAX_BURST];
    struct iovec frames[MAX_BURST];
};

/* The kernel says ENOBUFS for whatever the driver does not take. */
static enum refusal explain_drop(struct libpcap_outlet *self, uint32_t length)
{
    const uint64_t now = nanoseconds_now();
    if (now - self->refreshed_at >= LINK_NEWS_LIFE) {
        self->refreshed_at = now;
        netdev_refresh(self->netlink, &self->device);
        netdev_find_peer(self->netlink, &self->device, &self->peer);
    }
    if (!self->device.has_carrier)
        return REFUSED_DOWN;
    const bool is_too_long_for_peer =
        self->peer.index && length > self->peer.mtu + ETH_HLEN + TAG_SIZE;
    return is_too_long_for_peer ? REFUSED_UNFIT : REFUSED_FULL;
}

static enum refusal explain_errno(struct libpcap_outlet *self, uint32_t length, weir_error *error)
{
    switch (errno) {
    case EAGAIN:
    case EINTR:
    case ENOMEM:
        return REFUSED_FULL;
    case ENOBUFS:
        return explain_drop(self, length);
    case ENETDOWN:
        return REFUSED_DOWN;
    case EMSGSIZE:
    case EINVAL:
        return REFUSED_UNFIT;
    case ENXIO:
    case ENODEV:
        netdev_fail_gone(error, self->device.name);
        return REFUSED_FOR_GOOD;
    default:
        weir_fail_errno(error, "cannot send on %s", self->device.name);
        return REFUSED_FOR_GOOD;
    }
}

static uint32_t send_frames(struct outlet *outlet, const weir_packet *packets, uint32_t count,
                            enum refusal *refusal, weir_error *error)
{
    struct libpcap_outlet *self = (struct libpcap_outlet *)outlet;
    for (uint32_t at = 0; at < count; at++)
        self->frames[at] = (struct iovec){(void *)packets[at].data, packets[at].length};

    /* sendmmsg tells why it stopped only when that was at its first frame. */
    uint32_t sent = 0;
    while (sent < count) {
        const int more = sendmmsg(self->socket, self->messages + sent, count - sent, MSG_DONTWAIT);
        if (more < 0) {
            *refusal = explain_errno(self, packets[sent].length, error);
            break;
        }
        sent += (uint32_t)more;
    }
    return sent;
}

static void close_outlet(struct outlet *outlet)
{
    struct libpcap_outlet *self = (struct libpcap_outlet *)outlet;
    if (self->socket >= 0)
        close(self->socket);
    if (self->netlink >= 0)
        close(self->netlink);
    free(self);
}

static weir_status find_link_type(const struct netdev *device, uint16_t *link_type,
                                  weir_error *error)
{
    switch (device->hardware) {
    case ARPHRD_ETHER:
    case ARPHRD_LOOPBACK:
        *link_type = DLT_EN10MB;
        return WEIR_OK;
    case ARPHRD_NONE:
        *link_type = link_type_of_dlt(DLT_RAW);
        return WEIR_OK;
    default:
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "cannot send on %s: name an Ethernet or raw IP interface", device->name);
    }
}

static weir_status open_socket(struct libpcap_outlet *self, weir_error *error)
{
    /* With protocol 0 it receives nothing. */
    self->socket = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
    if (self->socket < 0 && (errno == EPERM || errno == EACCES))
        return netdev_fail_forbidden(error, "send on", self->device.name);

    const struct sockaddr_ll address = {.sll_family = AF_PACKET,
                                        .sll_ifindex = (int)self->device.index};
    const int on = 1;
    if (self->socket < 0 ||
        setsockopt(self->socket, SOL_PACKET, PACKET_QDISC_BYPASS, &on, sizeof on) != 0 ||
        bind(self->socket, (const struct sockaddr *)&address, sizeof address) != 0)
        return weir_fail_errno(error, "cannot send on %s", self->device.name);

    /* Frames count against this until they have left, and the default would not fill a NIC's ring.
     */
    packet_socket_enlarge(self->socket, SO_SNDBUF, SEND_BUFFER);
    return WEIR_OK;
}

weir_status libpcap_open_outlet(struct outlet **outlet, const char *name, struct inlets inlets,
                                const weir_dpdk_options *dpdk, weir_error *error)
{
    static const struct outlet_ops ops = {send_frames, close_outlet};
    (void)dpdk;

    struct libpcap_outlet *self = calloc(1, sizeof *self);
    if (!self)
        return weir_fail_errno(error, "cannot send on %s", name);
    self->outlet.ops = &ops;
    self->socket = self->netlink = -1;
    for (size_t at = 0; at < MAX_BURST; at++)
        self->messages[at].msg_hdr = (struct msghdr){.msg_iov = &self->frames[at], .msg_iovlen = 1};

    weir_status status = netdev_open(&self->netlink, &self->device, name, error);
    if (status == WEIR_OK)
        status = find_link_type(&self->device, &self->outlet.link_type, error);
    if (status == WEIR_OK)
        status = netdev_refuse_loops(&self->device, inlets, error);
    if (status == WEIR_OK)
        status = open_socket(self, error);
    if (status != WEIR_OK) {
        close_outlet(&self->outlet);
        return status;
    }
    /* Now, since it may be hidden once the process has dropped its privileges. */
    netdev_find_peer(self->netlink, &self->device, &self->peer);
    *outlet = &self->outlet;
    return WEIR_OK;
}
