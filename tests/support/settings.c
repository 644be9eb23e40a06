#include "tests/support/settings.h"

#include "tests/support/check.h"

struct rabin_settings random_settings(uint64_t *seed, uint32_t round)
{
    struct rabin_settings settings = {
        /* A third of the rounds have 32 bytes, for which the GPU has a kernel of its own. */
        .window = round % 3 == 0 ? 32 : RABIN_MIN_WINDOW + round % 49,
        .select_bits = random_between(seed, 0, 15) == 0 ? 32 : random_between(seed, 0, 10),
        .max_per_packet = random_between(seed, 0, 3) == 0 ? random_between(seed, 1, 300) : 0,
        .whole_frame = random_between(seed, 0, 1),
    };
    weir_error error;
    do
        settings.polynomial = (random_next(seed) | UINT64_C(1) << 63) >> round % 32;
    while (rabin_check_polynomial(settings.polynomial, &error) != WEIR_OK);
    return settings;
}
