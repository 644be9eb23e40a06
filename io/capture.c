/* What the capture formats share. */
#include "io/capture.h"

#include <stdlib.h>

enum { CONVINCING_CHAIN = 4 };

weir_status capture_start(struct capture *capture, const uint8_t *header, weir_error *error)
{
    const struct capture_format *pcap = pcap_format_of(header);
    uint32_t header_size;
    capture->format = pcap ? pcap : pcapng_format_of(header);
    return capture->format->start(capture, header, &header_size, error);
}

weir_status capture_add_interface(struct capture *capture, const struct interface *interface,
                                  weir_error *error)
{
    if (capture->interface_count == CAPTURE_MAX_INTERFACES)
        return weir_fail(error, WEIR_ERROR_DAMAGED, "a section has more than %d interfaces",
                         CAPTURE_MAX_INTERFACES);
    if (capture->interface_count == capture->interface_capacity) {
        uint32_t capacity = 2 * capture->interface_capacity + 1;
        struct interface *grown = reallocarray(capture->interfaces, capacity, sizeof *grown);
        if (!grown)
            return weir_fail_errno(error, "cannot add an interface");
        capture->interfaces = grown;
        capture->interface_capacity = capacity;
    }
    capture->interfaces[capture->interface_count++] = *interface;
    return WEIR_OK;
}

static bool starts_a_chain(const struct capture *capture, const uint8_t *data, uint32_t at,
                           uint32_t end)
{
    for (int link = 0; link < CONVINCING_CHAIN && at + CAPTURE_PROBE_SIZE <= end; link++) {
        uint32_t size = capture->format->probe(capture, data + at);
        if (size == 0)
            return false;
        at += size;
    }
    return true;
}

uint32_t capture_guess(const struct capture *capture, const uint8_t *data, uint32_t from,
                       uint32_t tries, uint32_t end)
{
    for (uint32_t at = from; at - from < tries && at + CAPTURE_PROBE_SIZE <= end; at++)
        if (starts_a_chain(capture, data, at, end))
            return at;
    return end;
}
