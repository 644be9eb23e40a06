#include "dpdk/port.h"

#include <pthread.h>
#include <stdlib.h>

#include <rte_bus.h>
#include <rte_devargs.h>
#include <rte_ethdev.h>

#include "dpdk/eal.h"
#include "dpdk/messages.h"
#include "dpdk/port_start.h"

enum { MIN_MBUF_SIZE = 64 };

/* DPDK's control calls are not safe from several threads. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct port *ports[RTE_MAX_ETHPORTS];

/* By the port's name, or by its device's, which may be written in several ways. */
static bool find_port(const char *name, uint16_t *id)
{
    if (rte_eth_dev_get_port_by_name(name, id) == 0)
        return true;
    struct rte_dev_iterator iterator;
    if (rte_eth_iterator_init(&iterator, name) != 0)
        return false;
    *id = rte_eth_iterator_next(&iterator);
    if (*id == RTE_MAX_ETHPORTS)
        return false;
    rte_eth_iterator_cleanup(&iterator);
    return true;
}

static const char *advice_for(const struct device *device)
{
    if (*device->reads || *device->sends_on)
        return "It needs root, or CAP_NET_RAW and CAP_IPC_LOCK";
    if (strchr(device->name, ':'))
        return "Bind it to vfio-pci (dpdk-devbind.py), and if a virtual device is opened first, "
               "name it in EAL's arguments with -a";
    return "Check its name and arguments, and that its driver is installed";
}

/* The kernel would share the interface's packets between the two. */
static weir_status check_interface_is_free(const struct device *device, weir_error *error)
{
    for (size_t id = 0; device->kind == DEVICE_AF_PACKET && id < RTE_MAX_ETHPORTS; id++)
        if (ports[id] && ports[id]->device.kind == DEVICE_AF_PACKET &&
            strcmp(ports[id]->device.reads, device->reads) == 0)
            return weir_fail(error, WEIR_ERROR_ARGUMENT,
                             "dpdk:%s is already open on %s; use that name in place of dpdk:%s",
                             ports[id]->device.name, device->reads, device->name);
    return WEIR_OK;
}

static weir_status probe(struct port *port, uint32_t queues, weir_error *error)
{
    struct device *device = &port->device;
    if (check_interface_is_free(device, error) || device_prepare(device, queues, error))
        return error->status;
    char text[sizeof device->name + sizeof device->arguments];
    snprintf(text, sizeof text, "%s%s%s", device->name, *device->arguments ? "," : "",
             device->arguments);
    messages_forget();
    const int code = rte_dev_probe(text);
    port->was_probed = code == 0 && find_port(device->name, &port->id);
    if (port->was_probed)
        return WEIR_OK;
    return weir_fail(error, WEIR_ERROR_ARGUMENT, "cannot open dpdk:%s: %s. %s", device->name,
                     code ? messages_cause(code) : "it has no Ethernet port", advice_for(device));
}

static void learn_device(struct port *port)
{
    struct rte_eth_dev_info info;
    if (rte_eth_dev_info_get(port->id, &info) != 0)
        return;
    const struct rte_bus *bus = rte_dev_bus(info.device);
    port->is_virtual = !bus || strcmp(rte_bus_name(bus), "vdev") == 0;
    const struct rte_devargs *made_with = rte_dev_devargs(info.device);
    if (port->was_probed)
        return;
    device_describe(&port->device, info.driver_name,
                    made_with && made_with->args ? made_with->args : "");
    memcpy(port->given, port->device.arguments, sizeof port->given);
}

static void remove_port(uint16_t id)
{
    struct rte_eth_dev_info info;
    if (rte_eth_dev_info_get(id, &info) != 0)
        return;
    rte_eth_dev_close(id);
    /* A device can have several ports. */
    if (rte_eth_find_next_of(0, info.device) == RTE_MAX_ETHPORTS)
        rte_dev_remove(info.device);
}

