/* The CPU kernels: one signature, and a file for each instruction set. */
#ifndef KERNELS_RABIN_SCAN_H
#define KERNELS_RABIN_SCAN_H

#include <stddef.h>

#include <weir/engine.h>
#include <weir/packets.h>

#include "kernels/packet/payload.h"
#include "kernels/rabin/anchors.h"
#include "kernels/rabin/cursor.h"

/* The least room for hits that a kernel may be given. */
enum { RABIN_MIN_CAPACITY = 16384 };

/* Stores the next hits, in order, and returns how many. It stops early when `hits` may fill. */
typedef size_t rabin_scanner(const struct rabin *rabin, struct rabin_cursor *cursor, weir_hit *hits,
                             size_t capacity);

rabin_scanner rabin_scan_scalar, rabin_scan_avx2, rabin_scan_avx2_wide, rabin_scan_avx512;

struct rabin_variant {
    const char *name;
    weir_isa isa;
    const char *needs;
    rabin_scanner *scan; /* NULL if this processor cannot run it */
    anchor_lister *list_anchors;
};

enum { RABIN_VARIANTS = 4 };

/* Slowest first. */
struct rabin_variant rabin_variant(size_t index);

/* The fastest variant of `isa` that runs here, or else the least demanding one. */
struct rabin_variant rabin_best_variant(weir_isa isa);

/* Moves on to a packet with windows left, if the cursor is not in one. False at the batch's end. */
ALWAYS_INLINE bool rabin_cursor_has_windows(const struct rabin *rabin, struct rabin_cursor *cursor)
{
    const weir_packets *packets = cursor->packets;
    while (cursor->at == cursor->end) {
        if (cursor->next_packet == packets->count)
            return false;
        uint32_t i = cursor->next_packet++;
        if (!packets->keep[i])
            continue;

        struct span span = {0, packets->length[i]};
        if (!rabin->settings.whole_frame)
            span = packet_payload(packets->data + packets->offset[i], packets->length[i],
                                  link_kind_of(packets->link_type[i]));
        cursor->payload_bytes += span.end - span.begin;
        if (span.end - span.begin < rabin->settings.window)
            continue;
        cursor->at = packets->offset[i] + span.begin;
        cursor->end = packets->offset[i] + span.end - rabin->settings.window + 1;
    }
    return true;
}

#endif
