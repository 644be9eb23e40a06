/* Finishing checksums and splitting frames, as a NIC would. */
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

#include "io/live/segmenter.h"
#include "tests/support/check.h"

enum { MTU = 1500, IP_AT = 18, TCP_AT = IP_AT + 24, PAYLOAD_AT = TCP_AT + 32 };
enum { STEP = MTU - (PAYLOAD_AT - IP_AT), LONGEST_PAYLOAD = UINT16_MAX - (PAYLOAD_AT - IP_AT) };
enum { FIN = 0x01, PSH = 0x08, ACK = 0x10, CWR = 0x80, ENTRIES = 64 };

static uint8_t whole[PAYLOAD_AT + LONGEST_PAYLOAD];
static struct segmenter segmenter;

static uint8_t segments[2 * sizeof whole];
static struct lane_entry entries[ENTRIES];
static struct lane_run runs[ENTRIES];

static struct lane empty_lane(void)
{
    return (struct lane){segments, entries, runs, sizeof segments, .entry_mask = ENTRIES - 1};
}

static uint32_t sum_of(const uint8_t *bytes, uint32_t size)
{
    uint32_t sum = 0;
    for (uint32_t at = 0; at < size; at++)
        sum += (uint32_t)bytes[at] << (at % 2 ? 0 : 8);
    return sum;
}

static uint32_t pseudo_sum_of(const uint8_t *frame, uint32_t length)
{
    return sum_of(frame + IP_AT + 12, 8) + IPPROTO_TCP + length - TCP_AT;
}

/* Tagged, with options in both headers, and an ID and a sequence number that soon wrap. */
static uint32_t build(uint32_t payload)
{
    const uint32_t length = PAYLOAD_AT + payload;
    random_fill(&(uint64_t){payload}, whole, length);
    store_be16(whole + 12, 0x8100);
    store_be16(whole + 16, 0x0800);
    whole[IP_AT] = 0x46;
    store_be16(whole + IP_AT + 2, length - IP_AT);
    store_be16(whole + IP_AT + 4, UINT16_MAX);
    store_be16(whole + IP_AT + 6, 0);
    whole[IP_AT + 9] = IPPROTO_TCP;
    memset(whole + TCP_AT + 4, 0xff, 4);
    whole[TCP_AT + 12] = 0x80;
    whole[TCP_AT + 13] = CWR | ACK | PSH | FIN;
    store_be16(whole + TCP_AT + 16, (pseudo_sum_of(whole, length) - 1) % UINT16_MAX + 1);
    return length;
}

static bool take(uint32_t length, uint32_t mtu)
{
    struct nest nest;
    return offload_find(whole, length, &nest) &&
           segmenter_take(&segmenter, 7, whole, &nest, 0, mtu);
}

static void check_sums(const uint8_t *frame, uint32_t length)
{
    assert_int_equal(load_be16(frame + IP_AT + 2), length - IP_AT);
    assert_int_equal(sum_of(frame + IP_AT, TCP_AT - IP_AT) % UINT16_MAX, 0);
    assert_int_equal(
        (pseudo_sum_of(frame, length) + sum_of(frame + TCP_AT, length - TCP_AT)) % UINT16_MAX, 0);
}

static void check_segment(const uint8_t *frame, uint32_t length, uint32_t place, bool is_last)
{
    check_sums(frame, length);
    assert_int_equal(load_be16(frame + IP_AT + 4), (uint16_t)(place - 1));
    assert_int_equal(load_be32(frame + TCP_AT + 4), place * STEP - 1);
    assert_int_equal(frame[TCP_AT + 13], ACK | (place == 0 ? CWR : 0) | (is_last ? PSH | FIN : 0));
    assert_memory_equal(frame, whole, IP_AT + 2);
    assert_memory_equal(frame + PAYLOAD_AT, whole + PAYLOAD_AT + (size_t)place * STEP,
                        length - PAYLOAD_AT);
}

static void segments_fit_and_add_up_to_the_frame(void **state)
{
    (void)state;
    static const uint32_t payloads[] = {STEP + 1, 2 * STEP, LONGEST_PAYLOAD};
    for (size_t at = 0; at < COUNT_OF(payloads); at++) {
        struct lane lane = empty_lane();
        assert_true(take(build(payloads[at]), MTU));
        for (uint64_t before = 0; segmenter_give(&segmenter, &lane, 4); before = lane.end.entry)
            assert_in_range(lane.end.entry - before, 1, 4);

        const uint32_t count = (payloads[at] + STEP - 1) / STEP;
        assert_int_equal(lane.end.entry, count);
        assert_int_equal(lane.end.byte, payloads[at] + count * PAYLOAD_AT);
        assert_int_equal(runs[0].time, 7);
        for (uint32_t place = 0; place < count; place++) {
            assert_true(entries[place].length <= IP_AT + MTU);
            check_segment(segments + entries[place].offset, entries[place].length, place,
                          place == count - 1);
        }
    }
}

static void other_frames_are_left_alone(void **state)
{
    (void)state;
    assert_false(take(build(STEP), MTU));
    const uint32_t length = build(2 * STEP);
    assert_false(take(length - 1, MTU));
    assert_false(take(length, PAYLOAD_AT - IP_AT));
    whole[TCP_AT + 16] ^= 1;
    assert_false(take(length, MTU));
}

struct tunnel {
    uint8_t protocol, size;
    bool has_checksum;
    uint8_t header[40];
};

