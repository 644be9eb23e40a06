/* A stage between hosts that leave work to their NICs. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <sched.h>
#include <string.h>
#include <sys/param.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "io/live/offload.h"
#include "tests/support/net_listener.h"
#include "tests/support/net_trace.h"

/* Delays that choose each kind of ring. */
enum { SLOTS = 100000, BLOCKS = 1000000 };

enum { SEGMENT = 1000 };

/* Makes a host, in a namespace of its own, at the other end of `port`. Gives a socket there. With
 * the options of a `tunnel`, hosts 1 and 2 are also joined by VXLAN, in 198.51.100.0/24. */
static int add_host(const char *port, unsigned number, const char *tunnel, int family, int type)
{
    const int home = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
    net_enter();
    net_run("ip link add name nic type veth peer name %s netns /proc/%d/fd/%d", port, getpid(),
            home);
    net_run("ethtool -K nic tx on tso on");
    net_run("ip address add 192.0.2.%u/24 dev nic", number);
    if (family == AF_INET6)
        net_run("ip address add 2001:db8::%u/64 dev nic nodad", number);
    else if (access("/proc/sys/net/ipv6", F_OK) == 0)
        net_run("ip link set dev nic addrgenmode none");
    net_run("ip link set dev nic up");
    if (tunnel) {
        net_run("ip link add name tunnel type vxlan id 1 remote 192.0.2.%u dev nic %s", 3 - number,
                tunnel);
        net_run("ip address add 198.51.100.%u/24 dev tunnel", number);
        net_run("ip link set dev tunnel up");
    }
    const int endpoint = socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    assert_int_equal(setns(home, CLONE_NEWNET), 0);
    close(home);
    net_bring_up(port);
    return endpoint;
}

static bool has_moved_all(int sender, int receiver, const uint8_t *data, size_t size, size_t *sent,
                          size_t *received)
{
    const ssize_t more = send(sender, data + *sent, size - *sent, MSG_NOSIGNAL);
    *sent += more > 0 ? (size_t)more : 0;
    static uint8_t piece[1 << 16];
    for (ssize_t got; (got = recv(receiver, piece, sizeof piece, 0)) > 0; *received += (size_t)got)
        assert_true(memcmp(piece, data + *received, (size_t)got) == 0);
    return *received == size;
}

