/* Every bit of the key counts, no other bit does, and no frame is unsafe to read. */
#include <stdlib.h>
#include <string.h>

#include "tests/support/frames.h"
#include "tests/support/judge.h"

enum { LINK_SIZE = 14, TRAILER_SIZE = 3, LONGEST_SHORT = 270, EXPERIMENT = 253 };

static const struct shape {
    enum family family;
    enum medium medium;
    bool states_no_length, match_frame;
} shapes[] = {
    {IS_IPV4, .medium = ON_ETHERNET},    {IS_IPV6, .medium = ON_ETHERNET},
    {IS_OTHER, .medium = ON_ETHERNET},   {IS_IPV4, .medium = ON_UNKNOWN},
    {IS_IPV4, .states_no_length = true}, {IS_IPV6, .states_no_length = true},
    {IS_IPV4, .match_frame = true},
};

enum { FIRST_UNBOUNDED_SHAPE = 2 };

/* Packets that each differ from an original, and how far back the match of each should be. */
struct trial {
    const struct shape *shape;
    struct traffic traffic;
    struct bytes distances; /* of uint32_t */
    size_t original;
    struct extent extent;
};

static bool is_keyed_as_ip(const struct shape *shape)
{
    return shape->family != IS_OTHER && shape->medium == ON_ETHERNET && !shape->match_frame;
}

static void expect_distance(struct trial *trial, bool is_match)
{
    const uint32_t distance = is_match ? (uint32_t)(trial->traffic.count - 1 - trial->original) : 0;
    bytes_append(&trial->distances, &distance, sizeof distance);
}

static weir_packet original_of(const struct trial *trial)
{
    return trial->traffic.packets[trial->original];
}

/* A whole frame has `size` bytes, and other shapes have that many after their headers. */
static void add_original(struct trial *trial, uint32_t size)
{
    const struct shape *shape = trial->shape;
    /* Far apart, since a changed length field can turn one original into another. */
    struct sighting sighting = {.time = size * (2 * SECOND)};
    sighting.layers[0] = (struct layer){
        .link.medium = shape->medium,
        .message = {shape->family, .id = 1, .states_no_length = shape->states_no_length,
                    .protocol = EXPERIMENT, .payload_size = size, .payload_seed = size},
        .trailer_size = is_keyed_as_ip(shape) && !shape->states_no_length ? TRAILER_SIZE : 0,
    };
    struct traffic made = {0};
    struct rendered rendered = traffic_render(&made, &sighting);
    if (shape->medium == ON_UNKNOWN || shape->match_frame)
        rendered.packet.length = rendered.packet.wire_length = size;
    trial->original = trial->traffic.count;
    trial->extent = rendered.extents[0];
    traffic_add(&trial->traffic, rendered.packet);
    expect_distance(trial, false);
    traffic_free(&made);
}

static uint8_t *add_variant(struct trial *trial, bool is_match)
{
    uint8_t *bytes = traffic_add(&trial->traffic, original_of(trial));
    expect_distance(trial, is_match);
    return bytes;
}

static uint8_t bits_outside_key(const struct trial *trial, uint32_t at)
{
    static const uint8_t hop_bits[][12] = {
        [IS_IPV4] = {[1] = 0xff, [8] = 0xff, [10] = 0xff, [11] = 0xff},
        [IS_IPV6] = {0x0f, 0xf0, [7] = 0xff},
    };
    if (!is_keyed_as_ip(trial->shape))
        return 0;
    if (at < LINK_SIZE - 2 || at >= trial->extent.end)
        return 0xff;
    const bool is_near_start = at >= LINK_SIZE && at - LINK_SIZE < sizeof hop_bits[0];
    return is_near_start ? hop_bits[trial->shape->family][at - LINK_SIZE] : 0;
}

static void add_flip(struct trial *trial, uint32_t bit)
{
    const uint8_t mask = (uint8_t)(1 << bit % 8);
    add_variant(trial, bits_outside_key(trial, bit / 8) & mask)[bit / 8] ^= mask;
}

/* It ends with an exact copy, to show that the original was still remembered. */
static void finish(struct trial *trial, struct way way, uint64_t *seed)
{
    add_variant(trial, true);
    const struct rule rule = {DEFAULT_WINDOW, .match_frame = trial->shape->match_frame};
    const struct judgement found = judge(&trial->traffic, &rule, way, seed);
    const uint32_t *distances = (const uint32_t *)trial->distances.data;
    for (size_t i = 0; i < trial->traffic.count; i++)
        if (found.verdicts[i].distance != distances[i])
            fail_msg("shape %td: packet %zu, of %u bytes, matched at distance %u and not %u",
                     trial->shape - shapes, i + 1, trial->traffic.packets[i].length,
                     found.verdicts[i].distance, distances[i]);
    free(found.verdicts);
    free(trial->distances.data);
    traffic_free(&trial->traffic);
    *trial = (struct trial){.shape = trial->shape};
}

