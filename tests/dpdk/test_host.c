/* A program that owns EAL: its ports as weir's inputs and outputs, and <weir/dpdk.h>. */
#include <rte_eth_ring.h>
#include <rte_ethdev.h>

#include <weir/dpdk.h>

#include "dpdk/eal_arguments.h"
#include "tests/dpdk/support.h"
#include "tests/support/net.h"

enum { COUNT = 1000, RING_SIZE = 2048, MBUFS = 16383, MBUF_SIZE = 512 };

static struct rte_mempool *pool;

static int start_eal(void **state)
{
    (void)state;
    static struct eal_arguments arguments;
    weir_error error;
    if (eal_arguments_make(&arguments, "--no-pci --log-level=*:critical", "", &error) ||
        rte_eal_init(arguments.count, arguments.words) < 0)
        return -1;
    pool = rte_pktmbuf_pool_create("host", MBUFS, 0, 0, RTE_PKTMBUF_HEADROOM + MBUF_SIZE,
                                   SOCKET_ID_ANY);
    return pool ? 0 : -1;
}

/* In parts of any size. With `strips`, the tags are taken off as a NIC would. */
static struct rte_mbuf *make_mbuf(const struct split_record *record, bool strips, uint64_t *seed)
{
    const uint8_t *frame = record->frame;
    struct rte_mbuf *head = rte_pktmbuf_alloc(pool);
    assert_non_null(head);
    head->port = 0;
    uint32_t done = WEIR_DPDK_TAG_PLACE;
    memcpy(rte_pktmbuf_append(head, (uint16_t)done), frame, done);
    if (strips && frame[done] == 0x88) {
        head->ol_flags |= RTE_MBUF_F_RX_QINQ_STRIPPED;
        head->vlan_tci_outer = frame[done + 3];
        done += 4;
    }
    if (strips && frame[done] == 0x81) {
        head->ol_flags |= RTE_MBUF_F_RX_VLAN_STRIPPED;
        head->vlan_tci = frame[done + 3];
        done += 4;
    }
    for (;;) {
        const uint32_t most = random_between(seed, 0, MBUF_SIZE - WEIR_DPDK_TAG_PLACE);
        const uint16_t size = (uint16_t)RTE_MIN(record->length - done, most);
        memcpy(rte_pktmbuf_append(head, size), frame + done, size);
        done += size;
        if (done == record->length)
            return head;
        struct rte_mbuf *part = rte_pktmbuf_alloc(pool);
        assert_non_null(part);
        assert_int_equal(rte_pktmbuf_chain(head, part), 0);
    }
}

static void make_mbufs(struct rte_mbuf **mbufs, const char *path, uint64_t seed)
{
    struct split_pcap pcap = split_pcap(path);
    assert_int_equal(pcap.count, COUNT);
    for (size_t i = 0; i < COUNT; i++)
        mbufs[i] = make_mbuf(&pcap.records[i], random_between(&seed, 0, 1), &seed);
    split_pcap_free(&pcap);
}

/* Frees them. */
static void expect_frames(struct rte_mbuf **mbufs, size_t count, const char *path)
{
    static uint8_t frame[UINT16_MAX];
    struct split_pcap pcap = split_pcap(path);
    assert_int_equal(count, pcap.count);
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(weir_dpdk_frame_size(mbufs[i]), pcap.records[i].length);
        weir_dpdk_copy_frame(frame, mbufs[i], pcap.records[i].length);
        assert_memory_equal(frame, pcap.records[i].frame, pcap.records[i].length);
        rte_pktmbuf_free(mbufs[i]);
    }
    split_pcap_free(&pcap);
}

static void a_burst_loses_its_copies(void **state)
{
    (void)state;
    const struct path path = make_capture("in.pcap", 1, COUNT, 2 * WEIR_DPDK_SCRATCH);
    struct rte_mbuf *mbufs[COUNT];
    make_mbufs(mbufs, path.text, 1);
    weir_dedup *dedup = dedup_with(&(struct rule){.window = SECOND});
    uint64_t seed = 1;
    size_t kept = 0;
    for (uint32_t done = 0; done < COUNT;) {
        const uint32_t size = random_between(&seed, 0, RTE_MIN(COUNT - done, 200U));
        uint16_t count = (uint16_t)size;
        weir_error error;
        assert_ok(weir_dpdk_dedup(dedup, mbufs + done, &count, done, &error), &error);
        for (size_t i = 0; i < count; i++)
            mbufs[kept++] = mbufs[done + i];
        done += size;
    }
    expect_frames(mbufs, kept, without_copies(path.text).text);
    assert_true(rte_mempool_full(pool));
    weir_dedup_destroy(dedup);
}

static void a_burst_gets_the_verdicts_of_its_file(void **state)
{
    (void)state;
    const struct path path = make_capture("in.pcap", 2, COUNT, JUMBO);
    struct rte_mbuf *mbufs[COUNT];
    weir_verdict verdicts[COUNT];
    make_mbufs(mbufs, path.text, 2);
    weir_error error;
    weir_dedup *dedup = dedup_with(&(struct rule){.window = SECOND});
    assert_ok(weir_dpdk_judge(dedup, mbufs, COUNT, 0, verdicts, &error), &error);
    weir_dedup_destroy(dedup);
    expect_frames(mbufs, COUNT, path.text);

    struct run file = {.source = open_file(path.text), .task = DEDUPLICATE};
    run_whole(&file);
    for (size_t i = 0; i < COUNT; i++)
        ((weir_verdict *)file.verdicts.data)[i].gap = 0;
    assert_memory_equal(verdicts, file.verdicts.data, sizeof verdicts);
    run_free(&file);
}