static void close_if_unused(struct port *port)
{
    if (port->is_used[FOR_INPUT] || port->is_used[FOR_OUTPUT])
        return;
    /* Nobody could take what is left in a ring of its own, and its pool would stay for ever. */
    struct rte_mbuf *left;
    while (port->was_probed && port->was_started && port->device.kind == DEVICE_RING &&
           !*port->given && rte_eth_rx_burst(port->id, 0, &left, 1))
        rte_pktmbuf_free(left);
    port_stop(port);
    if (port->was_probed)
        remove_port(port->id);
    for (size_t queue = 0; queue < MAX_PORT_QUEUES; queue++)
        pool_retire(port->receive_pools[queue]);
    pool_retire(port->send_pool);
    ports[port->id] = NULL;
    free(port);
}

static weir_status check_use(const struct port *port, const struct device *asked, enum port_use use,
                             weir_error *error)
{
    if (*asked->arguments && strcmp(asked->arguments, port->given) != 0)
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "dpdk:%s exists with other arguments; give the name alone to share it, "
                         "or another name",
                         asked->name);
    if (port->is_used[use])
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "dpdk:%s is already an %s", asked->name,
                         use == FOR_INPUT ? "input" : "output");
    if (use == FOR_INPUT && !port->device.can_read)
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "dpdk:%s has nothing to read: add rx_pcap=FILE or iface=NAME",
                         asked->name);
    if (use == FOR_OUTPUT && !port->device.can_send)
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "dpdk:%s has nowhere to send: add tx_pcap=FILE or tx_iface=NAME",
                         asked->name);
    return WEIR_OK;
}

/* Gives NULL on failure. */
static struct port *find_or_probe(const struct device *device, uint32_t queues, weir_error *error)
{
    uint16_t id = 0;
    const bool exists = find_port(device->name, &id);
    if (exists && ports[id])
        return ports[id];
    struct port *port = calloc(1, sizeof *port);
    if (!port) {
        weir_fail_errno(error, "cannot open dpdk:%s", device->name);
        return NULL;
    }
    port->id = id;
    port->device = *device;
    memcpy(port->given, device->arguments, sizeof port->given);
    if (!exists && probe(port, queues, error)) {
        free(port);
        return NULL;
    }
    learn_device(port);
    return ports[port->id] = port;
}

static weir_status take(struct port **taken, const char *text, struct port_request request,
                        weir_error *error)
{
    const uint32_t mbuf_size = request.options->mbuf_size;
    if (mbuf_size && (mbuf_size < MIN_MBUF_SIZE || mbuf_size > MAX_MBUF_SIZE))
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "an mbuf holds from %d to %d bytes",
                         MIN_MBUF_SIZE, MAX_MBUF_SIZE);
    struct device device;
    if (device_parse(&device, text, error) || eal_start(request.options->eal, text, error))
        return error->status;
    struct port *port = find_or_probe(&device, request.queues, error);
    if (!port)
        return error->status;
    messages_forget();
    if (check_use(port, &device, request.use, error) ||
        (port->descriptors == 0 && port_start(port, request, error)) ||
        port_equip(port, request, error)) {
        close_if_unused(port);
        return error->status;
    }
    port->is_used[request.use] = true;
    *taken = port;
    return WEIR_OK;
}

weir_status port_take(struct port **port, const char *text, struct port_request request,
                      weir_error *error)
{
    pthread_mutex_lock(&lock);
    const weir_status status = take(port, text, request, error);
    pthread_mutex_unlock(&lock);
    return status;
}

void port_return(struct port *port, enum port_use use)
{
    pthread_mutex_lock(&lock);
    port->is_used[use] = false;
    close_if_unused(port);
    pthread_mutex_unlock(&lock);
}

weir_status port_fail_unplugged(const struct port *port, weir_error *error)
{
    return weir_fail(error, WEIR_ERROR_SYSTEM, "dpdk:%s was unplugged: start again once it is back",
                     port->device.name);
}
