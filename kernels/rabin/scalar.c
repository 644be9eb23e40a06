/* The reference: rolls one window along each packet with two tables. */
#include "kernels/rabin/scan.h"

static uint64_t append(const struct rabin *rabin, uint64_t fingerprint, uint8_t newest)
{
    return (fingerprint << 8 | newest) ^ rabin->tables.reduce[fingerprint >> (rabin->degree - 8)];
}

static uint64_t roll(const struct rabin *rabin, uint64_t fingerprint, const uint8_t *oldest,
                     uint32_t window)
{
    return append(rabin, fingerprint, oldest[window]) ^ rabin->tables.expire[*oldest];
}

static size_t scan_packet(const struct rabin *rabin, struct rabin_cursor *cursor, weir_hit *hits,
                          size_t capacity)
{
    const uint8_t *data = cursor->packets->data;
    const uint32_t window = rabin->settings.window;
    const uint32_t packet = cursor->next_packet - 1;
    const uint32_t end = cursor->end;
    uint32_t at = cursor->at;

    uint64_t fingerprint = 0;
    for (uint32_t i = 0; i < window; i++)
        fingerprint = append(rabin, fingerprint, data[at + i]);

    size_t count = 0;
    for (; at < end && count < capacity; at++) {
        if ((fingerprint & rabin->select_mask) == 0 &&
            !rabin_quota_is_spent(&cursor->quota, packet, rabin->settings.max_per_packet)) {
            rabin_quota_take(&cursor->quota, packet);
            hits[count++] = (weir_hit){fingerprint, packet, at - cursor->packets->offset[packet]};
        }
        fingerprint = roll(rabin, fingerprint, data + at, window);
    }
    cursor->at = at;
    return count;
}

size_t rabin_scan_scalar(const struct rabin *rabin, struct rabin_cursor *cursor, weir_hit *hits,
                         size_t capacity)
{
    size_t count = 0;
    while (count < capacity && rabin_cursor_has_windows(rabin, cursor))
        count += scan_packet(rabin, cursor, hits + count, capacity - count);
    return count;
}

uint32_t list_anchors_scalar(const struct rabin *rabin, const uint8_t *bytes, uint32_t size,
                             uint32_t *offsets, uint64_t *fingerprints)
{
    uint64_t fingerprint = 0;
    for (uint32_t i = 0; i < ANCHOR_WINDOW; i++)
        fingerprint = append(rabin, fingerprint, bytes[i]);

    uint32_t count = 0;
    for (uint32_t group = 0; windows_of_group(group, size) != 0; group += ANCHOR_GROUP) {
        uint64_t of_window[ANCHOR_GROUP];
        uint32_t selected = 0;
        for (uint32_t i = 0; i < ANCHOR_GROUP; i++) {
            of_window[i] = fingerprint;
            selected |= (uint32_t)((fingerprint & rabin->select_mask) == 0) << i;
            fingerprint = roll(rabin, fingerprint, bytes + group + i, ANCHOR_WINDOW);
        }
        for (uint32_t left = anchors_of_group(selected & windows_of_group(group, size)); left != 0;
             left &= left - 1) {
            offsets[count] = group + (uint32_t)__builtin_ctz(left);
            fingerprints[count++] = of_window[__builtin_ctz(left)];
        }
    }
    return count;
}
