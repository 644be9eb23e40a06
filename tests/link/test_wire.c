/* The format of docs/link.md, and what the ends make of bytes that do not follow it. */
#include "pipeline/link/wire.h"
#include "tests/link/pair.h"

enum { CACHE = 1 << 20 };

#define FIRST_POSITION UINT64_C(0x23456789fffff0)

/* Version 1, written from the specification by a program other than the encoder. Ten bytes are lost
 * after the third packet. */
static const struct {
    const char *hex, *text;
} golden[] = {
    {"10c98aa5e7", ""},
    {"10c5624f5a61636b", "ack"},
    {"16f0ffff896745239aa0e04341207765697220686f6c64732061207269766572206261636b",
     "A weir holds a river back"},
    {"141300008dc268d2616e64206c657473206974206f76657220736c6f776c792e",
     "and lets it over slowly."},
    {"152b0000b1ac2aa907f63b0403536f200c17022c2017660121",
     "So lets it over, weir holds a river back!"},
    {"175400008a674523bb5b17b1b081b5b7000664000269", "A weirSo"},
};
static const char golden_feedback[] = "115c00008a67452308000000800800490a1981d24a6c";
static const char golden_refusal[] = "115c00008a6745230800000080082962490a194174f9e0";

static struct datagram from_hex(const char *hex)
{
    struct datagram datagram = {0};
    for (; *hex; hex += 2)
        datagram.bytes[datagram.size++] = (uint8_t)strtoul((char[]){hex[0], hex[1], 0}, NULL, 16);
    return datagram;
}

static struct datagram from_text(const char *text)
{
    struct datagram datagram = {.size = strlen(text)};
    memcpy(datagram.bytes, text, datagram.size);
    return datagram;
}

static void assert_hex(struct datagram datagram, const char *hex)
{
    assert_int_equal(2 * datagram.size, strlen(hex));
    assert_memory_equal(datagram.bytes, from_hex(hex).bytes, datagram.size);
}

static struct pair pair_after_golden(void)
{
    const struct pair pair = pair_create(CACHE, 7);
    for (size_t i = 0; i < COUNT_OF(golden); i++)
        assert_true(decodes(pair, from_hex(golden[i].hex), from_text(golden[i].text)));
    return pair;
}

static void the_golden_messages_are_read_and_written(void **state)
{
    (void)state;
    const struct pair pair = pair_after_golden();
    assert_hex(feedback_of(pair), golden_feedback);
    struct datagram damaged = from_hex(golden[4].hex);
    damaged.bytes[damaged.size - 1] ^= 1;
    assert_false(decodes(pair, damaged, from_text(golden[4].text)));
    assert_hex(feedback_of(pair), golden_refusal);

    assert_true(accepts(pair, from_hex(golden_feedback)));
    assert_true(accepts(pair, from_hex(golden_refusal)));
    for (size_t i = 0; i < 2; i++)
        assert_hex(encode(pair, from_text(golden[i].text)), golden[i].hex);
    pair_destroy(pair);
}

static void another_version_is_named(void **state)
{
    (void)state;
    const struct pair pair = pair_create(CACHE, FIRST_POSITION);
    const struct datagram later = from_hex("2000000000");
    size_t size;
    weir_error error;
    assert_int_equal(
        weir_link_decode(pair.decoder, later.bytes, later.size, NULL, 0, &size, &error),
        WEIR_ERROR_FORMAT);
    assert_contains(error.message, "packet has version 2");
    assert_int_equal(weir_link_read_feedback(pair.encoder, later.bytes, later.size, &error),
                     WEIR_ERROR_FORMAT);
    assert_contains(error.message, "feedback has version 2");
    pair_destroy(pair);
}

/* Each flipped bit, each cut, and one byte more. */
static size_t harm_count(struct datagram sound)
{
    return 9 * sound.size + 1;
}

static struct datagram harmed(struct datagram datagram, size_t harm)
{
    if (harm < 8 * datagram.size)
        datagram.bytes[harm / 8] ^= (uint8_t)(1 << harm % 8);
    else if (harm < 9 * datagram.size)
        datagram.size = harm - 8 * datagram.size;
    else
        datagram.bytes[datagram.size++] = 0xff;
    return datagram;
}

static void harm_in_every_way(struct pair pair, struct datagram encoded, struct datagram packet)
{
    static uint8_t out[WEIR_LINK_MAX_PACKET];
    for (size_t harm = 0; harm < harm_count(encoded); harm++) {
        const struct datagram bad = harmed(encoded, harm);
        size_t size;
        weir_error error;
        assert_false(decodes(pair, bad, packet));
        assert_true(
            weir_link_decode(pair.decoder, bad.bytes, bad.size, out, sizeof out, &size, &error));
    }
    assert_true(decodes(pair, encoded, packet));
}