static void start_port(uint16_t port)
{
    assert_int_equal(rte_eth_dev_configure(port, 1, 1, &(struct rte_eth_conf){0}), 0);
    assert_int_equal(rte_eth_rx_queue_setup(port, 0, 0, 0, NULL, pool), 0);
    assert_int_equal(rte_eth_tx_queue_setup(port, 0, 0, 0, NULL), 0);
    assert_int_equal(rte_eth_dev_start(port), 0);
}

static void forward_through(uint16_t port, struct rte_ring *in, struct rte_ring *out,
                            weir_backend backend)
{
    const struct path path = make_capture("in.pcap", 3, COUNT, JUMBO);
    struct rte_mbuf *mbufs[COUNT];
    make_mbufs(mbufs, path.text, 3);
    assert_int_equal(rte_ring_enqueue_bulk(in, (void **)mbufs, COUNT, NULL), COUNT);

    char name[RTE_ETH_NAME_MAX_LEN];
    assert_int_equal(rte_eth_dev_get_name_by_port(port, name), 0);
    weir_live_options options = live_options();
    options.forwards = true;
    options.queues = 2;
    expect_no_input(text_of("dpdk:%s", name).text, options, WEIR_ERROR_ARGUMENT, "1 receive queue");
    options.queues = 1;
    struct run run = {.source = open_live(text_of("dpdk:%s", name).text, options),
                      .backend = backend,
                      .task = DEDUPLICATE};
    run.transmitter = open_transmitter(run.source, text_of("dpdk:%s", name).text, options.dpdk);
    run_start(&run);
    run_stop_after(&run, COUNT);
    expect_like_file(&run, path.text, NULL, ANY_TIMES);
    run_free(&run);

    /* These outlive the transmitter. */
    const unsigned count = rte_ring_dequeue_burst(out, (void **)mbufs, COUNT, NULL);
    expect_frames(mbufs, count, without_copies(path.text).text);
    assert_true(rte_mempool_full(pool));
}

static void the_programs_port_is_used_and_left_as_it_was(void **state)
{
    const weir_backend backend = way_of(state).backend;
    struct rte_ring *in = rte_ring_create("in", RING_SIZE, SOCKET_ID_ANY, 0);
    struct rte_ring *out = rte_ring_create("out", RING_SIZE, SOCKET_ID_ANY, 0);
    const int made = rte_eth_from_rings(text_of("host%d", backend).text, &in, 1, &out, 1, 0);
    assert_true(made >= 0);
    const uint16_t port = (uint16_t)made;

    forward_through(port, in, out, backend);
    start_port(port);
    forward_through(port, in, out, backend);
    assert_int_equal(rte_eth_dev_configure(port, 1, 1, &(struct rte_eth_conf){0}), -EBUSY);

    assert_int_equal(rte_eth_dev_stop(port), 0);
    assert_int_equal(rte_eth_dev_close(port), 0);
    rte_ring_free(in);
    rte_ring_free(out);
}

static void a_new_port_is_probed_and_removed(void **state)
{
    const weir_backend backend = way_of(state).backend;
    const struct path path = make_capture("in.pcap", 4, COUNT, JUMBO);
    const uint16_t ports = rte_eth_dev_count_total();
    const struct text name = text_of("dpdk:net_pcap0,rx_pcap=%s", path.text);
    struct run run = {.source = open_live(name.text, live_options()), .backend = backend};
    assert_int_equal(rte_eth_dev_count_total(), ports + 1);
    run_whole(&run);
    expect_like_file(&run, path.text, NULL, SAME_TIMES);
    run_free(&run);
    assert_int_equal(rte_eth_dev_count_total(), ports);
}

/* The second run finds the rings part of the way round. */
static void the_programs_af_packet_port_hides_no_cut_and_changes_no_tag(void **state)
{
    (void)state;
    net_enter();
    net_add_pair("feed", "in", JUMBO);
    assert_int_equal(rte_dev_probe("net_af_packet0,iface=in"), 0);
    const char *const name = "dpdk:net_af_packet0";
    const struct path tagged = make_capture("tagged.pcap", 1, 100, 1500);
    struct run run = {.source = open_live(name, live_options())};
    run_start(&run);
    net_replay("feed", tagged.text);
    run_stop_after(&run, 0);
    expect_like_file(&run, tagged.text, NULL, ANY_TIMES);
    run_free(&run);

    run = (struct run){.source = open_live(name, live_options())};
    run_start(&run);
    net_replay("feed", make_capture("jumbo.pcap", 1, 1, JUMBO).text);
    run_stop_after(&run, 1);
    assert_int_equal(weir_source_count(run.source, WEIR_PACKETS_CUT), 1);
    run_free(&run);
    assert_int_equal(rte_eal_hotplug_remove("vdev", "net_af_packet0"), 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_burst_loses_its_copies),
        cmocka_unit_test(a_burst_gets_the_verdicts_of_its_file),
        TEST_BY_ENGINES(the_programs_port_is_used_and_left_as_it_was),
        TEST_BY_ENGINES(a_new_port_is_probed_and_removed),
        cmocka_unit_test(the_programs_af_packet_port_hides_no_cut_and_changes_no_tag),
    };
    choose_tests(argc, argv);
    return cmocka_run_group_tests(tests, start_eal, NULL);
}
