/* Options of Linux's packet sockets, for libpcap's and DPDK's alike. Those that can fail give false
 * and set errno. All of this is inline, for the DPDK module. */
#ifndef IO_LIVE_PACKET_SOCKET_H
#define IO_LIVE_PACKET_SOCKET_H

#include <linux/filter.h>
#include <linux/if_packet.h>
#include <net/if_arp.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

static inline bool packet_socket_filter(int socket, struct sock_filter *steps, size_t count)
{
    const struct sock_fprog program = {(unsigned short)count, steps};
    return setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) == 0;
}

enum admission { ADMIT_NONE, ADMIT_INCOMING, ADMIT_BOTH_WAYS };

/* Loopback and CAN devices show each packet as it leaves and again as it arrives, and only the
 * second is admitted. libpcap would skip the first too, but by then it has taken room in the ring,
 * or been counted as a drop. PACKET_IGNORE_OUTGOING will not serve, since a fan-out group does not
 * heed it.
 */
static inline bool packet_socket_admit(int socket, enum admission admission)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)(SKF_AD_OFF + SKF_AD_PKTTYPE)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PACKET_OUTGOING, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)(SKF_AD_OFF + SKF_AD_HATYPE)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ARPHRD_LOOPBACK, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ARPHRD_CAN, 2, 0),
        BPF_STMT(BPF_RET | BPF_K, admission == ADMIT_BOTH_WAYS ? UINT32_MAX : 0),
        BPF_STMT(BPF_RET | BPF_K, admission != ADMIT_NONE ? UINT32_MAX : 0),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    return packet_socket_filter(socket, steps, sizeof steps / sizeof *steps);
}

enum { NO_GROUP = -1 };

/* Sockets in one group share the packets by flow. `group` starts as NO_GROUP, and the kernel picks
 * an unused one for the first member. */
static inline bool packet_socket_join(int socket, int *group)
{
    const int request = *group == NO_GROUP
                            ? (PACKET_FANOUT_HASH | PACKET_FANOUT_FLAG_UNIQUEID) << 16
                            : PACKET_FANOUT_HASH << 16 | *group;
    if (setsockopt(socket, SOL_PACKET, PACKET_FANOUT, &request, sizeof request) != 0 ||
        getsockopt(socket, SOL_PACKET, PACKET_FANOUT, group, &(socklen_t){sizeof *group}) != 0)
        return false;
    *group &= UINT16_MAX;
    return true;
}

/* Since the last call. Its packets include its drops. */
static inline struct tpacket_stats packet_socket_count(int socket)
{
    struct tpacket_stats since = {0};
    getsockopt(socket, SOL_PACKET, PACKET_STATISTICS, &since, &(socklen_t){sizeof since});
    return since;
}

/* `buffer` is SO_SNDBUF or SO_RCVBUF. Without CAP_NET_ADMIN the system's limit applies. */
static inline void packet_socket_enlarge(int socket, int buffer, int size)
{
    const int forced = buffer == SO_SNDBUF ? SO_SNDBUFFORCE : SO_RCVBUFFORCE;
    if (setsockopt(socket, SOL_SOCKET, forced, &size, sizeof size) != 0)
        setsockopt(socket, SOL_SOCKET, buffer, &size, sizeof size);
}

#endif
