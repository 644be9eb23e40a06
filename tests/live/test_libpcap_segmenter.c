/* Splitting TCP as a NIC would. */
#include <netinet/in.h>
#include <string.h>

#include "io/live/libpcap_segmenter.h"
#include "tests/support/check.h"

enum { MTU = 1500, IP_AT = 18, TCP_AT = IP_AT + 24, PAYLOAD_AT = TCP_AT + 32 };
enum { STEP = MTU - (PAYLOAD_AT - IP_AT), LONGEST_PAYLOAD = UINT16_MAX - (PAYLOAD_AT - IP_AT) };
enum { FIN = 0x01, PSH = 0x08, ACK = 0x10, CWR = 0x80, ENTRIES = 64 };

static uint8_t whole[PAYLOAD_AT + LONGEST_PAYLOAD];
static struct segmenter segmenter;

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
    put_word(whole + 12, 0x8100);
    put_word(whole + 16, 0x0800);
    whole[IP_AT] = 0x46;
    put_word(whole + IP_AT + 2, length - IP_AT);
    put_word(whole + IP_AT + 4, UINT16_MAX);
    whole[IP_AT + 9] = IPPROTO_TCP;
    memset(whole + TCP_AT + 4, 0xff, 4);
    whole[TCP_AT + 12] = 0x80;
    whole[TCP_AT + 13] = CWR | ACK | PSH | FIN;
    put_word(whole + TCP_AT + 16, (pseudo_sum_of(whole, length) - 1) % UINT16_MAX + 1);
    return length;
}

static void check_segment(const uint8_t *frame, uint32_t length, uint32_t place, bool is_last)
{
    assert_int_equal(word_at(frame + IP_AT + 2), length - IP_AT);
    assert_int_equal(word_at(frame + IP_AT + 4), (uint16_t)(place - 1));
    assert_int_equal(sum_of(frame + IP_AT, TCP_AT - IP_AT) % UINT16_MAX, 0);
    assert_int_equal(word_at(frame + TCP_AT + 4) << 16 | word_at(frame + TCP_AT + 6),
                     place * STEP - 1);
    assert_int_equal(frame[TCP_AT + 13], ACK | (place == 0 ? CWR : 0) | (is_last ? PSH | FIN : 0));
    assert_int_equal(
        (pseudo_sum_of(frame, length) + sum_of(frame + TCP_AT, length - TCP_AT)) % UINT16_MAX, 0);
    assert_memory_equal(frame, whole, IP_AT + 2);
    assert_memory_equal(frame + PAYLOAD_AT, whole + PAYLOAD_AT + (size_t)place * STEP,
                        length - PAYLOAD_AT);
}

static void segments_fit_and_add_up_to_the_frame(void **state)
{
    (void)state;
    static const uint32_t payloads[] = {STEP + 1, 2 * STEP, LONGEST_PAYLOAD};
    static uint8_t bytes[2 * sizeof whole];
    struct lane_entry entries[ENTRIES];
    struct lane_run runs[ENTRIES];
    for (size_t at = 0; at < COUNT_OF(payloads); at++) {
        struct lane lane = {.bytes = bytes,
                            .entries = entries,
                            .runs = runs,
                            .size = sizeof bytes,
                            .entry_mask = ENTRIES - 1};
        assert_true(segmenter_take(&segmenter, 7, whole, build(payloads[at]), MTU));
        for (uint64_t before = 0; segmenter_give(&segmenter, &lane, 4); before = lane.end.entry)
            assert_in_range(lane.end.entry - before, 1, 4);

        const uint32_t count = (payloads[at] + STEP - 1) / STEP;
        assert_int_equal(lane.end.entry, count);
        assert_int_equal(lane.end.byte, payloads[at] + count * PAYLOAD_AT);
        assert_int_equal(runs[0].time, 7);
        for (uint32_t place = 0; place < count; place++) {
            assert_true(entries[place].length <= IP_AT + MTU);
            check_segment(bytes + entries[place].offset, entries[place].length, place,
                          place == count - 1);
        }
    }
}

static void other_frames_are_left_alone(void **state)
{
    (void)state;
    assert_false(segmenter_take(&segmenter, 0, whole, build(STEP), MTU));
    const uint32_t length = build(2 * STEP);
    assert_false(segmenter_take(&segmenter, 0, whole, length - 1, MTU));
    assert_false(segmenter_take(&segmenter, 0, whole, length, PAYLOAD_AT - IP_AT));
    whole[TCP_AT + 16] ^= 1;
    assert_false(segmenter_take(&segmenter, 0, whole, length, MTU));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(segments_fit_and_add_up_to_the_frame),
        cmocka_unit_test(other_frames_are_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
