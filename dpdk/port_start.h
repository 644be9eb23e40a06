/* Configures a port: its queues, offloads and pools. One call at a time. */
#ifndef DPDK_PORT_START_H
#define DPDK_PORT_START_H

#include "dpdk/port.h"

/* A port that the program has started stays as it is. port_stop also undoes a failure. */
weir_status port_start(struct port *port, struct port_request request, weir_error *error);

/* Readies a started port for one use. */
weir_status port_equip(struct port *port, struct port_request request, weir_error *error);

void port_stop(struct port *port);

#endif
