/* What is asked of a packet that the caller hands in. */
#ifndef IO_PACKET_CHECK_H
#define IO_PACKET_CHECK_H

#include <inttypes.h>

#include <weir/error.h>
#include <weir/packets.h>

static inline weir_status check_packet(const weir_packet *packets, size_t index, weir_error *error)
{
    if (packets[index].length <= WEIR_MAX_RECORD)
        return WEIR_OK;
    return weir_fail(error, WEIR_ERROR_ARGUMENT,
                     "packets[%zu] has %" PRIu32 " bytes, which is over the limit of 16 MiB", index,
                     packets[index].length);
}

#endif