static void each_bit_of_a_short_packet_counts_or_not(void **state)
{
    const struct way way = way_of(state);
    /* Bursts get every bit, and the slower ways a sample that moves with the size. */
    const uint32_t step = way.interface == BY_BURST ? 1 : 29;
    uint64_t seed = 1;
    for (size_t shape = 0; shape < COUNT_OF(shapes); shape++) {
        struct trial trial = {.shape = &shapes[shape]};
        const uint32_t longest = trial.shape->states_no_length ? 70 : LONGEST_SHORT;
        for (uint32_t size = 0; size <= longest; size++) {
            add_original(&trial, size);
            for (uint32_t bit = size % step; bit < 8 * original_of(&trial).length; bit += step)
                add_flip(&trial, bit);
            if (trial.traffic.count > 5000 || size == longest)
                finish(&trial, way, &seed);
        }
    }
}

static void swap_words(uint8_t *bytes, uint32_t first, uint32_t second, uint32_t size)
{
    for (uint32_t i = 0; i < size; i++) {
        const uint8_t byte = bytes[first + i];
        bytes[first + i] = bytes[second + i];
        bytes[second + i] = byte;
    }
}

static void add_long_variants(struct trial *trial, uint32_t count, uint64_t *seed)
{
    enum { WORD = 16, AFTER_HEADERS = 64 };
    const uint32_t length = original_of(trial).length;
    add_flip(trial, 8 * length - 1);
    const uint32_t stride = 8 * (length - 1 - AFTER_HEADERS) / count;
    for (uint32_t i = 0; i < count; i++)
        add_flip(trial, 8 * AFTER_HEADERS + i * stride + random_between(seed, 0, stride - 1));
    /* A hash that reuses its key for each block would miss these. */
    for (uint32_t apart = 1 << 15; AFTER_HEADERS + apart + WORD <= length; apart *= 4)
        swap_words(add_variant(trial, false), AFTER_HEADERS, AFTER_HEADERS + apart, WORD);
    for (uint32_t apart = 1 << 16; AFTER_HEADERS + apart + WORD <= length; apart *= 16)
        swap_words(add_variant(trial, false), AFTER_HEADERS, AFTER_HEADERS + apart, WORD);
}

static void bits_all_along_a_long_packet_count(void **state)
{
    const struct way way = way_of(state);
    static const uint32_t borders[] = {64 << 10, 128 << 10, 1 << 20};
    /* With these, the frame or the IP packet ends at the border or next to it. */
    static const int32_t offsets[] = {-41, -40, -39, -21, -20, -19, -1, 0, 1, 100};
    uint64_t seed = 2;
    for (size_t shape = FIRST_UNBOUNDED_SHAPE; shape < COUNT_OF(shapes); shape++) {
        struct trial trial = {.shape = &shapes[shape]};
        for (size_t i = 0; i < COUNT_OF(borders) * COUNT_OF(offsets); i++) {
            const uint32_t border = borders[i / COUNT_OF(offsets)];
            if (way.interface != BY_BURST && (i + shape) % (border >> 14) != 0)
                continue;
            add_original(&trial, (uint32_t)((int32_t)border + offsets[i % COUNT_OF(offsets)]));
            add_long_variants(&trial, 2 + (1 << 20) / border, &seed);
            finish(&trial, way, &seed);
        }
    }
}

static void swapped_words_do_not_match(void **state)
{
    enum { SIZE = 400, FIRST = 64 };
    const struct way way = way_of(state);
    uint64_t seed = 3;
    for (size_t shape = 0; shape < COUNT_OF(shapes); shape++) {
        struct trial trial = {.shape = &shapes[shape]};
        add_original(&trial, SIZE);
        for (uint32_t word = 4; word <= 128; word *= 2)
            for (uint32_t first = FIRST; first < FIRST + 16; first++)
                for (uint32_t second = first + word; second + word <= SIZE; second += 2 * word)
                    swap_words(add_variant(&trial, false), first, second, word);
        finish(&trial, way, &seed);
    }
}

