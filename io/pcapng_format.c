/* The pcapng format: sections of blocks, each with its length before and after it. */
#include <inttypes.h>

#include "io/pcapng.h"

__extension__ typedef __int128 wide_int;

static uint32_t min_size_of(uint32_t type)
{
    switch (type) {
    case ENHANCED_PACKET:
    case OBSOLETE_PACKET:
        return MIN_ENHANCED_PACKET;
    case SIMPLE_PACKET:
        return MIN_SIMPLE_PACKET;
    case INTERFACE_DESCRIPTION:
        return MIN_INTERFACE_DESCRIPTION;
    case SECTION_HEADER:
        return MIN_SECTION_HEADER;
    default:
        return MIN_BLOCK;
    }
}

static weir_status read_byte_order(const uint8_t *section, bool *is_swapped, weir_error *error)
{
    *is_swapped = load_32(section + 8, false) != BYTE_ORDER_MAGIC;
    if (load_32(section + 8, *is_swapped) != BYTE_ORDER_MAGIC)
        return weir_fail(error, WEIR_ERROR_DAMAGED, "a section header has no byte-order magic");
    return WEIR_OK;
}

static weir_status check_size(uint32_t type, uint32_t size, weir_error *error)
{
    if (size > WEIR_MAX_RECORD)
        return weir_fail(error, WEIR_ERROR_DAMAGED,
                         "a block of %" PRIu32 " bytes is over the limit of 16 MiB", size);
    if (size % 4 != 0 || size < min_size_of(type))
        return weir_fail(error, WEIR_ERROR_DAMAGED,
                         "a block of type %#" PRIx32 " cannot be %" PRIu32 " bytes long", type,
                         size);
    return WEIR_OK;
}

/* A time that 64 bits of nanoseconds cannot hold becomes the nearest that they can. */
static int64_t time_of(const struct interface *interface, uint64_t ticks)
{
    wide_int time = (wide_int)ticks * interface->tick_nanoseconds;
    if (interface->tick_nanoseconds == 0) {
        uint8_t exponent = interface->time_resolution % BINARY_RESOLUTION;
        time = (wide_int)ticks * NANOSECONDS;
        if (interface->time_resolution & BINARY_RESOLUTION)
            time >>= exponent;
        else
            for (; exponent > 0 && time > 0; exponent--)
                time /= 10;
    }
    time += (wide_int)interface->time_offset * NANOSECONDS;
    if (time > INT64_MAX)
        return INT64_MAX;
    return time < -INT64_MAX ? -INT64_MAX : (int64_t)time;
}

bool pcapng_advance_ticks(const struct interface *interface, uint64_t *ticks, int64_t time)
{
    const uint64_t shift = (uint64_t)time - (uint64_t)time_of(interface, *ticks);
    if (interface->tick_nanoseconds != 0)
        return !__builtin_add_overflow(*ticks, shift / (uint64_t)interface->tick_nanoseconds,
                                       ticks);
    wide_int scaled = shift;
    for (int exponent = interface->time_resolution % BINARY_RESOLUTION; exponent > 0; exponent--) {
        scaled *= interface->time_resolution & BINARY_RESOLUTION ? 2 : 10;
        if (scaled > (wide_int)UINT64_MAX * NANOSECONDS)
            return false;
    }
    return !__builtin_add_overflow(*ticks, (uint64_t)(scaled / NANOSECONDS), ticks);
}

bool pcapng_time_is_exact(const struct interface *interface, uint64_t ticks)
{
    if (interface->tick_nanoseconds != 0)
        return true;
    /* Both 2 and 10 divide a billion nine times. */
    const uint64_t base = interface->time_resolution & BINARY_RESOLUTION ? 2 : 10;
    int exponent = interface->time_resolution % BINARY_RESOLUTION;
    for (; exponent > 9 && ticks % base == 0; exponent--)
        ticks /= base;
    return exponent == 9;
}

static uint32_t interface_of(const struct capture *capture, const uint8_t *block, uint32_t type)
{
    return pcapng_interface_id((struct pcapng_block){block, type, 0, capture->is_swapped});
}

static uint8_t direction_of(struct pcapng_block block)
{
    uint8_t direction = pcapng_packet_flags(block) & 3;
    return direction <= WEIR_OUTBOUND ? direction : WEIR_NO_DIRECTION;
}

