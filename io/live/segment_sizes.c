#include "io/live/segment_sizes.h"

#include <errno.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/virtio_net.h>
#include <sys/param.h>
#include <sys/socket.h>

#include <xxhash.h>

#include "io/live/packet_socket.h"

/* The compared bytes start at the IP header, since this socket's frames lack their outer tag. */
enum { COMPARED = 128, LINK_ROOM = 64, QUEUE_SIZE = 16 << 20 };

#define IPV4_SUM "ip[12:2] + ip[14:2] + ip[16:2] + ip[18:2] + udp[4:2]"
#define IPV6_SUM                                                                                   \
    "ip6[8:2] + ip6[10:2] + ip6[12:2] + ip6[14:2] + ip6[16:2] + ip6[18:2] + ip6[20:2] + "          \
    "ip6[22:2] + ip6[24:2] + ip6[26:2] + ip6[28:2] + ip6[30:2] + ip6[32:2] + ip6[34:2] + "         \
    "ip6[36:2] + ip6[38:2] + ip6[44:2]"
/* To libpcap's parser, % has no precedence. */
#define FOLDED(sum) "(((" sum " + 17 - 1) %% 65535) + 1)"
#define CANDIDATES                                                                                 \
    "inbound and (len > %u or (ip proto 17 and " FOLDED(IPV4_SUM) " = udp[6:2]) or "               \
                                                                  "(ip6[6] = 17 and " FOLDED(      \
                                                                      IPV6_SUM) " = ip6[46:2]))"

static bool take_candidates(const struct segment_sizes *sizes, pcap_t *capture)
{
    char text[sizeof CANDIDATES + 16];
    snprintf(text, sizeof text, CANDIDATES, sizes->mtu + ETH_HLEN);
    struct bpf_program program;
    if (pcap_compile(capture, &program, text, true, PCAP_NETMASK_UNKNOWN) != 0) {
        errno = ENOMEM;
        return false;
    }
    for (struct bpf_insn *step = program.bf_insns; step < program.bf_insns + program.bf_len; step++)
        if (step->code == (BPF_RET | BPF_K))
            step->k = MIN(step->k, LINK_ROOM + COMPARED);
    const bool is_set =
        packet_socket_filter(sizes->socket, (struct sock_filter *)program.bf_insns, program.bf_len);
    pcap_freecode(&program);
    return is_set;
}

bool segment_sizes_open(struct segment_sizes *sizes, pcap_t *capture, uint32_t mtu)
{
    *sizes = (struct segment_sizes){socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0), .mtu = mtu};
    if (sizes->socket < 0)
        return false;
    packet_socket_enlarge(sizes->socket, SO_RCVBUF, QUEUE_SIZE);
    struct sockaddr_ll address;
    socklen_t size = sizeof address;
    return setsockopt(sizes->socket, SOL_PACKET, PACKET_VNET_HDR, &(int){1}, sizeof(int)) == 0 &&
           take_candidates(sizes, capture) &&
           getsockname(pcap_fileno(capture), (struct sockaddr *)&address, &size) == 0 &&
           bind(sizes->socket, (struct sockaddr *)&address, sizeof address) == 0;
}

static uint64_t digest_of(const uint8_t *frame, uint32_t ip, uint32_t end)
{
    return XXH3_64bits(frame + ip, MIN(end - ip, COMPARED));
}

/* Fails also for a frame that the kernel cannot describe, as Linux before 6.2 cannot UDP's. */
static bool read_note(const struct segment_sizes *sizes, struct size_note *note)
{
    struct {
        struct virtio_net_hdr offloads;
        uint8_t frame[LINK_ROOM + COMPARED];
    } message;
    ssize_t size = -1;
    /* That the link was down is told once, ahead of any frames. */
    for (errno = ENETDOWN; size < 0 && errno == ENETDOWN;)
        size = recv(sizes->socket, &message, sizeof message, MSG_DONTWAIT);
    if (size < (ssize_t)sizeof message.offloads)
        return false;
    struct cursor at =
        cursor_over(message.frame, (uint32_t)((size_t)size - sizeof message.offloads));
    skip_link_layers(&at, LINK_ETHERNET);
    *note = (struct size_note){digest_of(message.frame, at.begin, at.length),
                               message.offloads.gso_size};
    return true;
}

uint32_t segment_size_of(struct segment_sizes *sizes, const uint8_t *frame, const struct nest *nest)
{
    const struct envelope *outer = nest->each;
    if (nest->end - outer->ip <= sizes->mtu &&
        !(outer->protocol == IP_UDP && offload_is_seeded(frame, outer, nest->end)))
        return 0;
    const uint64_t digest = digest_of(frame, outer->ip, nest->end);
    for (struct size_note *kept = sizes->passed_over; kept < sizes->passed_over + SIZES_KEPT;
         kept++)
        if (kept->digest == digest) {
            kept->digest = 0;
            return kept->size;
        }
    for (struct size_note note; read_note(sizes, &note);) {
        if (note.digest == digest)
            return note.size;
        sizes->passed_over[sizes->next++ % SIZES_KEPT] = note;
    }
    return 0;
}
