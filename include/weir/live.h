/* Live sources: network interfaces through libpcap, and DPDK ports. docs/live.md has the details.
 */
#ifndef WEIR_LIVE_H
#define WEIR_LIVE_H

#include <stdbool.h>

#include <weir/source.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct weir_dpdk_options {
    /* EAL's arguments, split at spaces, or NULL. The first port that is opened starts EAL, unless
     * the program has done so. */
    const char *eal;
    uint32_t mbufs;     /* for each queue; 0 lets weir choose */
    uint32_t mbuf_size; /* the bytes of a frame that one holds; 0 lets weir choose */
} weir_dpdk_options;

/* Start from weir_live_defaults. */
typedef struct weir_live_options {
    const char *filter;   /* as for a file, or NULL */
    uint32_t queues;      /* for each input, each with a thread; 1. At most 64 in all */
    uint64_t max_delay;   /* nanoseconds that a packet waits for its batch to fill; 1 ms */
    uint64_t buffer_size; /* of weir's own, for each queue: 1 MiB to 1 GiB, and under 4 in all */
    bool promiscuous;     /* true */
    /* The packets are to be transmitted. Inputs that merge frames or are not Ethernet are then
     * refused, and what this host sends is not read. */
    bool forwards;
    weir_dpdk_options dpdk;
} weir_live_options;

weir_live_options weir_live_defaults(void);

/* Opens interfaces ("eth0", "any") and DPDK ports ("dpdk:0000:01:00.0", "dpdk:net_ring0"), and
 * starts to receive. Their packets are merged by time, and a packet's interface is its input's
 * place in `names`. A run goes on until weir_source_stop, the limit, or a failure. */
weir_status weir_source_open_live(weir_source **source, const char *const *names, size_t count,
                                  const weir_live_options *options, weir_error *error);

/* The packets that reached the inputs are WEIR_PACKETS_IN and the first two of these. */
typedef enum weir_source_counter {
    WEIR_CAPTURE_DROPS, /* lost by the kernel or the NIC, while weir had room */
    WEIR_BUFFER_DROPS,  /* lost because weir's buffer was full, or left in it by a failed run */
    WEIR_PACKETS_CUT,   /* delivered with fewer bytes than they had on the wire */
} weir_source_counter;

/* Any thread may call this. It gives 0 for files. Drops are final once the run has returned. */
uint64_t weir_source_count(const weir_source *source, weir_source_counter counter);

#ifdef __cplusplus
}
#endif
#endif
