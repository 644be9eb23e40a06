/* The sizes that weir would choose for NICs, from what their drivers offer. */
#include "dpdk/port_sizes.h"
#include "tests/support/judge.h"

enum { OVERHEAD = RTE_ETHER_HDR_LEN + RTE_ETHER_CRC_LEN + 8 };

static struct rte_eth_dev_info nic_of(uint16_t longest, bool scatters)
{
    return (struct rte_eth_dev_info){
        .min_rx_bufsize = 1024,
        .max_rx_pktlen = longest,
        .max_mtu = (uint16_t)(longest - OVERHEAD),
        .rx_offload_capa = scatters ? RTE_ETH_RX_OFFLOAD_SCATTER : 0,
        .tx_offload_capa = RTE_ETH_TX_OFFLOAD_MULTI_SEGS,
    };
}

static void the_mtu_is_the_largest_with_or_without_chains(void **state)
{
    (void)state;
    static struct port port;
    const uint16_t cases[][2] = {{1526, 1500}, {9026, 9000}, {9728, 9216}, {15872, 9216}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        for (int scatters = 0; scatters <= 1; scatters++) {
            const struct rte_eth_dev_info nic = nic_of(cases[i][0], scatters);
            port.mbuf_size = choose_mbuf_size(&port, &nic, 0);
            assert_int_equal(choose_mtu(&port, &nic), cases[i][1]);
            assert_true(scatters || port.mbuf_size >= (uint32_t)cases[i][1] + OVERHEAD);
        }
}

static void a_frame_is_sent_in_one_padded_mbuf(void **state)
{
    (void)state;
    static struct port port;
    const struct rte_eth_dev_info nic = nic_of(9728, true);
    port.sendable = choose_sendable(&port, &nic, 9216);
    assert_false(port.sendable.chains);
    assert_int_equal(port.sendable.padded, 60);
    for (uint32_t asked = 0; asked <= 512; asked += 512)
        assert_int_equal(
            choose_send_pool(&port, 1024, &(weir_dpdk_options){.mbuf_size = asked}).mbuf_size,
            9216 + 14 + 4);
}

static void a_full_transmit_queue_leaves_mbufs_for_a_burst(void **state)
{
    (void)state;
    static struct port port = {.sendable.tagged = 1518};
    for (uint32_t asked = 0; asked <= 1; asked++)
        assert_true(choose_send_pool(&port, 8160, &(weir_dpdk_options){.mbufs = asked}).mbufs >=
                    8160 + 64);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_mtu_is_the_largest_with_or_without_chains),
        cmocka_unit_test(a_frame_is_sent_in_one_padded_mbuf),
        cmocka_unit_test(a_full_transmit_queue_leaves_mbufs_for_a_burst),
    };
    return run_chosen_tests(tests, argc, argv);
}
