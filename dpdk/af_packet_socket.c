#include "dpdk/af_packet_socket.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_ethdev.h>

/* The driver has no call for this, but its queue starts with the descriptor. */
int af_packet_socket(const struct port *port, uint16_t queue, weir_error *error)
{
    const int *private = rte_eth_fp_ops[port->id].rxq.data[queue];
    struct sockaddr_ll address = {0};
    if (private &&
        getsockname(*private, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0 &&
        address.sll_family == AF_PACKET)
        return *private;
    weir_fail(error, WEIR_ERROR_SYSTEM,
              "cannot find the socket of dpdk:%s in this DPDK; name the interface %s in its place",
              port->device.name, port->device.reads);
    return -1;
}

/* PACKET_IGNORE_OUTGOING would have no effect in a fan-out group. */
bool af_packet_admit(int socket, bool incoming, bool outgoing)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_B | BPF_ABS, (uint32_t)(SKF_AD_OFF + SKF_AD_PKTTYPE)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PACKET_OUTGOING, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, outgoing ? UINT32_MAX : 0),
        BPF_STMT(BPF_RET | BPF_K, incoming ? UINT32_MAX : 0),
    };
    const struct sock_fprog program = {RTE_DIM(steps), steps};
    return setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) == 0;
}

/* Where the driver has mapped the socket's rings, or NULL. */
static void *find_mapping(int socket, size_t size)
{
    struct stat file;
    FILE *maps = fstat(socket, &file) == 0 ? fopen("/proc/self/maps", "re") : NULL;
    if (!maps)
        return NULL;
    char name[64];
    snprintf(name, sizeof name, " socket:[%ju]\n", (uintmax_t)file.st_ino);
    uintptr_t found = 0;
    for (char line[512]; !found && fgets(line, sizeof line, maps);) {
        char *rest;
        const uintptr_t begin = strtoul(line, &rest, 16);
        if (strstr(line, name) && strtoul(rest + 1, NULL, 16) - begin == size)
            found = begin;
    }
    fclose(maps);
    errno = ENOENT;
    return (void *)found; // NOLINT(performance-no-int-to-ptr): the kernel gives it as text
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
    return address.sll_ifindex && af_packet_admit(fresh, false, false) &&
           copy_option(fresh, old, PACKET_VERSION) && copy_option(fresh, old, PACKET_LOSS) &&
           copy_option(fresh, old, PACKET_QDISC_BYPASS) &&
           setsockopt(fresh, SOL_PACKET, PACKET_RX_RING, &ring, sizeof ring) == 0 &&
           setsockopt(fresh, SOL_PACKET, PACKET_TX_RING, &ring, sizeof ring) == 0 &&
           bind(fresh, (const struct sockaddr *)&address, sizeof address) == 0;
}

/* The first to join makes the group, and sets `group` for the rest. */
static bool join(int socket, uint32_t *group)
{
    if (setsockopt(socket, SOL_PACKET, PACKET_FANOUT, group, sizeof *group) != 0 ||
        getsockopt(socket, SOL_PACKET, PACKET_FANOUT, group, &(socklen_t){sizeof *group}) != 0)
        return false;
    *group = (*group & UINT16_MAX) | PACKET_FANOUT_HASH << 16;
    return true;
}

static bool replace(struct port *port, uint16_t queue, int old, int fresh, uint32_t *group)
{
    /* The transmit ring follows the receive ring. */
    const size_t size = 2 * (size_t)port->device.frame_size * port->device.frame_count;
    void *rings = find_mapping(old, size);
    port->rings[queue].frames = rings;
    return rings && make_alike(fresh, old, &port->device) &&
           (port->queues == 1 || join(fresh, group)) &&
           mmap(rings, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fresh, 0) == rings &&
           dup3(fresh, old, O_CLOEXEC) == old;
}

weir_status af_packet_replace_sockets(struct port *port, weir_error *error)
{
    uint32_t group = (uint32_t)(PACKET_FANOUT_HASH | PACKET_FANOUT_FLAG_UNIQUEID) << 16;
    weir_status status = WEIR_OK;
    for (uint16_t queue = 0; status == WEIR_OK && queue < port->queues; queue++) {
        const int old = af_packet_socket(port, queue, error);
        if (old < 0)
            return error->status;
        const int fresh = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
        if (fresh < 0 || !replace(port, queue, old, fresh, &group))
            status =
                weir_fail_errno(error, "cannot set up the sockets of dpdk:%s", port->device.name);
        if (fresh >= 0)
            close(fresh);
    }
    return status;
}
