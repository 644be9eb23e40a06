/* DPDK ports, each shared by at most one inlet and one outlet. Any thread may call these. */
#ifndef DPDK_PORT_H
#define DPDK_PORT_H

#include <weir/live.h>

#include "dpdk/device.h"
#include "dpdk/pool.h"

enum { MAX_PORT_QUEUES = 64 };

enum port_use { FOR_INPUT, FOR_OUTPUT, PORT_USES };

/* The frames that a port sends. */
struct sendable {
    uint32_t untagged, tagged; /* the most bytes */
    uint32_t padded;           /* the length that shorter ones are given */
    bool chains;
};

struct port {
    uint16_t id;
    struct device device;
    char given[sizeof(struct device){0}.arguments]; /* before weir added to them */
    bool is_used[PORT_USES];
    bool was_probed, was_started, was_made_promiscuous; /* by weir, which undoes just that */
    bool is_virtual;
    uint16_t queues, descriptors;
    uint32_t mbuf_size; /* of the pools that weir makes */
    struct sendable sendable;
    struct rte_mempool *receive_pools[MAX_PORT_QUEUES], *send_pool;
};

struct port_request {
    enum port_use use;
    uint32_t queues; /* to read, or 1 */
    bool promiscuous;
    const weir_dpdk_options *options;
};

/* Starts EAL, and probes and starts the port, as far as that has not been done. */
weir_status port_take(struct port **port, const char *text, struct port_request request,
                      weir_error *error);
void port_return(struct port *port, enum port_use use);

weir_status port_fail_unplugged(const struct port *port, weir_error *error);

#endif