static void every_flip_and_cut_of_a_packet_is_refused(void **state)
{
    (void)state;
    struct pair pair = pair_after_golden();
    for (size_t i = 0; i < COUNT_OF(golden); i++)
        harm_in_every_way(pair, from_hex(golden[i].hex), from_text(golden[i].text));
    pair_destroy(pair);

    pair = pair_create(CACHE, FIRST_POSITION);
    struct datagram packets[] = {random_datagram(1, 1300), random_datagram(2, 1300),
                                 random_datagram(3, 1300)};
    memcpy(packets[2].bytes + 50, packets[1].bytes + 700, 500);
    memcpy(packets[2].bytes + 600, packets[0].bytes, 600);
    for (size_t i = 0; i < COUNT_OF(packets); i++) {
        const struct datagram encoded = encode(pair, packets[i]);
        assert_int_equal(encoded.size < 300, i == 2);
        harm_in_every_way(pair, encoded, packets[i]);
        assert_true(accepts(pair, feedback_of(pair)));
    }
    pair_destroy(pair);
}

static void every_flip_and_cut_of_feedback_is_refused(void **state)
{
    (void)state;
    const struct pair pair = pair_create(CACHE, FIRST_POSITION);
    const struct datagram packet = random_datagram(1, SEGMENT);
    exchange(pair, packet);
    const struct datagram samples[] = {feedback_of(pair), from_hex(golden_refusal)};
    for (size_t i = 0; i < COUNT_OF(samples); i++)
        for (size_t harm = 0; harm < harm_count(samples[i]); harm++)
            assert_false(accepts(pair, harmed(samples[i], harm)));
    assert_false(accepts(pair, encode(pair, packet)));
    assert_false(decodes(pair, samples[0], packet));
    assert_true(is_referred_to(pair, packet));
    pair_destroy(pair);
}

/* Small numbers and huge ones. */
static uint64_t random_number(uint64_t *seed)
{
    return random_next(seed) >> random_between(seed, random_next(seed) % 4 ? 52 : 1, 63);
}

static struct datagram garbage_after(uint64_t *seed, struct datagram start, size_t kept)
{
    uint8_t *next = start.bytes + kept;
    for (uint32_t left = random_between(seed, 0, 12); left > 0; left--)
        next = varint_put(next, random_next(seed) % 3 ? random_number(seed) : 0);
    start.size = (size_t)(next - start.bytes);
    return start;
}

static void garbage_is_refused(void **state)
{
    (void)state;
    const struct pair pair = pair_create(WEIR_MIN_CACHE, FIRST_POSITION);
    const struct datagram packet = random_datagram(1, SEGMENT);
    for (size_t i = 0; i < 4; i++)
        exchange(pair, packet);
    const struct datagram coded = encode(pair, packet);
    uint64_t seed = 1;
    for (size_t i = 0; i < 30000; i++) {
        struct datagram noise = random_datagram(i, random_between(&seed, 0, i % 2 ? 30 : SEGMENT));
        noise.bytes[0] = i % 8 ? tag_of(noise.bytes[0] % 16) : noise.bytes[0];
        assert_false(decodes(pair, noise, packet));
        assert_false(accepts(pair, noise));
        assert_false(decodes(
            pair, garbage_after(&seed, coded, header_size(KIND_CACHED | KIND_CODED)), packet));
    }
    assert_true(is_referred_to(pair, packet));
    pair_destroy(pair);
}

static void feedback_that_lies_gives_no_wrong_packet_and_no_stall(void **state)
{
    (void)state;
    const struct pair pair = pair_create(CACHE, FIRST_POSITION);
    uint64_t seed = 1;
    size_t believed = 0;
    size_t refused = 0;
    for (uint64_t i = 0; i < 5000; i++) {
        const struct datagram packet = random_datagram(i / 2, SEGMENT);
        if (random_next(&seed) % 3 == 0) {
            encode(pair, packet);
            exchange(pair, random_datagram(~i, SEGMENT));
        } else {
            for (size_t tries = 0; !decodes(pair, encode(pair, packet), packet); tries++) {
                assert_true(tries < 3 && accepts(pair, feedback_of(pair)));
                refused++;
            }
        }
        /* It keeps the head and the epoch, and sometimes the cache and the lack of a refusal. */
        struct datagram lie = garbage_after(&seed, feedback_of(pair), i % 2 ? 12 : 15);
        put_little(lie.bytes + lie.size, content_hash(lie.bytes, lie.size), PLAIN_CHECK_SIZE);
        lie.size += PLAIN_CHECK_SIZE;
        believed += accepts(pair, lie);
    }
    assert_true(believed > 1000 && refused > 10);
    pair_destroy(pair);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_golden_messages_are_read_and_written),
        cmocka_unit_test(another_version_is_named),
        cmocka_unit_test(every_flip_and_cut_of_a_packet_is_refused),
        cmocka_unit_test(every_flip_and_cut_of_feedback_is_refused),
        cmocka_unit_test(garbage_is_refused),
        cmocka_unit_test(feedback_that_lies_gives_no_wrong_packet_and_no_stall),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
