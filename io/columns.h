/* The arrays behind a weir_packets view, as a source fills them. */
#ifndef IO_COLUMNS_H
#define IO_COLUMNS_H

#include <weir/packets.h>

struct columns {
    int64_t *time;
    uint32_t *offset, *length, *wire_length;
    uint16_t *interface, *link_type;
    uint8_t *keep, *direction;
};

enum { COLUMNS_BYTES_PER_PACKET = 8 + 3 * 4 + 2 * 2 + 2 };

/* Lays the arrays out in `capacity` * COLUMNS_BYTES_PER_PACKET bytes. */
static inline struct columns columns_in(void *memory, size_t capacity)
{
    struct columns columns;
    columns.time = memory;
    columns.offset = (uint32_t *)(columns.time + capacity);
    columns.length = columns.offset + capacity;
    columns.wire_length = columns.length + capacity;
    columns.interface = (uint16_t *)(columns.wire_length + capacity);
    columns.link_type = columns.interface + capacity;
    columns.keep = (uint8_t *)(columns.link_type + capacity);
    columns.direction = columns.keep + capacity;
    return columns;
}

static inline weir_packets columns_view(const struct columns *columns, const uint8_t *data,
                                        uint32_t first, uint32_t end)
{
    return (weir_packets){
        .count = end - first,
        .data = data,
        .offset = columns->offset + first,
        .length = columns->length + first,
        .wire_length = columns->wire_length + first,
        .time = columns->time + first,
        .interface = columns->interface + first,
        .link_type = columns->link_type + first,
        .keep = columns->keep + first,
        .direction = columns->direction + first,
    };
}

#endif
