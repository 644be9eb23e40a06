#include "dpdk/drop_watch.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <rte_ethdev.h>

enum { PERIOD_MILLISECONDS = 20 };

/* rx_nombuf is no loss: a NIC without an mbuf leaves the packet in its queue. */
static bool read_total(uint16_t port, uint64_t *total)
{
    struct rte_eth_stats stats;
    if (rte_eth_stats_get(port, &stats) != 0)
        return false;
    *total = stats.imissed + stats.ierrors;
    return true;
}

/* The count never falls, though a reset of the NIC, or the program, may clear the port's. */
static void update(struct drop_watch *watch)
{
    uint64_t total;
    if (!read_total(watch->port, &total))
        return;
    watch->drops += total >= watch->last_total ? total - watch->last_total : total;
    watch->last_total = total;
}

static void *run(void *argument)
{
    struct drop_watch *watch = argument;
    prctl(PR_SET_NAME, "weir-drops");
    while (poll(&(struct pollfd){watch->stop, POLLIN, 0}, 1, PERIOD_MILLISECONDS) <= 0)
        update(watch);
    return NULL;
}

int drop_watch_start(struct drop_watch *watch, uint16_t port)
{
    watch->port = port;
    read_total(port, &watch->last_total);
    watch->stop = eventfd(0, EFD_CLOEXEC);
    if (watch->stop < 0)
        return errno;
    const int code = pthread_create(&watch->thread, NULL, run, watch);
    watch->is_running = code == 0;
    if (code)
        close(watch->stop);
    return code;
}

void drop_watch_stop(struct drop_watch *watch)
{
    if (!watch->is_running)
        return;
    eventfd_write(watch->stop, 1);
    pthread_join(watch->thread, NULL);
    close(watch->stop);
    watch->is_running = false;
    update(watch);
}
