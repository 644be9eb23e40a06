/* Rows that overflow the cache are split by their keys' top byte. Those that fit are sorted by as
 * many top bytes as make ties rare, lowest first. Either way, each run of ties is then sorted
 * alike.
 */
#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <sys/param.h>

#include "kernels/portable.h"
#include "kernels/sort/sort.h"

enum {
    DIGIT_BITS = 8,
    DIGITS = 1 << DIGIT_BITS,
    MAX_PASSES = 3,
    MAX_INSERTED = 24,
    MAX_CACHED_SIZE = 512 << 10,
    CACHE_LINE = 64,
};

/* The rows are in `from`, and end there unless they `move`. */
struct range {
    struct sort_rows from, other;
    size_t count;
    bool moves;
};

/* Constant wherever it is used, so each pair of sizes gets code of its own. */
struct layout {
    size_t key_size, value_size;
    void (*sort)(const struct range *range);
};

struct row {
    uint64_t key, value;
};

ALWAYS_INLINE uint64_t load(const void *words, size_t size, size_t index)
{
    if (size == 0)
        return 0;
    return size == 4 ? ((const uint32_t *)words)[index] : ((const uint64_t *)words)[index];
}

ALWAYS_INLINE void store(void *words, size_t size, size_t index, uint64_t word)
{
    if (size == 4)
        ((uint32_t *)words)[index] = (uint32_t)word;
    else if (size == 8)
        ((uint64_t *)words)[index] = word;
}

ALWAYS_INLINE uint64_t key_at(struct layout layout, struct sort_rows rows, size_t index)
{
    return load(rows.keys, layout.key_size, index);
}

ALWAYS_INLINE struct row row_at(struct layout layout, struct sort_rows rows, size_t index)
{
    return (struct row){key_at(layout, rows, index), load(rows.values, layout.value_size, index)};
}

ALWAYS_INLINE void put_row(struct layout layout, struct sort_rows rows, size_t index,
                           struct row row)
{
    store(rows.keys, layout.key_size, index, row.key);
    store(rows.values, layout.value_size, index, row.value);
}

ALWAYS_INLINE struct sort_rows rows_from(struct layout layout, struct sort_rows rows, size_t first)
{
    return (struct sort_rows){
        (char *)rows.keys + first * layout.key_size,
        layout.value_size ? (char *)rows.values + first * layout.value_size : NULL,
    };
}

static void note_move(struct range *range)
{
    *range = (struct range){range->other, range->from, range->count, !range->moves};
}

ALWAYS_INLINE void move_home(struct layout layout, struct range *range)
{
    if (!range->moves)
        return;
    memcpy(range->other.keys, range->from.keys, range->count * layout.key_size);
    if (layout.value_size)
        memcpy(range->other.values, range->from.values, range->count * layout.value_size);
    note_move(range);
}

ALWAYS_INLINE void insert_each(struct layout layout, struct range range)
{
    const struct sort_rows to = range.moves ? range.other : range.from;
    for (size_t i = 0; i < range.count; i++) {
        const struct row row = row_at(layout, range.from, i);
        size_t at = i;
        for (; at > 0 && key_at(layout, to, at - 1) > row.key; at--)
            put_row(layout, to, at, row_at(layout, to, at - 1));
        put_row(layout, to, at, row);
    }
}

/* Up to the highest in which two keys differ. */
ALWAYS_INLINE uint32_t bits_to_sort(struct layout layout, struct range range)
{
    const uint64_t first = key_at(layout, range.from, 0);
    const uint64_t top_bit = UINT64_C(1) << (8 * layout.key_size - 1);
    uint64_t differing = 0;
    for (size_t i = 1; i < range.count && differing < top_bit; i++)
        differing |= key_at(layout, range.from, i) ^ first;
    return differing ? 64 - (uint32_t)__builtin_clzll(differing) : 0;
}

ALWAYS_INLINE void count_digits(struct layout layout, struct range range, uint32_t shift,
                                uint32_t passes, uint32_t counts[][DIGITS])
{
    memset(counts, 0, passes * sizeof *counts);
    for (size_t i = 0; i < range.count; i++) {
        const uint64_t digits = key_at(layout, range.from, i) >> shift;
        counts[0][digits % DIGITS]++;
        if (passes > 1)
            counts[1][(digits >> DIGIT_BITS) % DIGITS]++;
        if (passes > 2)
            counts[2][(digits >> 2 * DIGIT_BITS) % DIGITS]++;
    }
}

