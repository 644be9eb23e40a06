/* The sizes of a port's frames, mbufs and pools, from what its driver offers. None of this calls
 * DPDK, so it can be tested for NICs that are not there. A `wanted` of 0 leaves the choice. */
#ifndef DPDK_PORT_SIZES_H
#define DPDK_PORT_SIZES_H

#include <rte_ethdev.h>

#include "dpdk/port.h"

/* To receive. The other two need the port's `mbuf_size` to be set from the first. */
uint32_t choose_mbuf_size(const struct port *port, const struct rte_eth_dev_info *info,
                          uint32_t wanted);
uint32_t choose_receive_mbufs(const struct port *port, uint32_t wanted);
/* The largest, up to a jumbo frame's, or 0 for the default. */
uint32_t choose_mtu(const struct port *port, const struct rte_eth_dev_info *info);

/* To send. The last needs the port's `sendable`. */
bool can_send_chains(const struct port *port, const struct rte_eth_dev_info *info);
struct sendable choose_sendable(const struct port *port, const struct rte_eth_dev_info *info,
                                uint16_t mtu);
struct pool_shape choose_send_pool(const struct port *port, uint16_t descriptors,
                                   const weir_dpdk_options *options);

#endif
