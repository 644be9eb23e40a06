/* libpcap's DLT_ values as the LINKTYPE_ values that capture files hold. */
#ifndef IO_LINK_TYPE_H
#define IO_LINK_TYPE_H

#include <pcap/dlt.h>
#include <stdint.h>

/* The rest of those that Linux gives have one number in both lists. */
static inline uint16_t link_type_of_dlt(int dlt)
{
    switch (dlt) {
    case DLT_ATM_RFC1483:
        return 100;
    case DLT_RAW:
        return 101;
    case DLT_ATM_CLIP:
        return 106;
    default:
        return (uint16_t)dlt;
    }
}

#endif