static bool is_packet(uint32_t type)
{
    return type == ENHANCED_PACKET || type == SIMPLE_PACKET || type == OBSOLETE_PACKET;
}

/* A filter is compiled at an interface's first packet, so an idle one cannot make it fail. */
static bool lacks_program(const struct capture *capture, uint32_t id)
{
    return capture->filter && id < capture->interface_count && !capture->interfaces[id].program;
}

static weir_status add_packet(const struct capture *capture, struct walk *walk, uint32_t type,
                              uint32_t size, weir_error *error)
{
    const uint8_t *block = walk->data + walk->at;
    const bool is_swapped = capture->is_swapped;
    const struct pcapng_block whole = {block, type, size, is_swapped};
    uint32_t id = pcapng_interface_id(whole);
    if (id >= capture->interface_count)
        return weir_fail(error, WEIR_ERROR_DAMAGED,
                         "a packet is from interface %" PRIu32 ", which is not described", id);
    const struct interface *interface = &capture->interfaces[id];

    struct packet_record packet = {
        .offset = walk->at + min_size_of(type) - 4,
        .time = WEIR_NO_TIME,
        .interface = (uint16_t)id,
    };
    if (type == SIMPLE_PACKET) {
        packet.length = packet.wire_length = load_32(block + 8, is_swapped);
        if (interface->snap_length != 0 && interface->snap_length < packet.length)
            packet.length = interface->snap_length;
    } else {
        packet.time = time_of(interface, pcapng_ticks(whole));
        packet.length = load_32(block + 20, is_swapped);
        packet.wire_length = load_32(block + 24, is_swapped);
    }
    if (packet.length > size - min_size_of(type))
        return weir_fail(error, WEIR_ERROR_DAMAGED,
                         "a packet of %" PRIu32 " bytes does not fit its block of %" PRIu32,
                         packet.length, size);
    if (size > MIN_ENHANCED_PACKET + padded(packet.length))
        packet.direction = direction_of(whole);
    walk_add(walk, interface, packet);
    return WEIR_OK;
}

static enum walk_stop walk_blocks(const struct capture *capture, struct walk *walk,
                                  weir_error *error)
{
    while (walk_has(walk, MIN_BLOCK)) {
        const uint8_t *block = walk->data + walk->at;
        bool is_swapped = capture->is_swapped;
        uint32_t type = load_32(block, is_swapped);
        if (type == SECTION_HEADER && read_byte_order(block, &is_swapped, error))
            return WALK_FAILED;
        uint32_t size = load_32(block + 4, is_swapped);
        if (check_size(type, size, error))
            return WALK_FAILED;
        if (!walk_has(walk, size))
            break;
        uint32_t closing_size = load_32(block + size - 4, is_swapped);
        if (closing_size != size) {
            weir_fail(error, WEIR_ERROR_DAMAGED,
                      "a block's length is %" PRIu32 " at its start and %" PRIu32 " at its end",
                      size, closing_size);
            return WALK_FAILED;
        }

        if (type == SECTION_HEADER || type == INTERFACE_DESCRIPTION ||
            (is_packet(type) && lacks_program(capture, interface_of(capture, block, type))))
            return WALK_AT_DEFINITION;
        if (is_packet(type) && add_packet(capture, walk, type, size, error))
            return WALK_FAILED;
        walk->at += size;
    }
    return WALK_AT_END;
}

static weir_status define_section(struct capture *capture, const uint8_t *block, weir_error *error)
{
    if (read_byte_order(block, &capture->is_swapped, error))
        return error->status;
    uint16_t major_version = load_16(block + 12, capture->is_swapped);
    uint16_t minor_version = load_16(block + 14, capture->is_swapped);
    /* Some writers have put 1.2 for 1.0. */
    if (major_version != 1 || (minor_version != 0 && minor_version != 2))
        return weir_fail(error, WEIR_ERROR_FORMAT, "pcapng version %u.%u is not supported",
                         major_version, minor_version);
    capture->interface_count = 0;
    return WEIR_OK;
}

static int64_t whole_nanoseconds_in_tick(uint8_t resolution)
{
    int64_t nanoseconds = NANOSECONDS;
    int64_t base = resolution & BINARY_RESOLUTION ? 2 : 10;
    for (int exponent = resolution % BINARY_RESOLUTION; exponent > 0; exponent--)
        nanoseconds = nanoseconds % base == 0 ? nanoseconds / base : 0;
    return nanoseconds;
}

