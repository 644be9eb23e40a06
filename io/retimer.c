#include "io/retimer.h"

#include <inttypes.h>
#include <stdlib.h>

static bool retime_pcap(const struct capture *capture, uint8_t *record, int64_t time)
{
    const bool is_swapped = capture->is_swapped;
    const bool is_fine = capture->interfaces->tick_nanoseconds == 1;
    /* A fraction of a second or more is unusual, and stays as it is in the first pass. */
    if (time == load_32(record, is_swapped) * NANOSECONDS +
                    load_32(record + 4, is_swapped) * capture->interfaces->tick_nanoseconds)
        return true;
    store_32(record, (uint32_t)(time / NANOSECONDS), is_swapped);
    store_32(record + 4, (uint32_t)(is_fine ? time % NANOSECONDS : time % NANOSECONDS / 1000),
             is_swapped);
    return time / NANOSECONDS <= UINT32_MAX;
}

static bool retime_pcapng(const struct capture *capture, uint8_t *record, int64_t time)
{
    if (time == WEIR_NO_TIME)
        return true;
    const struct pcapng_block block = pcapng_block_at(record, capture->is_swapped);
    const uint32_t id = pcapng_interface_id(block);
    uint64_t ticks = pcapng_ticks(block);
    /* The interface can be unknown only if the file was changed between passes. */
    if (id >= capture->interface_count ||
        !pcapng_advance_ticks(&capture->interfaces[id], &ticks, time))
        return false;
    store_32(record + 12, (uint32_t)(ticks >> 32), block.is_swapped);
    store_32(record + 16, (uint32_t)ticks, block.is_swapped);
    return true;
}

/* Blocks that are not packets. Where a capture is one section, later passes go on in it and add
 * only their packets. */
static weir_status copy_others(struct retimer *retimer, const uint8_t *data, uint32_t at,
                               uint32_t end, weir_error *error)
{
    while (at < end) {
        const struct pcapng_block other = pcapng_block_at(data + at, retimer->capture.is_swapped);
        at += other.size;
        retimer->sections += other.type == SECTION_HEADER;
        if (retimer->sections > 1 && retimer->loop->sections == 1)
            continue;
        if (pcapng_follow(&retimer->capture, other, error))
            return error->status;
        byte_buffer_add(&retimer->records, other.bytes, other.size);
    }
    return WEIR_OK;
}

weir_status retimer_copy(struct retimer *retimer, const struct block *block, weir_error *error)
{
    const weir_packets packets = block->packets;
    struct capture *capture = &retimer->capture;
    struct byte_buffer *records = &retimer->records;
    if (!capture->format && capture_start(capture, retimer->loop->header, error))
        return error->status;
    records->size = retimer->offsets.size = 0;
    uint32_t *offset =
        (uint32_t *)byte_buffer_extend(&retimer->offsets, packets.count * sizeof *offset);
    if (!offset)
        return byte_buffer_check(&retimer->offsets, error);

    uint32_t at = block->data_begin;
    for (uint32_t i = 0; i < packets.count; i++) {
        const uint32_t begin = capture_record_begin(capture, &packets, i);
        if (copy_others(retimer, packets.data, at, begin, error))
            return error->status;
        at = capture_record_end(capture, &packets, i);
        offset[i] = (uint32_t)records->size + packets.offset[i] - begin;
        uint8_t *record = byte_buffer_add(records, packets.data + begin, at - begin);
        if (record && !(capture_is_pcap(capture) ? retime_pcap(capture, record, packets.time[i])
                                                 : retime_pcapng(capture, record, packets.time[i])))
            return weir_fail(error, WEIR_ERROR_FORMAT,
                             "the loop has moved packet %" PRIu64
                             " to a time that its record cannot hold",
                             packets.first_number + i);
    }
    if (copy_others(retimer, packets.data, at, block->data_end, error))
        return error->status;
    retimer->copy = (struct block){packets, .data_end = (uint32_t)records->size};
    retimer->copy.packets.data = records->data;
    retimer->copy.packets.offset = offset;
    return byte_buffer_check(records, error);
}

void retimer_free(struct retimer *retimer)
{
    free(retimer->capture.interfaces);
    byte_buffer_free(&retimer->records);
    byte_buffer_free(&retimer->offsets);
}
