/* Derives the kernels' constants from the polynomial and the window. */
#include "kernels/rabin/rabin.h"

#include <inttypes.h>
#include <string.h>

static uint32_t degree_of(uint64_t polynomial)
{
    return 63 - (uint32_t)__builtin_clzll(polynomial);
}

/* value * x^exponent mod P, for a value that is already reduced. */
static uint64_t shift_mod(uint64_t value, uint32_t exponent, uint64_t polynomial)
{
    uint32_t degree = degree_of(polynomial);
    for (uint32_t i = 0; i < exponent; i++) {
        value <<= 1;
        value ^= (value >> degree) * polynomial;
    }
    return value;
}

static uint64_t multiply_mod(uint64_t a, uint64_t b, uint64_t polynomial)
{
    uint64_t product = 0;
    for (; b != 0; b >>= 1) {
        product ^= (b & 1) * a;
        a = shift_mod(a, 1, polynomial);
    }
    return product;
}

static bool are_coprime(uint64_t a, uint64_t b)
{
    while (b != 0) {
        while (a != 0 && degree_of(a) >= degree_of(b))
            a ^= b << (degree_of(a) - degree_of(b));
        uint64_t remainder = a;
        a = b;
        b = remainder;
    }
    return a == 1;
}

weir_status rabin_check_polynomial(uint64_t polynomial, weir_error *error)
{
    if (polynomial >> RABIN_MIN_DEGREE == 0)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "the polynomial's degree must be %d to 63",
                         RABIN_MIN_DEGREE);

    /* x^(2^k) + x is the product of the irreducible polynomials whose degree divides k. */
    const uint64_t x = 2;
    uint64_t power = x;
    for (uint32_t k = 1; k <= degree_of(polynomial) / 2; k++) {
        power = multiply_mod(power, power, polynomial);
        if (!are_coprime(polynomial, power ^ x))
            return weir_fail(error, WEIR_ERROR_ARGUMENT,
                             "the polynomial is reducible: it has a factor of degree %" PRIu32, k);
    }
    return WEIR_OK;
}

static void init_tables(struct rabin *rabin)
{
    uint64_t polynomial = rabin->settings.polynomial;
    uint64_t overflow = shift_mod(1, rabin->degree, polynomial);
    uint64_t expired = shift_mod(1, 8 * rabin->settings.window, polynomial);
    for (uint64_t byte = 0; byte < 256; byte++) {
        /* The second term cancels the bits that the shift left above the degree. */
        rabin->tables.reduce[byte] =
            multiply_mod(overflow, byte, polynomial) ^ byte << rabin->degree;
        rabin->tables.expire[byte] = multiply_mod(expired, byte, polynomial);
    }
}

/* The coefficient of x^-m in 1/P, for m from 0. */
struct reciprocal {
    uint8_t term[8 * RABIN_MAX_WINDOW];
};

static struct reciprocal reciprocal_of(uint64_t polynomial)
{
    struct reciprocal reciprocal = {{0}};
    uint64_t remainder = 1;
    for (uint32_t m = 1; m < sizeof reciprocal.term; m++) {
        reciprocal.term[m] = (uint8_t)(remainder >> (degree_of(polynomial) - 1));
        remainder = shift_mod(remainder, 1, polynomial);
    }
    return reciprocal;
}

/* `image[i]` is what the byte 1 << i maps to. */
static struct byte_map byte_map_of(const uint8_t image[8])
{
    struct byte_map map = {0};
    for (uint32_t in = 0; in < 8; in++) {
        uint8_t *table = in < 4 ? map.low_nibble : map.high_nibble;
        for (uint32_t nibble = 0; nibble < 16; nibble++)
            table[nibble] ^= (uint8_t)((nibble >> in % 4 & 1) * image[in]);
        for (uint32_t out = 0; out < 8; out++)
            map.matrix |= (uint64_t)(image[in] >> out & 1) << (8 * (7 - out) + in);
    }
    return map;
}

static void init_filter(struct rabin *rabin, const struct reciprocal *reciprocal)
{
    struct rabin_filter *filter = &rabin->filter;
    uint32_t first_tap = rabin->degree / 8 * 8;
    uint32_t end_tap = 8 * rabin->settings.window - 8;
    filter->lag = (end_tap - first_tap) / 8;
    filter->tap_words = (filter->lag + 7) / 8;
    for (uint32_t i = 0; i < end_tap - first_tap; i++)
        filter->taps[i / 64] |= (uint64_t)reciprocal->term[first_tap + i] << i % 64;

    uint8_t reversed[8];
    uint8_t from_product[8];
    uint8_t from_oldest[8] = {0};
    for (uint32_t bit = 0; bit < 8; bit++) {
        reversed[bit] = (uint8_t)(0x80 >> bit);
        from_product[bit] = (uint8_t)(rabin->settings.polynomial << (7 - bit) & rabin->select_mask);
    }
    /* This bit of the oldest byte meets tap end_tap + bit - j on its way to bit j of Q. */
    for (uint32_t bit = 0; bit < 8; bit++)
        for (uint32_t j = 0; j <= bit; j++)
            from_oldest[bit] ^=
                (uint8_t)(reciprocal->term[end_tap + bit - j] * from_product[7 - j]);

    filter->reverse = byte_map_of(reversed);
    filter->from_product = byte_map_of(from_product);
    filter->from_oldest = byte_map_of(from_oldest);
}

static void init_fold(struct rabin *rabin, const struct reciprocal *reciprocal)
{
    struct rabin_fold *fold = &rabin->fold;
    uint64_t polynomial = rabin->settings.polynomial;
    uint32_t window = rabin->settings.window;
    uint32_t scale = 64 - rabin->degree;

    memset(fold->order, 0x80, sizeof fold->order);
    for (uint32_t begin = 0; begin < window; begin += 8) {
        uint32_t end = begin + 8 < window ? begin + 8 : window;
        for (uint32_t i = 0; i < end - begin; i++)
            fold->order[begin + i] = (uint8_t)((end - 1 - i) % 16);
        fold->weight[begin / 8] = shift_mod(1, 8 * (window - end), polynomial) << scale;
    }
    for (uint32_t bit = 0; bit < 64; bit++)
        fold->barrett[0] |= (uint64_t)reciprocal->term[rabin->degree + 64 - bit] << bit;
    fold->barrett[1] = polynomial << scale;
}

void rabin_init(struct rabin *rabin, const struct rabin_settings *settings)
{
    *rabin = (struct rabin){
        .settings = *settings,
        .degree = degree_of(settings->polynomial),
        .select_mask = (uint32_t)((UINT64_C(1) << settings->select_bits) - 1),
    };
    struct reciprocal reciprocal = reciprocal_of(settings->polynomial);
    init_tables(rabin);
    init_filter(rabin, &reciprocal);
    init_fold(rabin, &reciprocal);
}
