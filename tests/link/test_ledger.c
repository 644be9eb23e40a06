/* The encoder's record of what it sent: the extents, the index, and the two together. */
#include <stdlib.h>
#include <string.h>

#include "pipeline/link/ledger.h"
#include "tests/support/check.h"

static void extents_agree_with_a_bitmap(void **state)
{
    (void)state;
    enum { SIZE = 2 * OPEN_EXTENTS - 2 }; /* so that all stay open */
    uint64_t seed = 1;
    struct extents set;
    assert_true(extents_open(&set, 0));
    for (uint32_t round = 0; round < 20; round++) {
        bool held[SIZE + 1] = {0};
        extents_clear(&set);
        for (uint32_t step = 0; step < 200; step++) {
            const uint32_t begin = random_between(&seed, 0, SIZE - round - 1);
            const struct extent added = {begin, begin + random_between(&seed, 1, round + 1)};
            struct extent first = {begin, begin};
            while (first.begin < added.end && held[first.begin])
                first.end = ++first.begin;
            while (first.end < added.end && !held[first.end])
                first.end++;
            const struct extent found = extents_first_new(&set, added);
            assert_true(extent_is_empty(first) ? extent_is_empty(found)
                                               : memcmp(&found, &first, sizeof first) == 0);

            extents_add(&set, added);
            memset(held + begin, true, added.end - begin);
            for (uint32_t at = 0; at < SIZE; at++) {
                const struct extent around = extents_around(&set, at);
                assert_true(extent_is_empty(around) != held[at]);
                assert_true(!held[at] ||
                            (!held[around.end] && (around.begin == 0 || !held[around.begin - 1])));
            }
        }
    }
    extents_close(&set);
}

static void a_full_set_forgets_its_oldest_and_changes_only_its_latest(void **state)
{
    (void)state;
    enum { CAPACITY = 4 * OPEN_EXTENTS, ADDED = 3 * CAPACITY + 5 };
    struct extents set;
    assert_true(extents_open(&set, CAPACITY));
    for (uint64_t i = 0; i < ADDED; i++)
        extents_add(&set, (struct extent){2 * i, 2 * i + 1});
    extents_add(&set, (struct extent){0, 2 * ADDED});
    for (uint64_t i = 0; i < ADDED; i++) {
        assert_int_equal(extent_is_empty(extents_around(&set, 2 * i)), i < ADDED - CAPACITY);
        assert_int_equal(extent_is_empty(extents_around(&set, 2 * i + 1)),
                         i < ADDED - OPEN_EXTENTS);
    }
    extents_close(&set);
}

static void the_index_keeps_its_keys_while_it_grows(void **state)
{
    (void)state;
    enum { REACH = 1 << 20, SELECT_BITS = 6, STEP = 1024 }; /* so sparse that no bucket fills */
    struct growing_index index;
    assert_true(growing_index_open(&index, REACH, SELECT_BITS));
    uint64_t keys[REACH / STEP];
    uint64_t seed = 1;
    for (uint64_t i = 0; i < COUNT_OF(keys); i++) {
        const uint64_t unsplit = index.unsplit;
        growing_index_grow(&index, STEP);
        assert_true(index.unsplit + 4 * (STEP >> SELECT_BITS) >= unsplit);
        keys[i] = index_key(index.shape, random_next(&seed));
        index_exchange(growing_index_bucket(&index, keys[i]), keys[i], i + 1);
        for (uint64_t k = 0; k <= i; k++) {
            struct index_bucket copy = *growing_index_bucket(&index, keys[k]);
            assert_int_equal(index_exchange(&copy, keys[k], i + 2), i + 1 - k);
        }
    }
    assert_true(index.bits == index.shape.max_bits && index.unsplit == 0);
    growing_index_close(&index);
}

static void matches_are_found_as_the_offsets_in_the_index_wrap(void **state)
{
    (void)state;
    enum { SIZE = 1000, PACKETS = 400, APART = 20 };
    struct ledger *ledger = calloc(1, sizeof *ledger);
    assert_true(ledger && ledger_open(ledger, &(weir_match_options){1 << 20, 5}));
    ledger_reset(ledger, WEIR_MAX_CACHE);
    ledger->end = (UINT64_C(1) << (64 - INDEX_TAG_BITS)) - PACKETS / 2 * SIZE;

    static uint8_t padded[RABIN_PADDING + SIZE + RABIN_PADDING];
    uint8_t *packet = padded + RABIN_PADDING;
    uint64_t matched = 0;
    for (uint64_t i = 0; i < PACKETS; i++) {
        uint64_t seed = i % APART;
        random_fill(&seed, packet, SIZE);
        struct match matches[SIZE / SHORTEST_MATCH];
        ledger_list(ledger, packet, SIZE);
        for (uint32_t count = ledger_match(ledger, packet, SIZE, matches); count-- > 0;)
            matched += matches[count].length;
        ledger_append(ledger, packet, SIZE);
        ledger_acknowledge(ledger, (struct extent){ledger->end - SIZE, ledger->end});
    }
    assert_in_range(matched, (PACKETS - APART - 1) * SIZE, (PACKETS - APART) * SIZE);
    ledger_close(ledger);
    free(ledger);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(extents_agree_with_a_bitmap),
        cmocka_unit_test(a_full_set_forgets_its_oldest_and_changes_only_its_latest),
        cmocka_unit_test(the_index_keeps_its_keys_while_it_grows),
        cmocka_unit_test(matches_are_found_as_the_offsets_in_the_index_wrap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
