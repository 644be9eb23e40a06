/* The CPU kernels against the definition, one bit at a time. */
#include <stdlib.h>
#include <string.h>

#include "io/columns.h"
#include "kernels/rabin/scan.h"
#include "tests/support/collect.h"
#include "tests/support/settings.h"

static uint64_t remainder_of(const uint8_t *window, const struct rabin_settings *settings)
{
    uint64_t remainder = 0;
    for (uint32_t bit = 0; bit < 8 * settings->window; bit++) {
        remainder = remainder << 1 | (window[bit / 8] >> (7 - bit % 8) & 1);
        if ((remainder ^ settings->polynomial) < remainder)
            remainder ^= settings->polynomial;
    }
    return remainder;
}

static struct bytes hits_by_definition(const weir_packets *packets,
                                       const struct rabin_settings *settings)
{
    struct bytes hits = {0};
    for (uint32_t packet = 0; packet < packets->count; packet++) {
        uint32_t left = settings->max_per_packet ? settings->max_per_packet : UINT32_MAX;
        const uint8_t *frame = packets->data + packets->offset[packet];
        uint32_t length = packets->keep[packet] ? packets->length[packet] : 0;
        for (uint32_t at = 0; at + settings->window <= length && left > 0; at++) {
            weir_hit hit = {remainder_of(frame + at, settings), packet, at};
            if (hit.fingerprint % (UINT64_C(1) << settings->select_bits) != 0)
                continue;
            bytes_append(&hits, &hit, sizeof hit);
            left--;
        }
    }
    return hits;
}

static struct bytes hits_by_kernel(rabin_scanner *scan, const weir_packets *packets,
                                   const struct rabin_settings *settings)
{
    struct rabin rabin;
    rabin_init(&rabin, settings);
    struct rabin_cursor cursor = {.packets = packets};
    weir_hit *part = malloc(RABIN_MIN_CAPACITY * sizeof *part);
    struct bytes hits = {0};
    do
        bytes_append(&hits, part, scan(&rabin, &cursor, part, RABIN_MIN_CAPACITY) * sizeof *part);
    while (rabin_cursor_has_windows(&rabin, &cursor));
    free(part);
    return hits;
}

/* The data has just the padding that kernels may read, so a sanitizer sees any more. */
static weir_packets random_packets(uint64_t *seed, const struct columns *columns, uint32_t count)
{
    static const uint32_t longest[] = {0, 70, 70, 70, 300, 1500, 1500, 9000};
    uint32_t end = RABIN_PADDING;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t gap = i == 0 ? 0 : random_between(seed, 0, 1) * random_between(seed, 0, 400);
        columns->offset[i] = end + gap;
        columns->length[i] = random_between(seed, 0, longest[random_between(seed, 0, 7)]);
        columns->link_type[i] = NO_KNOWN_LINK;
        columns->keep[i] = random_between(seed, 0, 9) != 0;
        end = columns->offset[i] + columns->length[i];
    }
    uint8_t *data = calloc(1, end + RABIN_PADDING);
    for (uint32_t i = 0; i < count; i++)
        fill_with_zero_runs(seed, data + columns->offset[i], columns->length[i]);

    /* Packets need not lie in order, or apart. */
    if (count > 4) {
        columns->offset[3] = columns->offset[0];
        columns->length[3] = columns->length[0];
    }
    return columns_view(columns, data, 0, count);
}

static void matches_the_definition(void **state)
{
    enum { MAX_PACKETS = 24 };
    struct rabin_variant variant = rabin_variant(*(size_t *)*state);
    if (!variant.scan) {
        skip_because("this processor lacks the instructions");
        return;
    }
    uint64_t seed = 1;
    size_t compared = 0;
    void *memory = malloc(MAX_PACKETS * COLUMNS_BYTES_PER_PACKET);
    const struct columns columns = columns_in(memory, MAX_PACKETS);
    for (uint32_t round = 0; round < 3 * 49; round++) {
        struct rabin_settings settings = random_settings(&seed, round);
        weir_packets packets = random_packets(&seed, &columns, round % (MAX_PACKETS + 1));
        struct bytes expected = hits_by_definition(&packets, &settings);
        struct bytes found = hits_by_kernel(variant.scan, &packets, &settings);
        assert_bytes_equal(found, expected);
        compared += expected.size / sizeof(weir_hit);
        free(found.data);
        free(expected.data);
        free((void *)packets.data);
    }
    free(memory);
    assert_true(compared > 100000);
}

static uint32_t anchors_by_definition(const uint8_t *bytes, uint32_t size,
                                      const struct rabin_settings *settings, uint32_t *offsets)
{
    uint32_t count = 0;
    for (uint32_t group = 0; group < size; group += 32) {
        const uint32_t first = count;
        for (uint32_t at = group; at < group + 32 && at + 32 <= size; at++)
            if (remainder_of(bytes + at, settings) % (1U << settings->select_bits) == 0)
                offsets[count++] = at;
        count = count - first > 4 ? first + 1 : count;
    }
    return count;
}

