#include "io/live/libpcap_ring.h"

#include <linux/if_ether.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "io/clock.h"
#include "io/live/netdev.h"

enum { RING_SIZE = 64 << 20 };

/* How long a shut ring may keep its last block before the packets in it count as lost. */
enum { LAST_BLOCK_PATIENCE = 2 * SECOND };

/* Not through pcap_setfilter, which would also apply it to the packets that are in the ring. */
static bool admit(const struct ring *ring, enum admission admission)
{
    return packet_socket_admit(pcap_fileno(ring->handle), admission);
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
    ring->sizes.socket = -1;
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
    if (!admit(ring, ADMIT_NONE))
        return weir_fail_errno(error, "cannot set a socket filter on %s", settings->name);
    if (settings->forwards && pcap_datalink(handle) == DLT_EN10MB &&
        !segment_sizes_open(&ring->sizes, handle, settings->mtu))
        return weir_fail_errno(error, "cannot watch the offloads of %s", settings->name);
    return WEIR_OK;
}

void ring_close(struct ring *ring)
{
    if (!ring->handle)
        return;
    pcap_close(ring->handle);
    if (ring->sizes.socket >= 0)
        close(ring->sizes.socket);
}

weir_status ring_join(struct ring *ring, struct ring_groups *groups, weir_error *error)
{
    if (!packet_socket_join(pcap_fileno(ring->handle), &groups->frames) ||
        (ring->sizes.socket >= 0 && !packet_socket_join(ring->sizes.socket, &groups->sizes)))
        return weir_fail_errno(error, "cannot spread %s over several queues", ring->settings->name);
    return WEIR_OK;
}

weir_status ring_admit(struct ring *ring, weir_error *error)
{
    if (!admit(ring, ring->settings->forwards ? ADMIT_INCOMING : ADMIT_BOTH_WAYS))
        return weir_fail_errno(error, "cannot set a socket filter on %s", ring->settings->name);
    return WEIR_OK;
}

/* The kernel's 32-bit counts restart at each reading. pcap_stats would add them up in 32 bits, and
 * read two files of /sys each time. */
uint64_t ring_count_drops(struct ring *ring)
{
    const struct tpacket_stats since = packet_socket_count(pcap_fileno(ring->handle));
    ring->stored += since.tp_packets - since.tp_drops;
    return ring->drops += since.tp_drops;
}

void ring_begin(struct ring *ring, int64_t start)
{
    ring_count_drops(ring);
    ring->drops = 0;
    ring->start = start;
    ring->maybe_early = ring->stored;
}

/* The kernel's record comes a fixed distance before the frame, or 4 bytes more where libpcap has
 * not put back a tag. */
static const void *record_before(const uint8_t *frame, size_t record_size)
{
    enum { LINK_ROOM = 16, RECORD_ALIGNMENT = 8 };
    const size_t to_address = roundup(record_size, (size_t)TPACKET_ALIGNMENT);
    const size_t to_network_header =
        roundup(to_address + sizeof(struct sockaddr_ll) + LINK_ROOM, (size_t)TPACKET_ALIGNMENT);
    const uint8_t *near = frame + ETH_HLEN - to_network_header;
    return near - (uintptr_t)near % RECORD_ALIGNMENT;
}

/* libpcap does not pass the flag on. The time proves that the record was found. */
static bool is_unfinished(const struct ring *ring, const struct pcap_pkthdr *header,
                          const uint8_t *frame)
{
    if (ring->settings->timeout_ms != 0) {
        const struct tpacket3_hdr *record = record_before(frame, sizeof *record);
        return record->tp_status & TP_STATUS_CSUMNOTREADY && record->tp_nsec == header->ts.tv_usec;
    }
    const struct tpacket2_hdr *record = record_before(frame, sizeof *record);
    return record->tp_status & TP_STATUS_CSUMNOTREADY && record->tp_nsec == header->ts.tv_usec;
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
    struct nest nest;
    const bool is_offloaded = ring->settings->forwards && is_unfinished(ring, header, frame) &&
                              offload_find(frame, header->caplen, &nest);
    if (is_offloaded &&
        segmenter_take(&ring->segmenter, time, frame, &nest,
                       segment_size_of(&ring->sizes, frame, &nest), ring->settings->mtu)) {
        pcap_breakloop(ring->handle); /* its segments come before the next packet */
        return;
    }
    uint8_t *copy = lane_add(ring->lane, time, header->caplen, header->len, WEIR_NO_DIRECTION);
    memcpy(copy, frame, header->caplen);
    if (is_offloaded)
        offload_finish(copy, &nest);
}

void ring_shut(struct ring *ring)
{
    if (!ring->is_shut && !admit(ring, ADMIT_NONE) && ring->failure.status == WEIR_OK)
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