/* Passing over a bad one would give every packet a wrong time. */
static weir_status check_time_option(const struct options *options, uint32_t *codes_seen,
                                     weir_error *error)
{
    const bool is_offset = options->code == OPTION_TIME_OFFSET;
    if (!is_offset && options->code != OPTION_TIME_RESOLUTION)
        return WEIR_OK;
    const char *name = is_offset ? "offset" : "resolution";
    if (options->length != (is_offset ? 8 : 1))
        return weir_fail(error, WEIR_ERROR_DAMAGED,
                         "an interface's time %s cannot be %u bytes long", name, options->length);
    if (*codes_seen >> options->code & 1)
        return weir_fail(error, WEIR_ERROR_DAMAGED, "an interface has two time %ss", name);
    *codes_seen |= 1U << options->code;
    return WEIR_OK;
}

static weir_status define_interface(struct capture *capture, const uint8_t *block,
                                    weir_error *error)
{
    const bool is_swapped = capture->is_swapped;
    struct interface interface = {
        .link_type = load_16(block + 8, is_swapped),
        .snap_length = load_32(block + 12, is_swapped),
        .time_resolution = 6,
        .fcs_bytes = UNKNOWN_FCS,
    };
    struct options options = options_of(pcapng_block_at(block, is_swapped));
    for (uint32_t codes_seen = 0; options_step(&options);) {
        if (check_time_option(&options, &codes_seen, error))
            return error->status;
        if (options.code == OPTION_TIME_RESOLUTION)
            interface.time_resolution = *options.value;
        /* The specification says bits, but its example and many writers give bytes. */
        if (options.code == OPTION_FCS_LENGTH && options.length == 1)
            interface.fcs_bytes = *options.value < 8 ? *options.value : *options.value / 8;
        if (options.code == OPTION_TIME_OFFSET) {
            uint64_t seconds;
            memcpy(&seconds, options.value, sizeof seconds);
            interface.time_offset = (int64_t)(is_swapped ? bswap_64(seconds) : seconds);
        }
    }
    if (options.is_cut)
        return weir_fail(error, WEIR_ERROR_DAMAGED,
                         "an interface's option runs past the end of its block");
    interface.tick_nanoseconds = whole_nanoseconds_in_tick(interface.time_resolution);
    return capture_add_interface(capture, &interface, error);
}

static weir_status define(struct capture *capture, struct walk *walk, weir_error *error)
{
    const uint8_t *block = walk->data + walk->at;
    uint32_t type = load_32(block, capture->is_swapped);
    if (is_packet(type)) {
        struct interface *interface = &capture->interfaces[interface_of(capture, block, type)];
        return filter_compile(capture->filter, interface->link_type, capture->is_swapped,
                              &interface->program, error);
    }
    weir_status status = type == SECTION_HEADER ? define_section(capture, block, error)
                                                : define_interface(capture, block, error);
    if (status == WEIR_OK)
        walk->at += load_32(block + 4, capture->is_swapped);
    return status;
}

weir_status pcapng_follow(struct capture *capture, struct pcapng_block block, weir_error *error)
{
    if (block.type == SECTION_HEADER)
        return define_section(capture, block.bytes, error);
    return block.type == INTERFACE_DESCRIPTION ? define_interface(capture, block.bytes, error)
                                               : WEIR_OK;
}

static weir_status start(struct capture *capture, const uint8_t *header, uint32_t *header_size,
                         weir_error *error)
{
    *header_size = 0;
    return define_section(capture, header, error);
}

static uint32_t probe(const struct capture *capture, const uint8_t *block)
{
    /* The registered types that commonly stand between packets end at decryption secrets. */
    uint32_t type = load_32(block, capture->is_swapped);
    if (type == 0 || type > DECRYPTION_SECRETS)
        return 0;
    uint32_t size = load_32(block + 4, capture->is_swapped);
    bool is_sound = size % 4 == 0 && size >= min_size_of(type) && size <= 1024 * 1024 &&
                    interface_of(capture, block, type) < capture->interface_count;
    return is_sound ? size : 0;
}

const struct capture_format *pcapng_format_of(const uint8_t *magic)
{
    static const struct capture_format format = {
        .start = start,
        .walk = walk_blocks,
        .define = define,
        .probe = probe,
    };
    return load_32(magic, false) == SECTION_HEADER ? &format : NULL;
}