static void counts_to_places(uint32_t *counts)
{
    uint32_t place = 0;
    for (size_t digit = 0; digit < DIGITS; digit++) {
        const uint32_t count = counts[digit];
        counts[digit] = place;
        place += count;
    }
}

ALWAYS_INLINE void prefetch_line_after(const void *words, size_t size, size_t index)
{
    if (size) // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie past the array's end
        __builtin_prefetch((const void *)((uintptr_t)words + index * size + CACHE_LINE), 1);
}

/* The processor cannot follow so many streams of writes, so those to memory are prefetched. */
ALWAYS_INLINE void scatter(struct layout layout, struct range range, uint32_t shift,
                           uint32_t *places, bool prefetches)
{
    UNROLLED_ON_HOST
    for (size_t i = 0; i < range.count; i++) {
        const struct row row = row_at(layout, range.from, i);
        const size_t place = places[(row.key >> shift) % DIGITS]++;
        put_row(layout, range.other, place, row);
        if (prefetches) {
            prefetch_line_after(range.other.keys, layout.key_size, place);
            prefetch_line_after(range.other.values, layout.value_size, place);
        }
    }
}

ALWAYS_INLINE void sort_part(struct layout layout, struct range range, size_t begin, size_t end)
{
    layout.sort(&(struct range){rows_from(layout, range.from, begin),
                                rows_from(layout, range.other, begin), end - begin, range.moves});
}

ALWAYS_INLINE void split(struct layout layout, struct range range, uint32_t bits)
{
    const uint32_t shift = bits - MIN(bits, DIGIT_BITS);
    uint32_t places[DIGITS];
    count_digits(layout, range, shift, 1, &places);
    counts_to_places(places);
    scatter(layout, range, shift, places, true);
    note_move(&range);
    for (size_t digit = 0; digit < DIGITS; digit++)
        sort_part(layout, range, digit > 0 ? places[digit - 1] : 0, places[digit]);
}

/* Sorts each run of keys that are equal from bit `shift` up. */
ALWAYS_INLINE void break_ties(struct layout layout, struct range range, uint32_t shift)
{
    for (size_t end = 1; end < range.count; end++) {
        const size_t begin = end - 1;
        const uint64_t top = key_at(layout, range.from, begin) >> shift;
        while (end < range.count && key_at(layout, range.from, end) >> shift == top)
            end++;
        if (end - begin > 1)
            sort_part(layout, range, begin, end);
    }
}

ALWAYS_INLINE void sort_in_cache(struct layout layout, struct range range, uint32_t bits)
{
    const uint32_t enough = range.count <= DIGITS * DIGITS / 16 ? 2 : MAX_PASSES;
    const uint32_t passes = MIN(enough, howmany(bits, DIGIT_BITS));
    const uint32_t shift = bits - MIN(bits, passes * DIGIT_BITS);
    uint32_t places[MAX_PASSES][DIGITS];
    count_digits(layout, range, shift, passes, places);
    for (uint32_t pass = 0; pass < passes; pass++) {
        counts_to_places(places[pass]);
        scatter(layout, range, shift + pass * DIGIT_BITS, places[pass], false);
        note_move(&range);
    }
    move_home(layout, &range);
    if (shift > 0)
        break_ties(layout, range, shift);
}

/* Each level of the recursion takes a byte of the key or more. */
ALWAYS_INLINE void sort_range(struct layout layout, struct range range)
{
    if (range.count <= MAX_INSERTED) {
        insert_each(layout, range);
        return;
    }
    const uint32_t bits = bits_to_sort(layout, range);
    if (bits == 0)
        move_home(layout, &range);
    else if (range.count * (layout.key_size + layout.value_size) > MAX_CACHED_SIZE)
        split(layout, range, bits);
    else
        sort_in_cache(layout, range, bits);
}

#define SORT_FOR(key_size, value_size)                                                             \
    static void sort_##key_size##_##value_size(const struct range *range)                          \
    {                                                                                              \
        sort_range((struct layout){key_size, value_size, sort_##key_size##_##value_size}, *range); \
    }
SORT_FOR(4, 0)
SORT_FOR(4, 4)
SORT_FOR(4, 8)
SORT_FOR(8, 0)
SORT_FOR(8, 4)
SORT_FOR(8, 8)

void cpu_sort_rows(struct sort_shape shape, struct sort_rows rows, struct sort_rows spare)
{
    static void (*const sorts[2][3])(const struct range *) = {{sort_4_0, sort_4_4, sort_4_8},
                                                              {sort_8_0, sort_8_4, sort_8_8}};
    sorts[shape.key_size / 8][shape.value_size / 4](
        &(struct range){rows, spare, shape.count, false});
}