static void expect_anchors(size_t variant, const struct rabin *rabin, const uint8_t *bytes,
                           uint32_t size, const uint32_t *expected, uint32_t count)
{
    uint32_t *offsets = malloc(MAX_ANCHORS(size) * sizeof *offsets);
    uint64_t *fingerprints = malloc(MAX_ANCHORS(size) * sizeof *fingerprints);
    assert_int_equal(rabin_variant(variant).list_anchors(rabin, bytes, size, offsets, fingerprints),
                     count);
    for (uint32_t i = 0; i < count; i++) {
        assert_int_equal(offsets[i], expected[i]);
        assert_int_equal(fingerprints[i], remainder_of(bytes + offsets[i], &rabin->settings));
    }
    free(fingerprints);
    free(offsets);
}

static void every_variant_lists_the_defined_anchors(void **state)
{
    (void)state;
    enum { ROUNDS = 600, MAX_SIZE = 3000 };
    uint64_t seed = 3;
    size_t compared = 0;
    for (uint32_t round = 0; round < ROUNDS; round++) {
        const uint32_t size = round < ROUNDS / 2 ? round : random_between(&seed, 0, MAX_SIZE);
        /* Every window of the zero padding is selected, so a kernel that strays is seen. */
        uint8_t *memory = calloc(1, size + 2 * RABIN_PADDING);
        uint8_t *bytes = memory + RABIN_PADDING;
        fill_with_zero_runs(&seed, bytes, size);
        struct rabin rabin;
        rabin_init_for_anchors(
            &rabin, random_between(&seed, ANCHOR_MIN_SELECT_BITS, ANCHOR_MAX_SELECT_BITS));
        uint32_t expected[MAX_SIZE];
        const uint32_t count = anchors_by_definition(bytes, size, &rabin.settings, expected);
        for (size_t variant = 0; variant < RABIN_VARIANTS; variant++)
            if (rabin_variant(variant).scan)
                expect_anchors(variant, &rabin, bytes, size, expected, count);
        compared += count;
        free(memory);
    }
    assert_true(compared > 10000);
}

static void the_definition_gives_the_published_values(void **state)
{
    (void)state;
    const struct rabin_settings settings = {.polynomial = RABIN_DEFAULT_POLYNOMIAL, .window = 32};
    uint8_t window[32] = {1};
    assert_int_equal(remainder_of(window, &settings), 0x07e57e16164e3fac);
    memset(window, 0xff, sizeof window);
    assert_int_equal(remainder_of(window, &settings), 0x36128707ac262972);
    memset(window, 'a', sizeof window);
    assert_int_equal(remainder_of(window, &settings), 0x6b30621dd3228607);
    for (size_t i = 0; i < sizeof window; i++)
        window[i] = (uint8_t)i;
    assert_int_equal(remainder_of(window, &settings), 0x52c8fcfed5748e3e);
}

static uint64_t product_of(uint32_t a, uint32_t b)
{
    uint64_t product = 0;
    for (uint32_t bit = 0; bit < 32; bit++)
        product ^= (uint64_t)(b >> bit & 1) * a << bit;
    return product;
}

static void only_irreducible_polynomials_pass(void **state)
{
    (void)state;
    weir_error error;
    assert_ok(rabin_check_polynomial(RABIN_DEFAULT_POLYNOMIAL, &error), &error);
    assert_ok(rabin_check_polynomial(0x104c11db7, &error), &error); /* CRC-32's */
    assert_ok(rabin_check_polynomial(0x8000000000000003, &error), &error);

    assert_int_equal(rabin_check_polynomial(0x80000009, &error), WEIR_ERROR_ARGUMENT);
    assert_contains(error.message, "degree must be 32 to 63");
    /* The square of x^31 + x^3 + 1 has no smaller factor. */
    assert_int_equal(rabin_check_polynomial(product_of(0x80000009, 0x80000009), &error),
                     WEIR_ERROR_ARGUMENT);
    assert_contains(error.message, "reducible: it has a factor of degree 31");

    uint64_t seed = 2;
    for (int round = 0; round < 500; round++) {
        uint64_t product = product_of(random_between(&seed, 1U << 31, UINT32_MAX),
                                      random_between(&seed, 2, UINT32_MAX));
        assert_int_equal(rabin_check_polynomial(product, &error), WEIR_ERROR_ARGUMENT);
    }
}

int main(void)
{
    static size_t variant[RABIN_VARIANTS] = {0, 1, 2, 3};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_definition_gives_the_published_values),
        cmocka_unit_test(only_irreducible_polynomials_pass),
        cmocka_unit_test(every_variant_lists_the_defined_anchors),
        {"scalar_matches_the_definition", matches_the_definition, NULL, NULL, &variant[0]},
        {"avx2_matches_the_definition", matches_the_definition, NULL, NULL, &variant[1]},
        {"avx2_wide_matches_the_definition", matches_the_definition, NULL, NULL, &variant[2]},
        {"avx512_matches_the_definition", matches_the_definition, NULL, NULL, &variant[3]},
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
