#include "dpdk/af_packet_socket.h"

#include <fcntl.h>
#include <linux/if_ether.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_ethdev.h>

#include "io/live/packet_socket.h"

weir_status af_packet_find_ring(struct packet_ring *ring, const struct port *port,
                                enum port_use use, uint16_t queue, weir_error *error)
{
    const struct device *device = &port->device;
    const struct rte_eth_fp_ops *calls = &rte_eth_fp_ops[port->id];
    struct driver_queue *found = (use == FOR_INPUT ? calls->rxq : calls->txq).data[queue];
    if (found && found->frame_count == device->frame_count && found->next < found->frame_count &&
        found->slots->iov_base == found->frames && found->slots->iov_len == device->frame_size) {
        *ring = (struct packet_ring){found, device->frame_size};
        return WEIR_OK;
    }
    weir_fail(error, WEIR_ERROR_SYSTEM,
              "cannot find the rings of dpdk:%s in this DPDK; name the interface %s in its place",
              device->name, device->reads);
    return WEIR_ERROR_SYSTEM;
}

bool af_packet_rest(const struct port *port, int socket)
{
    return packet_socket_admit(socket, port->was_probed ? ADMIT_NONE : ADMIT_BOTH_WAYS);
}

static bool copy_option(int to, int from, int option)
{
    int value = 0;
    return getsockopt(from, SOL_PACKET, option, &value, &(socklen_t){sizeof value}) == 0 &&
           setsockopt(to, SOL_PACKET, option, &value, sizeof value) == 0;
}

static bool make_alike(int fresh, int old, const struct device *device)
{
    const struct tpacket_req ring = {
        .tp_block_size = device->block_size,
        .tp_block_nr = device->frame_count / (device->block_size / device->frame_size),
        .tp_frame_size = device->frame_size,
        .tp_frame_nr = device->frame_count,
    };
    const struct sockaddr_ll address = {.sll_family = AF_PACKET,
                                        .sll_protocol = rte_cpu_to_be_16(ETH_P_ALL),
                                        .sll_ifindex = (int)if_nametoindex(device->reads)};
    return address.sll_ifindex && packet_socket_admit(fresh, ADMIT_NONE) &&
           copy_option(fresh, old, PACKET_VERSION) && copy_option(fresh, old, PACKET_LOSS) &&
           copy_option(fresh, old, PACKET_QDISC_BYPASS) &&
           setsockopt(fresh, SOL_PACKET, PACKET_RX_RING, &ring, sizeof ring) == 0 &&
           setsockopt(fresh, SOL_PACKET, PACKET_TX_RING, &ring, sizeof ring) == 0 &&
           bind(fresh, (const struct sockaddr *)&address, sizeof address) == 0;
}

static bool replace(const struct port *port, const struct driver_queue *old, int *group)
{
    /* The transmit ring follows the receive ring. */
    const size_t size = 2 * (size_t)port->device.frame_size * port->device.frame_count;
    const int fresh = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
    if (fresh < 0)
        return false;
    const bool is_replaced =
        make_alike(fresh, old->socket, &port->device) &&
        (port->queues == 1 || packet_socket_join(fresh, group)) && af_packet_rest(port, fresh) &&
        mmap(old->frames, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fresh, 0) ==
            old->frames &&
        dup3(fresh, old->socket, O_CLOEXEC) == old->socket;
    close(fresh);
    return is_replaced;
}

weir_status af_packet_replace_sockets(const struct port *port, weir_error *error)
{
    struct packet_ring out;
    struct packet_ring in[MAX_PORT_QUEUES];
    if (af_packet_find_ring(&out, port, FOR_OUTPUT, 0, error))
        return error->status;
    /* The kernel starts a new ring at its first frame. */
    bool is_unused = out.driver->next == 0;
    for (uint16_t queue = 0; queue < port->queues; queue++) {
        if (af_packet_find_ring(&in[queue], port, FOR_INPUT, queue, error))
            return error->status;
        is_unused &= in[queue].driver->next == 0;
    }
    int group = NO_GROUP;
    for (uint16_t queue = 0; is_unused && queue < port->queues; queue++)
        if (!replace(port, in[queue].driver, &group))
            return weir_fail_errno(error, "cannot set up the sockets of dpdk:%s",
                                   port->device.name);
    return WEIR_OK;
}
