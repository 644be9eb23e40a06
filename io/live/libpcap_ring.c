#include "io/live/libpcap_ring.h"

#include <linux/filter.h>
#include <linux/if_packet.h>
#include <net/if_arp.h>
#include <string.h>
#include <sys/socket.h>

#include "io/clock.h"
#include "io/live/netdev.h"

enum { RING_SIZE = 64 << 20 };

/* How long a shut ring may keep its last block before the packets in it count as lost. */
enum { LAST_BLOCK_PATIENCE = 2 * SECOND };

/* Not through pcap_setfilter, which would also apply it to the packets that are in the ring. */
static bool set_kernel_filter(const struct ring *ring, struct sock_filter *code, size_t size)
{
    const struct sock_fprog program = {(unsigned short)(size / sizeof *code), code};
    return setsockopt(pcap_fileno(ring->handle), SOL_SOCKET, SO_ATTACH_FILTER, &program,
                      sizeof program) == 0;
}

static bool take_nothing(const struct ring *ring)
{
    struct sock_filter code[] = {BPF_STMT(BPF_RET | BPF_K, 0)};
    return set_kernel_filter(ring, code, sizeof code);
}

static weir_status fail_to_activate(const struct ring *ring, int result, weir_error *error)
{
    const char *name = ring->settings->name;
    if (result == PCAP_ERROR_PERM_DENIED || result == PCAP_ERROR_PROMISC_PERM_DENIED)
        return netdev_fail_forbidden(error, "capture on", name);
    if (result == PCAP_ERROR_IFACE_NOT_UP)
        return weir_fail(error, WEIR_ERROR_SYSTEM, "%s is switched off: run `ip link set %s up`",
                         name, name);
    const char *cause = pcap_geterr(ring->handle);
    return weir_fail(error, WEIR_ERROR_SYSTEM, "cannot capture on %s: %s", name,
                     *cause ? cause : pcap_statustostr(result));
}

weir_status ring_open(struct ring *ring, const struct ring_settings *settings, weir_error *error)
{
    char cause[PCAP_ERRBUF_SIZE];
    ring->settings = settings;
    pcap_t *handle = ring->handle = pcap_create(settings->name, cause);
    if (!handle)
        return weir_fail(error, WEIR_ERROR_SYSTEM, "cannot capture on %s: %s", settings->name,
                         cause);
    pcap_set_snaplen(handle, (int)settings->snap_length);
    pcap_set_buffer_size(handle, RING_SIZE);
    pcap_set_promisc(handle, settings->is_promiscuous);
    pcap_set_immediate_mode(handle, settings->timeout_ms == 0);
    /* With a timeout of 0, even a handle that does not block may wait. */
    pcap_set_timeout(handle, settings->timeout_ms ? settings->timeout_ms : 1);

    int result = pcap_set_tstamp_precision(handle, PCAP_TSTAMP_PRECISION_NANO);
    if (result >= 0)
        result = pcap_activate(handle);
    if (result >= 0)
        result = pcap_setnonblock(handle, true, cause);
    if (result >= 0 && settings->is_any)
        result = pcap_set_datalink(handle, DLT_LINUX_SLL2);
    if (result < 0)
        return fail_to_activate(ring, result, error);
    if (!take_nothing(ring))
        return weir_fail_errno(error, "cannot set a socket filter on %s", settings->name);
    return WEIR_OK;
}

void ring_close(struct ring *ring)
{
    if (ring->handle)
        pcap_close(ring->handle);
}

weir_status ring_join(struct ring *ring, int *group, weir_error *error)
{
    /* The kernel picks an unused id for the first member. */
    const int request = *group == NO_GROUP
                            ? (PACKET_FANOUT_HASH | PACKET_FANOUT_FLAG_UNIQUEID) << 16
                            : PACKET_FANOUT_HASH << 16 | *group;
    const int socket = pcap_fileno(ring->handle);
    int joined = 0;
    socklen_t size = sizeof joined;
    if (setsockopt(socket, SOL_PACKET, PACKET_FANOUT, &request, sizeof request) != 0 ||
        getsockopt(socket, SOL_PACKET, PACKET_FANOUT, &joined, &size) != 0)
        return weir_fail_errno(error, "cannot spread %s over several queues", ring->settings->name);
    *group = joined & UINT16_MAX;
    return WEIR_OK;
}

/* Loopback and CAN devices show each packet as it leaves and again as it arrives. libpcap would
 * skip the first, but by then it has taken room in the ring, or been counted as a drop.
 * PACKET_IGNORE_OUTGOING will not serve, since a fan-out group does not heed it. */
