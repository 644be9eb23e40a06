/* One libpcap handle, and the account of its ring in the kernel: each packet that the kernel offers
 * it between ring_begin and ring_shut is either received or counted as dropped. */
#ifndef IO_LIVE_LIBPCAP_RING_H
#define IO_LIVE_LIBPCAP_RING_H

#include <pcap/pcap.h>

#include "io/live/driver.h"
#include "io/live/packet_socket.h"
#include "io/live/segment_sizes.h"
#include "io/live/segmenter.h"

enum { MILLISECOND = 1000000, SECOND = 1000 * MILLISECOND };

struct ring_settings {
    const char *name;
    uint32_t mtu, snap_length;
    int timeout_ms; /* after which the kernel hands over a partly filled block; 0 for no blocks */
    bool is_any, is_promiscuous, forwards;
};

struct ring {
    _Alignas(64) pcap_t *handle;
    const struct ring_settings *settings;
    struct lane *lane; /* during a receive */

    uint32_t stored, taken; /* by the kernel, and from it. They wrap: only the difference counts */
    uint64_t drops;

    int64_t start;
    uint32_t maybe_early; /* the first packets, which may be from before the start */

    bool is_shut;
    uint64_t quiet_since; /* after the shut */
    weir_error failure;   /* held back until the ring is empty */

    /* Only if it forwards. */
    struct segment_sizes sizes;
    struct segmenter segmenter;
};

/* It takes in nothing yet. `ring` starts zeroed, and is closed even if this fails. */
weir_status ring_open(struct ring *ring, const struct ring_settings *settings, weir_error *error);
void ring_close(struct ring *ring);

/* Rings in the same groups share the packets by flow. Both start as NO_GROUP. */
struct ring_groups {
    int frames, sizes;
};
weir_status ring_join(struct ring *ring, struct ring_groups *groups, weir_error *error);

/* Rings cannot be let in at one instant. So all are let in, and then all begin from one time. */
weir_status ring_admit(struct ring *ring, weir_error *error);
void ring_begin(struct ring *ring, int64_t start);

/* As in inlet_ops. */
enum reception ring_receive(struct ring *ring, struct lane *lane, uint32_t most, weir_error *error);
void ring_shut(struct ring *ring);
uint64_t ring_count_drops(struct ring *ring);

#endif
