/* What a device string, such as "net_pcap0,rx_pcap=in.pcap", says. The virtual drivers lose packets
 * quietly in several ways, and most of those can be seen here. */
#ifndef DPDK_DEVICE_H
#define DPDK_DEVICE_H

#include <limits.h>
#include <net/if.h>
#include <stdbool.h>
#include <stdint.h>

#include <weir/error.h>

enum device_kind { DEVICE_OTHER, DEVICE_PCAP, DEVICE_AF_PACKET, DEVICE_RING, DEVICE_MEMIF };

struct device {
    char name[64];
    char arguments[4096];
    enum device_kind kind;
    uint32_t queues; /* that must all be read, or 0 for any number */
    bool can_read, can_send;
    bool reads_files; /* once, to their ends */
    /* With infinite_rx, each packet of a queue's file takes one mbuf. These are the most. */
    uint32_t looped_packets, looped_length;
    uint32_t shortest_looped_cut; /* or UINT32_MAX */
    /* The kernel's interfaces behind it, or "". */
    char reads[IF_NAMESIZE], sends_on[IF_NAMESIZE];
    bool reads_outgoing; /* what others send on `reads`, and it cannot be told not to */
    bool reads_own_output;
    uint32_t frame_size;              /* in the ring of net_af_packet or net_memif */
    uint32_t frame_count, block_size; /* of net_af_packet's */
};

weir_status device_parse(struct device *device, const char *text, weir_error *error);

/* Before it is probed: checks its files and interfaces, and adds the arguments that it lacks. */
weir_status device_prepare(struct device *device, uint32_t queues, weir_error *error);

/* Finds the value of the `index`th argument with that key. */
struct device_value {
    char text[PATH_MAX];
};
bool device_find(const struct device *device, const char *key, uint32_t index,
                 struct device_value *value);

/* For one that exists, with the arguments that it was made with. */
void device_describe(struct device *device, const char *driver, const char *arguments);

#endif
