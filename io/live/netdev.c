#include "io/live/netdev.h"

#include <errno.h>
#include <linux/ethtool.h>
#include <linux/if.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <net/if_arp.h>
#include <pcap/dlt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

struct span {
    const uint8_t *bytes;
    size_t size;
};

/* Empty if there is none. */
static struct span find_attribute(struct span list, uint16_t type)
{
    struct rtattr header;
    for (size_t at = 0; at + sizeof header <= list.size; at += RTA_ALIGN(header.rta_len)) {
        memcpy(&header, list.bytes + at, sizeof header);
        if (header.rta_len < sizeof header || header.rta_len > list.size - at)
            break;
        if ((header.rta_type & NLA_TYPE_MASK) == type)
            return (struct span){list.bytes + at + sizeof header, header.rta_len - sizeof header};
    }
    return (struct span){0};
}

static void read_attribute(struct span list, uint16_t type, void *value, size_t size)
{
    const struct span found = find_attribute(list, type);
    if (found.size)
        memcpy(value, found.bytes, MIN(found.size, size));
}

static struct netdev describe(const struct ifinfomsg *link, struct span attributes)
{
    struct netdev device = {
        .index = (unsigned)link->ifi_index,
        .hardware = link->ifi_type,
        .has_carrier = link->ifi_flags & IFF_LOWER_UP,
        .peer_namespace = OWN_NAMESPACE,
    };
    read_attribute(attributes, IFLA_IFNAME, device.name, sizeof device.name - 1);
    read_attribute(attributes, IFLA_MTU, &device.mtu, sizeof device.mtu);

    struct rtnl_link_stats64 counts = {0};
    read_attribute(attributes, IFLA_STATS64, &counts, sizeof counts);
    device.missed = counts.rx_missed_errors + counts.rx_fifo_errors;

    char kind[16] = "";
    read_attribute(find_attribute(attributes, IFLA_LINKINFO), IFLA_INFO_KIND, kind,
                   sizeof kind - 1);
    if (strcmp(kind, "veth") == 0) {
        read_attribute(attributes, IFLA_LINK, &device.peer, sizeof device.peer);
        read_attribute(attributes, IFLA_LINK_NETNSID, &device.peer_namespace,
                       sizeof device.peer_namespace);
    }
    return device;
}

/* False with errno set, to ENODEV if there is no such interface. */
static bool query(int netlink, unsigned index, int32_t namespace, struct netdev *device)
{
    struct {
        struct nlmsghdr header;
        struct ifinfomsg link;
        struct rtattr target;
        int32_t namespace;
    } request = {
        .header = {.nlmsg_len = sizeof request,
                   .nlmsg_type = RTM_GETLINK,
                   .nlmsg_flags = NLM_F_REQUEST},
        .link = {.ifi_index = (int)index},
        .target = {RTA_LENGTH(sizeof namespace), IFLA_TARGET_NETNSID},
        .namespace = namespace,
    };
    if (namespace == OWN_NAMESPACE)
        request.header.nlmsg_len = NLMSG_LENGTH(sizeof request.link);
    if (send(netlink, &request, request.header.nlmsg_len, 0) < 0)
        return false;

    /* The kernel has answered by the time that `send` returns. */
    struct {
        struct nlmsghdr header;
        struct ifinfomsg link;
        uint8_t attributes[16 << 10];
    } reply;
    const ssize_t size = recv(netlink, &reply, sizeof reply, MSG_DONTWAIT);
    const ssize_t headers = sizeof reply - sizeof reply.attributes;
    if (size < 0)
        return false;
    if (size < headers || reply.header.nlmsg_type != RTM_NEWLINK) {
        errno = ENODEV;
        return false;
    }
    *device = describe(&reply.link, (struct span){reply.attributes, (size_t)(size - headers)});
    return true;
}

weir_status netdev_open(int *netlink, struct netdev *device, const char *name, weir_error *error)
{
    const int opened = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (opened < 0)
        return weir_fail_errno(error, "cannot open a netlink socket to look up %s", name);
    const unsigned index = if_nametoindex(name);
    if (!index || !query(opened, index, OWN_NAMESPACE, device)) {
        if (errno == ENODEV)
            weir_fail(error, WEIR_ERROR_SYSTEM,
                      "there is no interface named %s: `ip link` lists them", name);
        else
            weir_fail_errno(error, "cannot look up %s", name);
        close(opened);
        return error->status;
    }
    *netlink = opened;
    return WEIR_OK;
}

bool netdev_refresh(int netlink, struct netdev *device)
{
    return query(netlink, device->index, OWN_NAMESPACE, device) || errno != ENODEV;
}

