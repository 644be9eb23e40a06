/* The reference: rolls one window along each packet with two tables. */
#include "kernels/rabin/scan.h"

static uint64_t append(const struct rabin *rabin, uint64_t fingerprint, uint8_t newest)
{
    return (fingerprint << 8 | newest) ^ rabin->tables.reduce[fingerprint >> (rabin->degree - 8)];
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
        fingerprint =
            append(rabin, fingerprint, data[at + window]) ^ rabin->tables.expire[data[at]];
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
