/* dpdk_forward EAL-ARGUMENTS: a DPDK loop that sends its first port's packets out of its last,
 * until a second passes without any. The marked lines drop the duplicates. */
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include <rte_ethdev.h>
#include <weir/dpdk.h>

enum { BURST = 32, DESCRIPTORS = 1024, SECOND = 1000000000 };

static bool start_port(uint16_t port, struct rte_mempool *pool)
{
    const unsigned socket = (unsigned)rte_eth_dev_socket_id(port);
    if (rte_eth_dev_configure(port, 1, 1, &(struct rte_eth_conf){0}) != 0 ||
        rte_eth_rx_queue_setup(port, 0, DESCRIPTORS, socket, NULL, pool) != 0 ||
        rte_eth_tx_queue_setup(port, 0, DESCRIPTORS, socket, NULL) != 0)
        return false;
    rte_eth_promiscuous_enable(port);
    return rte_eth_dev_start(port) == 0;
}

static int64_t nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static bool forward(uint16_t in, uint16_t out)
{
    weir_dedup *dedup;                                      /* weir */
    weir_error error;                                       /* weir */
    weir_status status = weir_dedup_create(&dedup, &error); /* weir */

    uint64_t received = 0;
    uint64_t sent = 0;
    for (int64_t latest = nanoseconds(); status == WEIR_OK;) {
        struct rte_mbuf *mbufs[BURST];
        const int64_t now = nanoseconds();
        uint16_t count = rte_eth_rx_burst(in, 0, mbufs, BURST);
        if (count > 0)
            latest = now;
        else if (now - latest > SECOND)
            break;
        received += count;
        status = weir_dpdk_dedup(dedup, mbufs, &count, now, &error); /* weir */
        const uint16_t taken = rte_eth_tx_burst(out, 0, mbufs, count);
        rte_pktmbuf_free_bulk(mbufs + taken, count - taken);
        sent += taken;
    }
    weir_dedup_destroy(dedup); /* weir */

    printf("received %" PRIu64 ", sent %" PRIu64 "\n", received, sent);
    if (status != WEIR_OK)
        fprintf(stderr, "%s\n", error.message);
    return status == WEIR_OK;
}

int main(int argc, char **argv)
{
    if (rte_eal_init(argc, argv) < 0 || rte_eth_dev_count_avail() == 0)
        rte_exit(2, "usage: dpdk_forward EAL-ARGUMENTS, which name one or two ports\n");
    const uint16_t last = (uint16_t)(rte_eth_dev_count_avail() - 1);
    struct rte_mempool *pool =
        rte_pktmbuf_pool_create("mbufs", 8191, 256, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
    if (!pool || !start_port(0, pool) || (last > 0 && !start_port(last, pool)))
        rte_exit(1, "cannot start the ports\n");

    const bool succeeded = forward(0, last);
    for (uint16_t port = 0; port <= last; port++) {
        rte_eth_dev_stop(port);
        rte_eth_dev_close(port);
    }
    rte_eal_cleanup();
    return !succeeded;
}