weir_status ring_admit(struct ring *ring, weir_error *error)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)(SKF_AD_OFF + SKF_AD_PKTTYPE)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PACKET_OUTGOING, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)(SKF_AD_OFF + SKF_AD_HATYPE)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ARPHRD_LOOPBACK, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ARPHRD_CAN, 2, 0),
        BPF_STMT(BPF_RET | BPF_K, ring->settings->forwards ? 0 : MAX_LIVE_FRAME),
        BPF_STMT(BPF_RET | BPF_K, MAX_LIVE_FRAME),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    if (!set_kernel_filter(ring, code, sizeof code))
        return weir_fail_errno(error, "cannot set a socket filter on %s", ring->settings->name);
    return WEIR_OK;
}

/* The kernel's 32-bit counts restart at each reading. pcap_stats would add them up in 32 bits, and
 * read two files of /sys each time. */
uint64_t ring_count_drops(struct ring *ring)
{
    struct tpacket_stats counts;
    socklen_t size = sizeof counts;
    if (getsockopt(pcap_fileno(ring->handle), SOL_PACKET, PACKET_STATISTICS, &counts, &size) == 0) {
        ring->stored += counts.tp_packets - counts.tp_drops;
        ring->drops += counts.tp_drops;
    }
    return ring->drops;
}

void ring_begin(struct ring *ring, int64_t start)
{
    ring_count_drops(ring);
    ring->drops = 0;
    ring->start = start;
    ring->maybe_early = ring->stored;
}

static void take_packet(u_char *context, const struct pcap_pkthdr *header, const u_char *frame)
{
    struct ring *ring = (struct ring *)context;
    const int64_t time = header->ts.tv_sec * (int64_t)SECOND + header->ts.tv_usec;
    ring->taken++;
    if (ring->maybe_early) {
        ring->maybe_early--;
        if (time < ring->start)
            return;
    }
    const struct ring_settings *settings = ring->settings;
    const bool is_unfinished =
        settings->forwards && checksum_is_unfinished(header, frame, settings->timeout_ms != 0);
    if (is_unfinished && header->caplen > settings->mtu &&
        segmenter_take(&ring->segmenter, time, frame, header->caplen, settings->mtu)) {
        pcap_breakloop(ring->handle); /* its segments come before the next packet */
        return;
    }
    uint8_t *copy = lane_add(ring->lane, time, header->caplen, header->len, WEIR_NO_DIRECTION);
    memcpy(copy, frame, header->caplen);
    if (is_unfinished)
        checksum_finish(copy, header->caplen);
}

void ring_shut(struct ring *ring)
{
    if (!ring->is_shut && !take_nothing(ring) && ring->failure.status == WEIR_OK)
        weir_fail_errno(&ring->failure, "cannot stop the capture on %s", ring->settings->name);
    ring->is_shut = true;
}

static void note_failure(struct ring *ring)
{
    struct sockaddr_ll address = {0};
    socklen_t size = sizeof address;
    getsockname(pcap_fileno(ring->handle), (struct sockaddr *)&address, &size);
    /* libpcap may miss the name a moment before the socket loses its interface. */
    if (address.sll_ifindex < 0 ||
        (!ring->settings->is_any && !if_nametoindex(ring->settings->name)))
        netdev_fail_gone(&ring->failure, ring->settings->name);
    else
        weir_fail(&ring->failure, WEIR_ERROR_SYSTEM, "cannot capture on %s: %s",
                  ring->settings->name, pcap_geterr(ring->handle));
    ring_shut(ring);
}

/* The kernel's count tells whether a partly filled block is still to come. */
static bool is_drained(struct ring *ring)
{
    ring_count_drops(ring);
    if (ring->stored == ring->taken)
        return true;
    const uint64_t now = nanoseconds_now();
    if (!ring->quiet_since)
        ring->quiet_since = now;
    if (now - ring->quiet_since < LAST_BLOCK_PATIENCE)
        return false;
    ring->drops += ring->stored - ring->taken;
    ring->taken = ring->stored;
    return true;
}

enum reception ring_receive(struct ring *ring, struct lane *lane, uint32_t most, weir_error *error)
{
    if (segmenter_give(&ring->segmenter, lane, most))
        return RECEIVED_SOME;
    ring->lane = lane;
    const int count = pcap_dispatch(ring->handle, (int)most, take_packet, (u_char *)ring);
    if (count > 0 || count == PCAP_ERROR_BREAK) {
        ring->quiet_since = 0;
        return RECEIVED_SOME;
    }
    if (count < 0 && ring->failure.status == WEIR_OK)
        note_failure(ring);
    if (!ring->is_shut || !is_drained(ring))
        return RECEIVED_ALL;
    if (ring->failure.status == WEIR_OK)
        return RECEIVED_LAST;
    *error = ring->failure;
    return RECEPTION_FAILED;
}