bool netdev_find_peer(int netlink, const struct netdev *device, struct netdev *peer)
{
    return device->peer && query(netlink, device->peer, device->peer_namespace, peer);
}

static bool ask_ethtool(int any_socket, const struct netdev *device, void *command)
{
    struct ifreq request = {.ifr_data = command};
    memcpy(request.ifr_name, device->name, sizeof device->name);
    return ioctl(any_socket, SIOCETHTOOL, &request) >= 0;
}

/* Features have fixed names, but their numbers change with the kernel. */
struct features {
    struct ethtool_gstrings *names;
    struct ethtool_gfeatures *states;
};

/* Free both parts even if this fails. */
static bool read_features(int netlink, const struct netdev *device, struct features *features)
{
    union {
        struct ethtool_sset_info sets;
        uint8_t room[sizeof(struct ethtool_sset_info) + sizeof(uint32_t)];
    } sizes = {.room = {0}};
    sizes.sets.cmd = ETHTOOL_GSSET_INFO;
    sizes.sets.sset_mask = 1 << ETH_SS_FEATURES;
    if (!ask_ethtool(netlink, device, &sizes))
        return false;
    const uint32_t count = sizes.sets.data[0];
    const uint32_t words = (count + 31) / 32;

    features->names = calloc(1, sizeof *features->names + (size_t)count * ETH_GSTRING_LEN);
    features->states =
        calloc(1, sizeof *features->states + words * sizeof *features->states->features);
    if (!features->names || !features->states)
        return false;
    *features->names = (struct ethtool_gstrings){ETHTOOL_GSTRINGS, ETH_SS_FEATURES, count};
    *features->states = (struct ethtool_gfeatures){ETHTOOL_GFEATURES, words};
    return ask_ethtool(netlink, device, features->names) &&
           ask_ethtool(netlink, device, features->states);
}

static bool is_active(struct features features, const char *name)
{
    for (size_t at = 0; at < features.names->len; at++)
        if (!strncmp((char *)features.names->data + at * ETH_GSTRING_LEN, name, ETH_GSTRING_LEN))
            return features.states->features[at / 32].active >> at % 32 & 1;
    return false;
}

weir_status netdev_refuse_merging(int netlink, const struct netdev *device, weir_error *error)
{
    struct features features = {0};
    weir_status status = WEIR_OK;
    if (read_features(netlink, device, &features)) {
        char remedy[64];
        if (snprintf(remedy, sizeof remedy, "%s%s%s",
                     is_active(features, "rx-gro") ? " gro off" : "",
                     is_active(features, "rx-lro") ? " lro off" : "",
                     is_active(features, "rx-gro-hw") ? " rx-gro-hw off" : "") > 0)
            status = weir_fail(error, WEIR_ERROR_SYSTEM,
                               "%s merges the frames that it receives, which makes them too long "
                               "to send on: run `ethtool -K %s%s`",
                               device->name, device->name, remedy);
    } else {
        status = weir_fail_errno(error, "cannot read the offloads of %s", device->name);
    }
    free(features.names);
    free(features.states);
    return status;
}

static bool would_read_back(const struct inlet *inlet, const struct netdev *output)
{
    if (!inlet->interface)
        return inlet->link_type == DLT_LINUX_SLL2; /* `any` */
    if (output->hardware == ARPHRD_LOOPBACK)
        return inlet->interface == output->index;
    return output->peer_namespace == OWN_NAMESPACE && inlet->interface == output->peer;
}

weir_status netdev_refuse_loops(const struct netdev *output, struct inlets inlets,
                                weir_error *error)
{
    for (size_t at = 0; at < inlets.count; at++) {
        if (!would_read_back(inlets.each[at], output))
            continue;
        char input[IF_NAMESIZE] = "any";
        if_indextoname(inlets.each[at]->interface, input);
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "what is sent on %s would be read back from %s: choose another output",
                         output->name, input);
    }
    return WEIR_OK;
}

weir_status netdev_fail_forbidden(weir_error *error, const char *action, const char *name)
{
    return weir_fail(error, WEIR_ERROR_SYSTEM,
                     "no permission to %s %s: run as root, or grant CAP_NET_RAW with `setcap "
                     "cap_net_raw+ep PROGRAM`",
                     action, name);
}

weir_status netdev_fail_gone(weir_error *error, const char *name)
{
    return weir_fail(
        error, WEIR_ERROR_SYSTEM,
        "the interface %s was deleted or unplugged: start again once `ip link` lists it", name);
}
