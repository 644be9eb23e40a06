/* The index of anchors. */
#include <stdlib.h>
#include <string.h>

#include "kernels/match/index.h"
#include "tests/support/check.h"

static void a_bucket_keeps_the_latest_keys_as_positions_wrap(void **state)
{
    (void)state;
    enum { KEYS = 12, STEPS = 4000 };
    const uint64_t starts[] = {1, (UINT64_C(1) << 40) - 50 * STEPS / 2, UINT64_C(7) << 50};
    uint64_t seed = 1;
    for (size_t start = 0; start < COUNT_OF(starts); start++) {
        struct index_bucket bucket = {0};
        uint64_t seen_at[KEYS] = {0};
        uint64_t position = starts[start];
        for (uint32_t step = 0; step < STEPS; step++) {
            const uint32_t key = random_between(&seed, 0, KEYS - 1);
            position += random_between(&seed, 1, 100);
            uint32_t newer = 0;
            for (uint32_t other = 0; other < KEYS; other++)
                newer += seen_at[other] > seen_at[key];
            const bool is_held = seen_at[key] != 0 && newer < INDEX_SLOTS;
            const uint64_t entry = index_entry(1 + key, position);
            assert_int_equal(index_slot_for(&bucket, entry, position),
                             index_slot_scalar(&bucket, entry, position));
            assert_int_equal(index_exchange(&bucket, 1 + key, position),
                             is_held ? position - seen_at[key] : 0);
            seen_at[key] = position;
        }
    }
}

static void growing_forgets_nothing(void **state)
{
    (void)state;
    enum { KEYS = 64 };
    const struct index_shape shape = index_shape_for(UINT64_C(16) << 20, 7);
    assert_int_equal(shape.max_bits - shape.min_bits, INDEX_MAX_DOUBLINGS);
    const size_t size = sizeof(struct index_bucket) << shape.max_bits;
    struct index_bucket *buckets = memset(aligned_alloc(sizeof *buckets, size), 0, size);
    uint64_t seed = 2;
    uint64_t keys[KEYS];
    for (size_t i = 0; i < KEYS; i++) {
        keys[i] = index_key(shape, random_next(&seed));
        index_exchange(&buckets[index_bucket_of(shape, shape.min_bits, keys[i])], keys[i], 1 + i);
    }
    for (uint32_t bits = shape.min_bits; bits < shape.max_bits; bits++)
        for (size_t i = (size_t)1 << bits; i-- > 0;)
            index_split(shape, bits + 1, &buckets[i], &buckets[2 * i]);
    for (size_t i = 0; i < KEYS; i++)
        assert_int_equal(index_exchange(&buckets[index_bucket_of(shape, shape.max_bits, keys[i])],
                                        keys[i], 1001 + i),
                         1000);
    free(buckets);
}

static void no_table_grows_past_what_its_tags_tell(void **state)
{
    (void)state;
    for (uint64_t reach = 1; reach <= UINT64_C(1) << 38; reach += reach / 3 + 1) {
        const struct index_shape shape = index_shape_for(reach, 4);
        assert_in_range(shape.max_bits, shape.min_bits, shape.min_bits + INDEX_MAX_DOUBLINGS + 1);
        assert_true(index_key_bits(shape) < 64);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bucket_keeps_the_latest_keys_as_positions_wrap),
        cmocka_unit_test(growing_forgets_nothing),
        cmocka_unit_test(no_table_grows_past_what_its_tags_tell),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