/* The hosts leave their checksums unfinished, and their segments unsplit. */
static void check_bulk_tcp(const struct sockaddr *address, socklen_t size, const char *tunnel)
{
    net_enter();
    const int client = add_host("left", 1, tunnel, address->sa_family, SOCK_STREAM);
    const int server = add_host("right", 2, tunnel, address->sa_family, SOCK_STREAM);
    struct listener *const stages[] = {listener_start_stage("left", "right", BLOCKS),
                                       listener_start_stage("right", "left", BLOCKS)};
    wait_until(bind(server, address, size) == 0);
    assert_int_equal(setsockopt(server, SOL_TCP, TCP_MAXSEG, &(int){SEGMENT}, sizeof(int)), 0);
    assert_int_equal(listen(server, 1), 0);
    wait_until(connect(client, address, size) == 0 || errno == EINPROGRESS);
    int accepted = -1;
    wait_until((accepted = accept4(server, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0);

    static uint8_t data[16 << 20];
    random_fill(&(uint64_t){1}, data, sizeof data);
    size_t sent = 0;
    size_t received = 0;
    wait_until(has_moved_all(client, accepted, data, sizeof data, &sent, &received));

    assert_true(net_sent("right") > sizeof data / SEGMENT);
    for (size_t at = 0; at < COUNT_OF(stages); at++) {
        listener_stop(stages[at]);
        assert_int_equal(listener_drops(stages[at]), 0);
        assert_int_equal(weir_transmitter_count(stages[at]->transmitter, WEIR_TRANSMIT_DROPS), 0);
        assert_int_equal(weir_dedup_count(stages[at]->dedup, WEIR_DUPLICATES), 0);
        listener_free(stages[at]);
    }
    close(accepted);
    close(client);
    close(server);
}

static struct sockaddr_in6 ipv6_server(void)
{
    if (access("/proc/sys/net/ipv6", F_OK) != 0)
        skip_because("the kernel has no IPv6");
    struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_port = htons(5001)};
    inet_pton(AF_INET6, "2001:db8::2", &address.sin6_addr);
    return address;
}

static void bulk_tcp_passes_with_no_loss(void **state)
{
    (void)state;
    const struct sockaddr_in ipv4 = {AF_INET, htons(5001), {inet_addr("192.0.2.2")}, {0}};
    check_bulk_tcp((const struct sockaddr *)&ipv4, sizeof ipv4, NULL);
    const struct sockaddr_in6 ipv6 = ipv6_server();
    check_bulk_tcp((const struct sockaddr *)&ipv6, sizeof ipv6, NULL);
}

static void bulk_tcp_passes_in_a_tunnel(void **state)
{
    (void)state;
    net_enter();
    const pid_t trial = net_start("ip link add name trial type vxlan id 1 dstport 4789");
    wait_until(if_nametoindex("trial") || net_has_printed(trial, "\n"));
    if (*net_stop(trial))
        skip_because("the kernel has no VXLAN");
    const struct sockaddr_in inside = {AF_INET, htons(5001), {inet_addr("198.51.100.2")}, {0}};
    check_bulk_tcp((const struct sockaddr *)&inside, sizeof inside, "dstport 4789 udpcsum");
    check_bulk_tcp((const struct sockaddr *)&inside, sizeof inside, "dstport 8472 noudpcsum");
}

static void unfinished_udp_checksums_are_finished_over_ipv6(void **state)
{
    (void)state;
    const struct sockaddr_in6 address = ipv6_server();
    net_enter();
    const int client = add_host("left", 1, NULL, AF_INET6, SOCK_DGRAM);
    const int server = add_host("right", 2, NULL, AF_INET6, SOCK_DGRAM);
    struct listener *const stages[] = {listener_start_stage("left", "right", SLOTS),
                                       listener_start_stage("right", "left", BLOCKS)};
    wait_until(bind(server, (const struct sockaddr *)&address, sizeof address) == 0);
    wait_until(connect(client, (const struct sockaddr *)&address, sizeof address) == 0);
    uint64_t seed = 1;
    for (size_t size = 0; size < 1452; size += 121) {
        uint8_t data[1452];
        random_fill(&seed, data, size);
        assert_int_equal(send(client, data, size, 0), size);
        wait_until(recv(server, data, sizeof data, 0) == (ssize_t)size);
    }
    for (size_t at = 0; at < COUNT_OF(stages); at++) {
        listener_stop(stages[at]);
        listener_free(stages[at]);
    }
    close(client);
    close(server);
}

/* The sum of the pseudo-header of a frame from net_build_frame. */
static uint32_t pseudo_header_sum(uint32_t udp_size)
{
    return (0xc000 + 0x0201 + 0xc000 + 0x0202 + IPPROTO_UDP + udp_size) % UINT16_MAX;
}

static void finish(uint8_t *frame, uint32_t length)
{
    struct nest nest;
    if (offload_find(frame, length, &nest))
        offload_finish(frame, &nest);
}

static void checksums_are_finished_under_tags_and_never_in_a_cut_frame(void **state)
{
    (void)state;
    enum { UDP_SIZE = 67 };
    uint8_t frames[2][LONGEST_NET_FRAME];
    for (uint32_t tags = 0; tags <= 2; tags += 2) {
        uint8_t *frame = frames[tags / 2];
        const uint32_t length = 34 + 4 * tags + UDP_SIZE;
        net_build_frame((struct net_frame){0, length, tags ? TWO_TAGS : UNTAGGED}, frame);
        uint8_t *field = frame + length - UDP_SIZE + 6;
        finish(frame, length);
        assert_int_equal(field[0] | field[1], 0); /* it has none, which is not unfinished */

        const uint16_t unfinished = htons((uint16_t)pseudo_header_sum(UDP_SIZE));
        memcpy(field, &unfinished, sizeof unfinished);
        for (uint32_t cut = 0; cut < length; cut++)
            finish(frame, cut);
        assert_memory_equal(field, &unfinished, sizeof unfinished);
        finish(frame, length);
        assert_memory_not_equal(field, &unfinished, sizeof unfinished);
    }
    assert_memory_equal(frames[0] + 34, frames[1] + 42, UDP_SIZE);
}

/* Each send is of several datagrams. The first two would fit the MTU unsplit. */
static void check_udp_trains(const struct sockaddr *address, socklen_t size, uint32_t queues)
{
    static const struct {
        int size, segment;
    } trains[] = {{300, 100}, {1300, 1200}, {20001, SEGMENT}, {2400, 1200}};
    net_enter();
    const int client = add_host("left", 1, NULL, address->sa_family, SOCK_DGRAM);
    const int server = add_host("right", 2, NULL, address->sa_family, SOCK_DGRAM);
    weir_live_options options = weir_live_defaults();
    options.forwards = true;
    options.queues = queues;
    struct listener *const stages[] = {listener_open(NAMES("left"), &options),
                                       listener_start_stage("right", "left", BLOCKS)};
    listener_send_to(stages[0], "right");
    listener_start(stages[0], FINDS_COPIES);
    wait_until(bind(server, address, size) == 0);
    wait_until(connect(client, address, size) == 0);
    for (size_t at = 0; at < COUNT_OF(trains); at++) {
        static uint8_t data[1 << 16];
        static uint8_t got[1 << 16];
        const int segment = trains[at].segment;
        random_fill(&(uint64_t){at + 1}, data, sizeof data);
        assert_int_equal(setsockopt(client, SOL_UDP, UDP_SEGMENT, &segment, sizeof segment), 0);
        assert_int_equal(send(client, data, (size_t)trains[at].size, 0), trains[at].size);
        ssize_t length = 0;
        for (int done = 0; done < trains[at].size; done += segment) {
            wait_until((length = recv(server, got, sizeof got, 0)) >= 0);
            assert_int_equal(length, MIN(segment, trains[at].size - done));
            assert_memory_equal(got, data + done, (size_t)length);
        }
    }
    for (size_t at = 0; at < COUNT_OF(stages); at++) {
        listener_stop(stages[at]);
        listener_free(stages[at]);
    }
    close(client);
    close(server);
}

static void udp_is_split_into_the_senders_datagrams(void **state)
{
    (void)state;
    struct utsname system;
    assert_int_equal(uname(&system), 0);
    if (strverscmp(system.release, "6.2") < 0)
        skip_because("before Linux 6.2, the kernel does not tell their size");
    const struct sockaddr_in ipv4 = {AF_INET, htons(5001), {inet_addr("192.0.2.2")}, {0}};
    check_udp_trains((const struct sockaddr *)&ipv4, sizeof ipv4, 3);
    const struct sockaddr_in6 ipv6 = ipv6_server();
    check_udp_trains((const struct sockaddr *)&ipv6, sizeof ipv6, 1);
}

static void a_frame_too_long_for_a_slot_is_counted(void **state)
{
    (void)state;
    net_enter();
    net_add_pair("out", "monitor", 1500);
    const int sender = add_host("near", 1, NULL, AF_INET, SOCK_DGRAM);
    struct listener *stage = listener_start_stage("near", "out", SLOTS);

    /* A broadcast needs no answer to ARP. */
    const struct sockaddr_in all = {AF_INET, htons(9), {inet_addr("192.0.2.255")}, {0}};
    assert_int_equal(setsockopt(sender, SOL_SOCKET, SO_BROADCAST, &(int){1}, sizeof(int)), 0);
    assert_int_equal(setsockopt(sender, SOL_UDP, UDP_SEGMENT, &(int){SEGMENT}, sizeof(int)), 0);
    static const uint8_t data[20000];
    assert_int_equal(
        sendto(sender, data, sizeof data, 0, (const struct sockaddr *)&all, sizeof all),
        sizeof data);
    listener_stop(stage);
    assert_int_equal(weir_transmitter_count(stage->transmitter, WEIR_UNFIT_DROPS), 1);
    assert_int_equal(weir_source_count(stage->source, WEIR_PACKETS_CUT), 1);
    listener_free(stage);
    close(sender);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bulk_tcp_passes_with_no_loss),
        cmocka_unit_test(bulk_tcp_passes_in_a_tunnel),
        cmocka_unit_test(unfinished_udp_checksums_are_finished_over_ipv6),
        cmocka_unit_test(checksums_are_finished_under_tags_and_never_in_a_cut_frame),
        cmocka_unit_test(udp_is_split_into_the_senders_datagrams),
        cmocka_unit_test(a_frame_too_long_for_a_slot_is_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
