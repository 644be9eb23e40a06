/* The ready-made sort against qsort, with each key's first place to break ties. */
#include <stdlib.h>

#include "tests/algorithms/support.h"

enum pattern {
    ANY,
    EQUAL,
    RISING,
    FALLING,
    FEW_VALUES,
    EXTREMES,
    SPARSE_BITS,
    EVERY_MAGNITUDE,
    PATTERNS,
};

static uint64_t draw_key(uint64_t *seed, enum pattern pattern, size_t index, size_t key_size)
{
    const uint64_t random = random_next(seed);
    const uint64_t all = UINT64_MAX >> (64 - 8 * key_size);
    const uint64_t keys[PATTERNS] = {
        [ANY] = random,
        [EQUAL] = 77,
        [RISING] = index,
        [FALLING] = all - index / 3,
        [FEW_VALUES] = random % 5 * UINT64_C(0x3131313131313131),
        [EXTREMES] = random % 2 ? all : 0,
        [SPARSE_BITS] = random & UINT64_C(0x8001000180010201),
        [EVERY_MAGNITUDE] = (random & all) >> random_next(seed) % (8 * key_size),
    };
    return keys[pattern] & all;
}

struct ranked {
    uint64_t key;
    size_t place;
};

static int compare_ranked(const void *first, const void *second)
{
    const struct ranked *a = first;
    const struct ranked *b = second;
    return a->key < b->key || (a->key == b->key && a->place < b->place) ? -1 : 1;
}

static uint64_t word_at(const void *words, size_t size, size_t index)
{
    return size == 4 ? ((const uint32_t *)words)[index] : ((const uint64_t *)words)[index];
}

static void set_word(void *words, size_t size, size_t index, uint64_t word)
{
    if (size == 4)
        ((uint32_t *)words)[index] = (uint32_t)word;
    else
        ((uint64_t *)words)[index] = word;
}

/* No two places have the same, and it fills the word. */
static uint64_t value_for(size_t place, size_t size)
{
    return place * UINT64_C(0x9e3779b97f4a7c15) & UINT64_MAX >> (64 - 8 * size);
}

static void check_sort(struct rig rig, weir_sort_options options, const struct ranked *sorted,
                       uint64_t *seed)
{
    options.keys = random_bytes(seed, options.count * options.key_size);
    options.values = random_bytes(seed, options.count * options.value_size);
    for (size_t i = 0; i < options.count; i++) {
        set_word(options.keys, options.key_size, sorted[i].place, sorted[i].key);
        if (options.values)
            set_word(options.values, options.value_size, i, value_for(i, options.value_size));
    }
    weir_error error;
    assert_ok(weir_tasks_sort(rig.tasks, &options, NULL, &error), &error);
    rig_wait(rig);
    for (size_t i = 0; i < options.count; i++)
        if (word_at(options.keys, options.key_size, i) != sorted[i].key ||
            (options.values && word_at(options.values, options.value_size, i) !=
                                   value_for(sorted[i].place, options.value_size)))
            fail_msg("row %zu of %zu is wrong, with keys of %zu bytes and values of %zu", i,
                     options.count, options.key_size, options.value_size);
    free(options.values);
    free(options.keys);
}

static void check_every_layout(struct rig rig, enum pattern pattern, size_t count)
{
    uint64_t seed = count * PATTERNS + pattern;
    struct ranked *sorted = calloc(count + 1, sizeof *sorted);
    assert_non_null(sorted);
    for (size_t key_size = 4; key_size <= 8; key_size += 4) {
        for (size_t i = 0; i < count; i++)
            sorted[i] = (struct ranked){draw_key(&seed, pattern, i, key_size), i};
        qsort(sorted, count, sizeof *sorted, compare_ranked);
        for (size_t value_size = 0; value_size <= 8; value_size += 4)
            check_sort(
                rig,
                (weir_sort_options){.key_size = key_size, .value_size = value_size, .count = count},
                sorted, &seed);
    }
    free(sorted);
}

static void every_small_count_is_sorted(void **state)
{
    const struct rig rig = rig_open(state);
    for (size_t count = 0; count <= 70; count++) {
        check_every_layout(rig, ANY, count);
        check_every_layout(rig, FEW_VALUES, count);
    }
    rig_close(rig);
}

static void every_pattern_is_sorted_stably(void **state)
{
    static const size_t counts[] = {257, 4096, 4097, 32769, 140001};
    const struct rig rig = rig_open(state);
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        for (enum pattern pattern = 0; pattern < PATTERNS; pattern++)
            check_every_layout(rig, pattern, counts[i]);
    rig_close(rig);
}

static void a_million_skewed_keys_are_sorted(void **state)
{
    const struct rig rig = rig_open(state);
    check_every_layout(rig, EVERY_MAGNITUDE, 1000003);
    rig_close(rig);
}

static void bad_options_are_named(void **state)
{
    uint64_t words[8] = {0};
    const struct {
        weir_sort_options options;
        const char *cause;
    } cases[] = {
        {{words, 2, .count = 4}, "a key has 4 or 8 bytes, not 2"},
        {{words, 8, words + 4, 3, .count = 4}, "a value has 4 or 8 bytes, not 3"},
        {{words, 8, words + 4, 0, .count = 4}, "a value has 4 or 8 bytes, not 0"},
        {{NULL, 8, .count = 4}, "`keys` is NULL"},
        {{words, 8, NULL, 4, .count = 4}, "`values` is NULL"},
        {{(char *)words + 4, 8, .count = 4}, "`keys` is not aligned"},
        {{words, 8, words + 3, 4, .count = 4}, "overlap"},
        {{words + 1, 8, words, 4, .count = 4}, "overlap"},
        {{words, 8, .count = WEIR_MAX_SORT_COUNT + 1}, "over the limit"},
    };
    const struct rig rig = rig_open(state);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        weir_error error;
        assert_int_equal(weir_tasks_sort(rig.tasks, &cases[i].options, NULL, &error),
                         WEIR_ERROR_ARGUMENT);
        assert_contains(error.message, cases[i].cause);
    }
    rig_close(rig);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST_ON_BOTH(every_small_count_is_sorted),
        TEST_ON_BOTH(every_pattern_is_sorted_stably),
        TEST_ON_BOTH(a_million_skewed_keys_are_sorted),
        TEST_ON("bad_options_are_named", bad_options_are_named, WEIR_BACKEND_CPU),
    };
    choose_tests(argc, argv);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