static const struct tunnel tunnels[] = {
    {IPPROTO_IPIP, 0, false, {0}},
    {IPPROTO_GRE, 12, true, {0xa0, 0, 8, 0}},
    {IPPROTO_GRE, 18, false, {0, 0, 0x65, 0x58, [16] = 8}},
    {IPPROTO_UDP, 30, false, {[8] = 8, [28] = 8}},                        /* VXLAN */
    {IPPROTO_UDP, 38, true, {[7] = 1, [8] = 2, 0, 0x65, 0x58, [36] = 8}}, /* GENEVE */
};

enum { OUTER_AT = 14, OPTIONS_AT = OUTER_AT + 40, TUNNEL_AT = OPTIONS_AT + 8 };

/* Puts the packet of `build` in IPv6 with an extension header. Gives how far that moved it. */
static uint32_t wrap(const struct tunnel *tunnel, uint32_t length)
{
    const uint32_t shift = TUNNEL_AT + tunnel->size - IP_AT;
    memmove(whole + IP_AT + shift, whole + IP_AT, length - IP_AT);
    store_be16(whole + 12, 0x86dd);
    whole[OUTER_AT] = 0x60;
    store_be16(whole + OUTER_AT + 4, length + shift - OPTIONS_AT);
    whole[OUTER_AT + 6] = IPPROTO_DSTOPTS;
    store_be16(whole + OPTIONS_AT, (uint32_t)tunnel->protocol << 8);
    memcpy(whole + TUNNEL_AT, tunnel->header, tunnel->size);
    return shift;
}

static void check_tunnel(const struct tunnel *tunnel, const uint8_t *frame, uint32_t length)
{
    const uint32_t size = length - TUNNEL_AT;
    uint32_t sum = sum_of(frame + TUNNEL_AT, size);
    assert_int_equal(load_be16(frame + OUTER_AT + 4), length - OPTIONS_AT);
    if (tunnel->protocol == IPPROTO_UDP) {
        assert_int_equal(load_be16(frame + TUNNEL_AT + 4), size);
        assert_int_equal(load_be16(frame + TUNNEL_AT + 6) != 0, tunnel->has_checksum);
        sum += sum_of(frame + OUTER_AT + 8, 32) + IPPROTO_UDP + size;
    }
    if (tunnel->has_checksum)
        assert_int_equal(sum % UINT16_MAX, 0);
}

static void tunnels_are_split_at_the_senders_size(void **state)
{
    (void)state;
    enum { SIZE = 1001, COUNT = 3 };
    for (const struct tunnel *tunnel = tunnels; tunnel < tunnels + COUNT_OF(tunnels); tunnel++) {
        const uint32_t length = build(COUNT * SIZE);
        const uint32_t shift = wrap(tunnel, length);
        struct nest nest;
        for (uint32_t cut = 0; cut < length + shift; cut++)
            assert_false(offload_find(whole, cut, &nest));
        assert_true(offload_find(whole, length + shift, &nest));
        assert_true(segmenter_take(&segmenter, 0, whole, &nest, SIZE, MTU));
        struct lane lane = empty_lane();
        segmenter_give(&segmenter, &lane, ENTRIES);
        assert_int_equal(lane.end.entry, COUNT);
        for (const struct lane_entry *entry = entries; entry < entries + COUNT; entry++) {
            assert_int_equal(entry->length, shift + PAYLOAD_AT + SIZE);
            check_tunnel(tunnel, segments + entry->offset, entry->length);
            check_sums(segments + entry->offset + shift, PAYLOAD_AT + SIZE);
        }
    }
}

/* A guest can call any frame unfinished. Each has memory of its own size, for the sanitizer. */
static void damaged_headers_never_lead_out_of_the_frame(void **state)
{
    (void)state;
    uint64_t seed = 1;
    unsigned found = 0;
    for (unsigned round = 0; round < 50000; round++) {
        uint32_t length = build(random_between(&seed, 0, 40));
        length += wrap(&tunnels[round % COUNT_OF(tunnels)], length);
        for (uint32_t changes = random_between(&seed, 1, 4); changes > 0; changes--)
            whole[random_between(&seed, 12, length - 1)] = (uint8_t)random_next(&seed);
        uint8_t *frame = malloc(length);
        assert_non_null(frame);
        memcpy(frame, whole, length);
        struct nest nest;
        if (offload_find(frame, length, &nest)) {
            struct lane lane = empty_lane();
            if (segmenter_take(&segmenter, 0, frame, &nest, 7, MTU))
                segmenter_give(&segmenter, &lane, ENTRIES);
            assert_true(lane.end.byte <= lane.end.entry * length);
            offload_finish(frame, &nest);
            found++;
        }
        free(frame);
    }
    assert_true(found > 1000);
}

/* The packet is the first example of RFC 3720, B.4. */
static void sctp_gets_its_crc(void **state)
{
    (void)state;
    uint8_t frame[14 + 20 + 32] = {[12] = 8, 0, 0x45, 0, 0, 52, [23] = IPPROTO_SCTP};
    struct nest nest;
    assert_true(offload_find(frame, sizeof frame, &nest));
    offload_finish(frame, &nest);
    assert_int_equal(load_be32(frame + 34 + 8), 0xaa36918a);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(segments_fit_and_add_up_to_the_frame),
        cmocka_unit_test(other_frames_are_left_alone),
        cmocka_unit_test(tunnels_are_split_at_the_senders_size),
        cmocka_unit_test(damaged_headers_never_lead_out_of_the_frame),
        cmocka_unit_test(sctp_gets_its_crc),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
