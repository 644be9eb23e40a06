/* The encoder's and the decoder's promises, message by message. */
#include "pipeline/link/wire.h"
#include "tests/link/pair.h"

enum { CACHE = 1 << 20 };

#define IDENTITY UINT64_C(0x0123456789abcdef)

static struct datagram segment(uint64_t seed)
{
    return random_datagram(seed, SEGMENT);
}

static void exchange_new(struct pair pair, uint64_t first_seed, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        exchange(pair, segment(first_seed + i));
}

static void growth_is_as_stated(void **state)
{
    (void)state;
    const struct pair pair = pair_create(CACHE, IDENTITY);
    assert_int_equal(exchange(pair, segment(1)), SEGMENT + WEIR_LINK_MAX_GROWTH);
    assert_int_equal(exchange(pair, segment(2)), SEGMENT + WEIR_LINK_USUAL_GROWTH);
    for (size_t size = 0; size < 64; size++)
        assert_int_equal(exchange(pair, random_datagram(3, size)), size + WEIR_LINK_LEAST_GROWTH);
    assert_true(exchange(pair, segment(1)) <=
                WEIR_LINK_USUAL_GROWTH + WEIR_LINK_REFERENCE_COST + WEIR_LINK_FIRST_REFERENCE_COST);
    pair_destroy(pair);
}

/* Zeros, short periods, noise, and pieces of the packet before. */
static void fill_awkwardly(uint64_t *seed, uint8_t *packet, uint32_t size, const uint8_t *before)
{
    for (uint32_t at = 0, count; at < size; at += count) {
        count = random_between(seed, 1, 1U << random_between(seed, 3, 16));
        count = count < size - at ? count : size - at;
        const uint32_t kind = random_between(seed, 0, 5);
        const uint32_t period = random_between(seed, 1, 70);
        random_fill(seed, packet + at, count);
        if (kind == 0)
            memset(packet + at, 0, count);
        for (uint32_t i = period; kind == 1 && i < count; i++)
            packet[at + i] = packet[at + i - period];
        if (kind > 2)
            memcpy(packet + at, before + random_between(seed, 0, size - count), count);
    }
}

static void packets_of_any_size_and_content_cross_in_place(void **state)
{
    (void)state;
    static uint8_t packet[WEIR_LINK_MAX_PACKET];
    static uint8_t decoded[WEIR_LINK_MAX_PACKET];
    uint64_t seed = 1;
    weir_error error;
    for (uint32_t bits = 4; bits <= 8; bits++) {
        const weir_match_options options = {bits % 2 ? WEIR_MIN_CACHE : 777777, bits};
        struct pair pair;
        assert_ok(weir_link_encoder_create(&pair.encoder, &options, &error), &error);
        assert_ok(weir_link_decoder_create(&pair.decoder, &options, &error), &error);
        size_t shrunk = 0;
        for (uint32_t i = 0; i < 600; i++) {
            const uint32_t most = WEIR_LINK_MAX_PACKET >> random_between(&seed, 0, 14);
            const uint32_t size = i % 10 == 0 ? most : random_between(&seed, 0, most);
            fill_awkwardly(&seed, packet, size, decoded);
            uint8_t *buffer = memcpy(malloc(size + WEIR_LINK_MAX_GROWTH), packet, size);
            size_t encoded_size;
            size_t restored;
            const size_t room = size;
            assert_ok(weir_link_encode(pair.encoder, buffer, size, buffer, &encoded_size, &error),
                      &error);
            assert_true(encoded_size <= size + WEIR_LINK_MAX_GROWTH);
            assert_ok(weir_link_decode(pair.decoder, buffer, encoded_size, decoded, room, &restored,
                                       &error),
                      &error);
            assert_true(restored == size && memcmp(decoded, packet, size) == 0);
            assert_true(accepts(pair, feedback_of(pair)));
            shrunk += encoded_size < size;
            free(buffer);
        }
        assert_true(shrunk > 100);
        pair_destroy(pair);
    }
}

static void zeros_take_few_references(void **state)
{
    (void)state;
    const struct pair pair = pair_create(CACHE, IDENTITY);
    const struct datagram zeros = {.size = SEGMENT};
    exchange(pair, zeros);
    assert_true(is_referred_to(pair, zeros));
    pair_destroy(pair);
}

