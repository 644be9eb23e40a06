/* The sockets behind a started net_af_packet port. */
#ifndef DPDK_AF_PACKET_SOCKET_H
#define DPDK_AF_PACKET_SOCKET_H

#include "dpdk/port.h"

/* Gives -1 on failure. */
int af_packet_socket(const struct port *port, uint16_t queue, weir_error *error);

/* Gives false and sets errno on failure. */
bool af_packet_admit(int socket, bool incoming, bool outgoing);

/* The driver's sockets are in a fan-out group that joins IPv4 fragments and loses stray ones, and a
 * socket cannot leave its group. This puts others in their place, before the port's first burst.
 * They admit nothing yet. It sets the port's `rings`. */
weir_status af_packet_replace_sockets(struct port *port, weir_error *error);

#endif
