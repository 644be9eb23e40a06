/* The header parser on built frames: whole, cut and mutated. */
#include <stdlib.h>
#include <string.h>

#include "kernels/packet/payload.h"
#include "tests/support/check.h"
#include "tests/support/frames.h"

/* The frame fills a heap block exactly, so that AddressSanitizer sees any stray read. */
static struct span parse_alone(const uint8_t *bytes, uint32_t length, enum link_kind link)
{
    uint8_t *block = malloc(length > 0 ? length : 1);
    if (!block)
        abort();
    memcpy(block, bytes, length);
    struct span payload = packet_payload(length > 0 ? block : block + 1, length, link);
    free(block);
    assert_true(payload.begin <= payload.end && payload.end <= length);
    return payload;
}

static struct span parse_start(const struct built_frame *frame, uint32_t length)
{
    return parse_alone(frame->bytes, length, link_kind_of(frame->link_type));
}

static void expect_payload(const struct built_frame *frame, uint32_t length, uint32_t begin,
                           uint32_t end)
{
    struct span found = parse_start(frame, length);
    if (found.begin != begin || found.end != end)
        fail_msg("%s, %u bytes: [%u, %u), not [%u, %u)", frame->name, length, found.begin,
                 found.end, begin, end);
}

static void check_whole(const struct built_frame *frame, void *context)
{
    (void)context;
    expect_payload(frame, frame->length, frame->payload_begin, frame->payload_end);
}

static void finds_the_payload_of_built_frames(void **state)
{
    for_each_built_frame(check_whole, state);
}

static void check_cuts(const struct built_frame *frame, void *context)
{
    (void)context;
    /* Until an IP length says otherwise, the last bytes of a cut frame pass for its FCS. */
    uint32_t doubtful = link_kind_of(frame->link_type) == LINK_RADIOTAP ? WIFI_FCS_SIZE : 0;
    for (uint32_t length = 0; length < frame->length; length++) {
        struct span found = parse_start(frame, length);
        if (!frame->regular)
            continue;
        if (length <= frame->payload_begin)
            assert_int_equal(found.begin, found.end);
        if (length >= frame->payload_begin + doubtful)
            expect_payload(frame, length, frame->payload_begin,
                           length < frame->payload_end ? length : frame->payload_end);
    }
}

static void a_cut_frame_keeps_what_is_left_of_its_payload(void **state)
{
    for_each_built_frame(check_cuts, state);
}

static void check_mutations(const struct built_frame *frame, void *seed)
{
    for (int round = 0; round < 200; round++) {
        struct built_frame mutant = *frame;
        for (uint32_t changes = random_between(seed, 1, 4); changes > 0; changes--) {
            uint8_t *byte = &mutant.bytes[random_between(seed, 0, frame->length - 1)];
            uint32_t flip =
                round % 2 ? 1U << random_between(seed, 0, 7) : random_between(seed, 1, 255);
            *byte ^= (uint8_t)flip;
        }
        parse_start(&mutant, frame->length);
        parse_start(&mutant, random_between(seed, 0, frame->length));
    }
}

static void mutated_frames_stay_in_bounds(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for_each_built_frame(check_mutations, &seed);
}

static void check_every_link(const struct built_frame *frame, void *context)
{
    (void)context;
    for (int link = 0; link < 64; link++)
        parse_alone(frame->bytes, frame->length, (enum link_kind)link);
}

static void frames_of_the_wrong_link_stay_in_bounds(void **state)
{
    for_each_built_frame(check_every_link, state);
}

static void link_kinds_fit_in_six_bits(void **state)
{
    (void)state;
    for (uint32_t type = 0; type <= UINT16_MAX; type++)
        assert_in_range(link_kind_of((uint16_t)type), 0, 63);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_the_payload_of_built_frames),
        cmocka_unit_test(a_cut_frame_keeps_what_is_left_of_its_payload),
        cmocka_unit_test(mutated_frames_stay_in_bounds),
        cmocka_unit_test(frames_of_the_wrong_link_stay_in_bounds),
        cmocka_unit_test(link_kinds_fit_in_six_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
