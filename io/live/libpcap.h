/* The two halves of libpcap_driver. */
#ifndef IO_LIVE_LIBPCAP_H
#define IO_LIVE_LIBPCAP_H

#include "io/live/driver.h"

weir_status libpcap_open_inlet(struct inlet **inlet, const char *name,
                               const weir_live_options *options, weir_error *error);
weir_status libpcap_open_outlet(struct outlet **outlet, const char *name, struct inlets inlets,
                                const weir_dpdk_options *dpdk, weir_error *error);

#endif
