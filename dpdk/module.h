/* The two halves of the driver that libweir-dpdk.so exports. */
#ifndef DPDK_MODULE_H
#define DPDK_MODULE_H

#include <pcap/dlt.h>

#include "dpdk/port.h"
#include "io/live/driver.h"

weir_status dpdk_open_inlet(struct inlet **inlet, const char *name,
                            const weir_live_options *options, weir_error *error);
weir_status dpdk_open_outlet(struct outlet **outlet, const char *name, struct inlets inlets,
                             const weir_dpdk_options *dpdk, weir_error *error);

/* NULL for another driver's inlet. */
const struct port *dpdk_inlet_port(const struct inlet *inlet);

#endif
