/* What the kernel knows of a network interface. None of this needs a privilege. It avoids /sys,
 * which shows the namespace that mounted it and not the process's own. */
#ifndef IO_LIVE_NETDEV_H
#define IO_LIVE_NETDEV_H

#include <net/if.h>
#include <stdbool.h>
#include <stdint.h>

#include "io/live/driver.h"

struct netdev {
    char name[IF_NAMESIZE];
    unsigned index;
    uint16_t hardware; /* an ARPHRD_ value */
    uint32_t mtu;
    bool has_carrier;
    uint64_t missed; /* packets that the NIC had no room for */

    unsigned peer;          /* the other end of a veth pair, or 0 */
    int32_t peer_namespace; /* or OWN_NAMESPACE */
};

enum { OWN_NAMESPACE = -1 };

/* Gives a netlink socket for the calls below, which the caller closes unless this fails. */
weir_status netdev_open(int *netlink, struct netdev *device, const char *name, weir_error *error);

/* These give false and leave the result alone on failure, with ENODEV if the interface is gone. A
 * peer in another namespace is also hidden from a process without CAP_NET_ADMIN. */
bool netdev_refresh(int netlink, struct netdev *device);
bool netdev_find_peer(int netlink, const struct netdev *device, struct netdev *peer);

/* Fails, with the command that mends it, if the interface joins the frames that it receives. */
weir_status netdev_refuse_merging(int netlink, const struct netdev *device, weir_error *error);

/* Fails if an inlet would receive what is sent on `output` past its queueing discipline. */
weir_status netdev_refuse_loops(const struct netdev *output, struct inlets inlets,
                                weir_error *error);

/* Failures that inputs and outputs share. `action` is such as "capture on". */
weir_status netdev_fail_forbidden(weir_error *error, const char *action, const char *name);
weir_status netdev_fail_gone(weir_error *error, const char *name);

#endif