static void wrong_use_is_refused_with_its_cause(void **state)
{
    (void)state;
    static uint8_t large[WEIR_LINK_MAX_PACKET + 1 + WEIR_LINK_MAX_GROWTH];
    struct pair pair;
    weir_error error;
    assert_int_equal(weir_link_encoder_create(&pair.encoder, &(weir_match_options){0, 9}, &error),
                     WEIR_ERROR_ARGUMENT);
    assert_int_equal(weir_link_decoder_create(&pair.decoder, &(weir_match_options){1, 0}, &error),
                     WEIR_ERROR_ARGUMENT);
    assert_true(!pair.encoder && !pair.decoder);
    pair_destroy(pair);

    pair = pair_create(CACHE, IDENTITY);
    size_t size;
    assert_int_equal(
        weir_link_encode(pair.encoder, large, WEIR_LINK_MAX_PACKET + 1, large, &size, &error),
        WEIR_ERROR_ARGUMENT);
    assert_contains(error.message, "at most 262144");

    for (size_t time = 0; time < 2; time++) {
        const struct datagram encoded = encode(pair, segment(1));
        assert_int_equal(
            weir_link_decode(pair.decoder, encoded.bytes, encoded.size, large, 100, &size, &error),
            WEIR_ERROR_ARGUMENT);
        assert_contains(error.message, "has 1400 bytes, and there is room for 100");
        assert_true(decodes(pair, encoded, segment(1)));
        assert_true(accepts(pair, feedback_of(pair)));
    }

    assert_ok(weir_link_encode(pair.encoder, NULL, 0, large, &size, &error), &error);
    assert_ok(weir_link_decode(pair.decoder, large, size, NULL, 0, &size, &error), &error);
    assert_int_equal(size, 0);
    pair_destroy(pair);
}

static void a_retransmission_never_refers_to_its_original(void **state)
{
    (void)state;
    const struct pair pair = pair_create(CACHE, IDENTITY);
    exchange(pair, segment(1));
    encode(pair, segment(2));
    assert_true(encode(pair, segment(2)).size > SEGMENT);
    /* Nor once the packets on both sides of the loss are acknowledged. */
    exchange(pair, segment(3));
    assert_true(exchange(pair, segment(2)) > SEGMENT);
    assert_true(is_referred_to(pair, segment(2)));
    pair_destroy(pair);
}

static void a_match_does_not_grow_into_a_loss(void **state)
{
    (void)state;
    const struct pair pair = pair_create(CACHE, IDENTITY);
    exchange(pair, segment(1));
    const struct datagram whole = segment(2);
    const size_t borders[] = {0, 400, 1000, SEGMENT};
    for (size_t i = 0; i < 3; i++) {
        struct datagram part = {.size = borders[i + 1] - borders[i]};
        memcpy(part.bytes, whole.bytes + borders[i], part.size);
        const struct datagram encoded = encode(pair, part);
        assert_true(i != 1 || decodes(pair, encoded, part));
    }
    exchange(pair, segment(3));
    assert_in_range(exchange(pair, whole), 800, 830);
    pair_destroy(pair);
}

static void a_lost_copy_does_not_hide_an_acknowledged_one(void **state)
{
    (void)state;
    const struct pair pair = pair_create(CACHE, IDENTITY);
    exchange(pair, segment(1));
    for (size_t i = 0; i < 20; i++)
        assert_true(encode(pair, segment(1)).size < 40);
    exchange(pair, segment(2));
    assert_true(is_referred_to(pair, segment(1)));
    pair_destroy(pair);
}

static void a_packet_that_comes_late_is_acknowledged(void **state)
{
    (void)state;
    const struct pair pair = pair_create(CACHE, IDENTITY);
    exchange(pair, segment(1));
    encode(pair, segment(2));
    const struct datagram late = encode(pair, segment(3));
    encode(pair, segment(4));
    exchange_new(pair, 100, 400);
    assert_true(decodes(pair, late, segment(3)));
    assert_true(accepts(pair, feedback_of(pair)));
    assert_true(is_referred_to(pair, segment(3)));
    pair_destroy(pair);
}

static void the_decoder_keeps_what_a_late_packet_refers_to(void **state)
{
    (void)state;
    const struct pair pair = pair_create(WEIR_MIN_CACHE, IDENTITY);
    exchange_new(pair, 1, WEIR_MIN_CACHE / SEGMENT);
    const struct datagram late = encode(pair, segment(1));
    assert_true(late.size < 200);
    exchange_new(pair, 100, LEAST_SLACK / SEGMENT - 1);
    assert_true(decodes(pair, late, segment(1)));
    exchange_new(pair, 2000, 10);
    assert_false(decodes(pair, late, segment(1)));
    pair_destroy(pair);
}

static void a_packet_older_than_the_ring_passes_and_overwrites_nothing(void **state)
{
    (void)state;
    const struct pair pair = pair_create(WEIR_MIN_CACHE, IDENTITY);
    const struct datagram late = encode(pair, segment(1));
    for (uint64_t seed = 100; seed < 1000; seed++) {
        exchange(pair, segment(seed));
        assert_true(decodes(pair, late, segment(1)));
        assert_true(exchange(pair, segment(seed)) < SEGMENT);
    }
    pair_destroy(pair);
}

