#include "io/recorder.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "io/records.h"

/* Each pair of a packet's interface and link type becomes an interface of the capture. */
struct recorder {
    struct byte_buffer records, offsets;
    struct block copy;
    uint32_t pair_count;
    uint32_t pairs[CAPTURE_MAX_INTERFACES];
    uint16_t likely_id[UINT16_MAX + 1]; /* by a hash of the pair */
};

static const struct interface in_nanoseconds = {
    .time_resolution = 9, .fcs_bytes = UNKNOWN_FCS, .tick_nanoseconds = 1};

weir_status recorder_create(struct recorder **recorder, const uint8_t **header, weir_error *error)
{
    *recorder = calloc(1, sizeof **recorder);
    if (!*recorder)
        return weir_fail_errno(error, "cannot write a capture");
    struct byte_buffer *records = &(*recorder)->records;
    encode_block_end(records, encode_section_start(records));
    *header = records->data;
    return byte_buffer_check(records, error);
}

static void add_interface(struct recorder *recorder, uint16_t number, uint16_t link_type)
{
    char name[8];
    snprintf(name, sizeof name, "%u", number);
    struct interface interface = in_nanoseconds;
    interface.link_type = link_type;
    encode_interface(&recorder->records, &interface, name);
}

/* Gives CAPTURE_MAX_INTERFACES if there are too many. */
static uint32_t id_of(struct recorder *recorder, uint16_t number, uint16_t link_type)
{
    const uint32_t pair = (uint32_t)number << 16 | link_type;
    uint16_t *likely = &recorder->likely_id[(uint16_t)(number + 257 * link_type)];
    if (*likely < recorder->pair_count && recorder->pairs[*likely] == pair)
        return *likely;
    uint32_t id = 0;
    while (id < recorder->pair_count && recorder->pairs[id] != pair)
        id++;
    if (id == recorder->pair_count && id < CAPTURE_MAX_INTERFACES) {
        recorder->pairs[recorder->pair_count++] = pair;
        add_interface(recorder, number, link_type);
    }
    *likely = (uint16_t)id;
    return id;
}

static weir_status add_packet(struct recorder *recorder, const weir_packets *packets, uint32_t i,
                              weir_error *error)
{
    const uint32_t id = id_of(recorder, packets->interface[i], packets->link_type[i]);
    if (packets->time[i] < 0 || id == CAPTURE_MAX_INTERFACES)
        return weir_fail(error, WEIR_ERROR_FORMAT, "a capture cannot hold packet %" PRIu64 ": %s",
                         packets->first_number + i,
                         packets->time[i] < 0 ? "it has no time, or one before 1970"
                                              : "there are too many interfaces");
    const uint32_t offset = (uint32_t)recorder->records.size + MIN_ENHANCED_PACKET - 4;
    byte_buffer_add(&recorder->offsets, &offset, sizeof offset);
    encode_enhanced_packet(&recorder->records, &in_nanoseconds, id, packets, i);
    return WEIR_OK;
}

weir_status recorder_copy(struct recorder *recorder, const struct block **block, weir_error *error)
{
    /* The first copy begins with the section's header. */
    if (recorder->copy.packets.data)
        recorder->records.size = recorder->offsets.size = 0;
    const weir_packets *packets = &(*block)->packets;
    for (uint32_t i = 0; i < packets->count; i++)
        if (add_packet(recorder, packets, i, error))
            return error->status;
    if (byte_buffer_check(&recorder->records, error) ||
        byte_buffer_check(&recorder->offsets, error))
        return error->status;
    if (recorder->records.size > UINT32_MAX)
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "a batch's records pass 4 GiB; use a smaller batch size");

    recorder->copy = (struct block){*packets, .data_end = (uint32_t)recorder->records.size};
    recorder->copy.packets.data = recorder->records.data;
    recorder->copy.packets.offset = (const uint32_t *)recorder->offsets.data;
    *block = &recorder->copy;
    return WEIR_OK;
}

void recorder_destroy(struct recorder *recorder)
{
    if (!recorder)
        return;
    byte_buffer_free(&recorder->records);
    byte_buffer_free(&recorder->offsets);
    free(recorder);
}