static void appended_zeros_do_not_match(void **state)
{
    enum { SIZE = 50, ZEROS = 600 };
    const struct way way = way_of(state);
    uint64_t seed = 4;
    for (size_t shape = FIRST_UNBOUNDED_SHAPE; shape < COUNT_OF(shapes); shape++) {
        struct trial trial = {.shape = &shapes[shape]};
        add_original(&trial, SIZE);
        weir_packet packet = original_of(&trial);
        uint8_t longer[2 * SIZE + LINK_SIZE + ZEROS] = {0};
        packet.data = memcpy(longer, packet.data, packet.length);
        /* With one wire length, only the captured length tells them apart. */
        packet.wire_length = sizeof longer;
        for (; packet.length < sizeof longer; packet.length++) {
            traffic_add(&trial.traffic, packet);
            expect_distance(&trial, false);
        }
        finish(&trial, way, &seed);
    }
}

/* Each comes twice, the second time perhaps elsewhere, so that its key and point both show. */
static void add_twice(struct traffic *traffic, weir_packet packet, uint64_t *seed)
{
    packet.time = (int64_t)traffic->count * MICROSECOND;
    packet.interface = 0;
    traffic_add(traffic, packet);
    packet.direction = (uint8_t)random_between(seed, 0, 1);
    traffic_add(traffic, packet);
}

static void add_damaged(struct traffic *traffic, weir_packet packet, uint64_t *seed)
{
    static const uint8_t telling_bytes[] = {0,  1,    4,    6,    17,   41, 44,
                                            47, 0x45, 0x60, 0x81, 0x88, 255};
    uint8_t frame[320];
    const uint32_t length = packet.length < sizeof frame ? packet.length : sizeof frame;
    packet.data = memcpy(frame, packet.data, length);
    for (packet.length = 0; packet.length < length; packet.length++)
        add_twice(traffic, packet, seed);
    for (uint32_t i = 0; i < length / 2; i++) {
        uint8_t *byte = &frame[random_between(seed, 0, length - 1)];
        const uint8_t before = *byte;
        *byte = i % 2 ? (uint8_t)random_next(seed)
                      : telling_bytes[random_between(seed, 0, sizeof telling_bytes - 1)];
        packet.wire_length = i % 8 ? length : (uint32_t)random_next(seed) >> i % 32;
        add_twice(traffic, packet, seed);
        if (i % 8 != 1)
            *byte = before;
    }
}

struct damage {
    struct way way;
    struct traffic traffic;
    uint64_t seed;
};

static void judge_damage(struct damage *damage)
{
    struct rule rule = model_random_rule(&damage->seed);
    rule.window = DEFAULT_WINDOW;
    rule.inner = !rule.match_frame && random_between(&damage->seed, 0, 3) != 0;
    const struct judgement found =
        judge_like_bursts(&damage->traffic, &rule, damage->way, &damage->seed);
    for (size_t i = 1; i < damage->traffic.count; i += 2)
        if (damage->traffic.packets[i].direction == damage->traffic.packets[i - 1].direction)
            assert_int_not_equal(found.verdicts[i].kind, WEIR_KIND_UNIQUE);
    free(found.verdicts);
    traffic_free(&damage->traffic);
}

static void damage_frame(struct damage *damage, weir_packet packet)
{
    packet.direction = WEIR_NO_DIRECTION;
    add_damaged(&damage->traffic, packet, &damage->seed);
    if (damage->traffic.count > 8000)
        judge_damage(damage);
}

static void damage_built_frame(const struct built_frame *frame, void *context)
{
    struct damage *damage = context;
    if (!frame->regular || random_between(&damage->seed, 0, 7) == 0)
        damage_frame(damage, (weir_packet){frame->bytes, 0, frame->length, frame->length,
                                           .link_type = frame->link_type});
}

static void cut_and_damaged_frames_get_the_verdicts_of_bursts(void **state)
{
    enum { FRAMES = 2000, STEP = 10 };
    struct damage damage = {.way = way_of(state)};
    damage.seed = 5 + damage.way.interface;
    struct traffic whole = {0};
    free(traffic_random(&whole, &damage.seed, FRAMES, DEFAULT_WINDOW));
    for (size_t i = 0; i < FRAMES; i += STEP)
        damage_frame(&damage, whole.packets[i]);
    traffic_free(&whole);
    for_each_built_frame(damage_built_frame, &damage);
    judge_damage(&damage);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST_EVERY_WAY(each_bit_of_a_short_packet_counts_or_not),
        TEST_EVERY_WAY(bits_all_along_a_long_packet_count),
        TEST_EVERY_WAY(swapped_words_do_not_match),
        TEST_EVERY_WAY(appended_zeros_do_not_match),
        TEST_BY_BATCHES(cut_and_damaged_frames_get_the_verdicts_of_bursts),
    };
    return run_chosen_tests(tests, argc, argv);
}