static void stale_messages_cost_neither_packets_nor_the_cache(void **state)
{
    (void)state;
    enum { STALE = 30 };
    const struct pair old = pair_create(CACHE, IDENTITY);
    static struct datagram packets[STALE];
    static struct datagram feedback[STALE];
    for (uint64_t i = 0; i < STALE; i++) {
        feedback[i] = feedback_of(old);
        if (i >= STALE / 2)
            assert_true(accepts(old, feedback[i]));
        packets[i] = encode(old, segment(i % 20));
        assert_true(decodes(old, packets[i], segment(i % 20)));
    }

    const struct pair fresh = pair_create(CACHE, ~IDENTITY);
    const struct pair pair = {fresh.encoder, old.decoder};
    exchange_new(pair, 100, 20);
    for (uint64_t i = 0; i < STALE; i++)
        assert_int_equal(decodes(pair, packets[i], segment(i % 20)), i < STALE / 2);
    for (uint64_t i = 0; i < STALE; i++)
        assert_true(accepts(pair, feedback[i]));
    exchange(pair, segment(200));
    assert_true(is_referred_to(pair, segment(115)));
    pair_destroy(old);
    pair_destroy(fresh);
}

static void the_last_packets_of_a_dead_encoder_do_not_displace_the_next(void **state)
{
    (void)state;
    enum { LATE = 12 };
    const struct pair old = pair_create(CACHE, IDENTITY);
    static struct datagram late[LATE];
    assert_true(decodes(old, encode(old, segment(50)), segment(50)));
    for (uint64_t i = 0; i < LATE; i++)
        late[i] = encode(old, segment(i));

    const struct pair fresh = pair_create(CACHE, ~IDENTITY);
    const struct pair pair = {fresh.encoder, old.decoder};
    exchange_new(pair, 100, 20);
    for (uint64_t i = 0; i < LATE; i++)
        assert_true(decodes(pair, late[i], segment(i)));
    assert_true(is_referred_to(pair, segment(115)));
    pair_destroy(old);
    pair_destroy(fresh);
}

/* The second encoder has the first one's positions, so the decoder's cache is wrong for it. */
static void a_wrong_cache_is_detected_and_does_not_stall_the_link(void **state)
{
    (void)state;
    const struct pair pair = pair_create(CACHE, IDENTITY);
    const struct pair twin = pair_create(CACHE, IDENTITY);
    exchange_new(pair, 1, 3);
    encode(twin, segment(11));
    assert_true(decodes(pair, encode(twin, segment(12)), segment(12)));

    assert_false(decodes(pair, encode(pair, segment(2)), segment(2)));
    assert_true(weir_link_feedback_is_due(pair.decoder));
    assert_true(accepts(pair, feedback_of(pair)));
    assert_true(exchange(pair, segment(2)) > SEGMENT);
    assert_true(is_referred_to(pair, segment(2)));
    assert_true(is_referred_to(pair, segment(3)));
    pair_destroy(pair);
    pair_destroy(twin);
}

static void feedback_fits_however_many_packets_were_lost(void **state)
{
    (void)state;
    const struct pair pair = pair_create(8 * CACHE, IDENTITY);
    for (uint64_t seed = 0; seed < 3000; seed++) {
        const struct datagram encoded = encode(pair, segment(seed));
        assert_true(seed % 20 > 0 || decodes(pair, encoded, segment(seed)));
    }
    assert_true(accepts(pair, feedback_of(pair)));
    assert_true(is_referred_to(pair, segment(2000)));
    assert_false(is_referred_to(pair, segment(2001)));
    pair_destroy(pair);
}

static size_t resident_pages(void)
{
    const struct bytes text = read_file("/proc/self/statm");
    const size_t pages = strtoul(strchr((char *)text.data, ' '), NULL, 10);
    free(text.data);
    return pages;
}

static void memory_is_taken_as_it_is_used(void **state)
{
    (void)state;
    const size_t before = resident_pages();
    const struct pair pair = pair_create(WEIR_DEFAULT_CACHE, IDENTITY);
    exchange_new(pair, 1, 1000);
    assert_true(resident_pages() < before + (64 << 20) / 4096);
    pair_destroy(pair);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(growth_is_as_stated),
        cmocka_unit_test(packets_of_any_size_and_content_cross_in_place),
        cmocka_unit_test(zeros_take_few_references),
        cmocka_unit_test(wrong_use_is_refused_with_its_cause),
        cmocka_unit_test(a_retransmission_never_refers_to_its_original),
        cmocka_unit_test(a_match_does_not_grow_into_a_loss),
        cmocka_unit_test(a_lost_copy_does_not_hide_an_acknowledged_one),
        cmocka_unit_test(a_packet_that_comes_late_is_acknowledged),
        cmocka_unit_test(the_decoder_keeps_what_a_late_packet_refers_to),
        cmocka_unit_test(a_packet_older_than_the_ring_passes_and_overwrites_nothing),
        cmocka_unit_test(stale_messages_cost_neither_packets_nor_the_cache),
        cmocka_unit_test(the_last_packets_of_a_dead_encoder_do_not_displace_the_next),
        cmocka_unit_test(a_wrong_cache_is_detected_and_does_not_stall_the_link),
        cmocka_unit_test(feedback_fits_however_many_packets_were_lost),
        cmocka_unit_test(memory_is_taken_as_it_is_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
