#ifndef KERNELS_RABIN_CURSOR_H
#define KERNELS_RABIN_CURSOR_H

#include <weir/packets.h>

#include "kernels/rabin/rabin.h"

/* How far a batch has been scanned. Start with `packets` and `may_only_count` set, and the
 * rest zero. */
struct rabin_cursor {
    const weir_packets *packets;
    uint32_t next_packet;
    uint32_t at, end; /* the window starts left in the packet before that, as offsets in `data` */
    struct rabin_quota quota;
    uint64_t payload_bytes;

    /* Lets a kernel count hits in place of storing them, if their fingerprint is zero. */
    bool may_only_count;
    uint64_t counted;
};

#endif
