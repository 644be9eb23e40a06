/* The steps by which a GPU hashes a unit, against the xxHash library. */
#include <stdlib.h>
#include <string.h>

#include "io/weir_format.h"
#include "pipeline/match/check_secret.h"
#include "tests/support/check.h"

static uint64_t check_in_steps(const uint64_t *unit)
{
    const struct check_secret secret = check_secret_of_xxh3();
    uint64_t sums[CHECK_ROWS * CHECK_LANES];
    uint64_t lanes[CHECK_LANES];
    for (uint32_t i = 0; i < COUNT_OF(sums); i++)
        sums[i] = check_row_sum(&secret, unit, i / CHECK_LANES, i % CHECK_LANES);
    for (uint32_t lane = 0; lane < CHECK_LANES; lane++)
        lanes[lane] = check_lane(&secret, sums, lane);
    return check_of_lanes(&secret, lanes);
}

static void the_steps_give_a_frames_content_check(void **state)
{
    (void)state;
    uint64_t *unit = malloc(CHECK_UNIT);
    uint64_t seed = 1;
    for (int trial = 0; trial < 8; trial++) {
        if (trial < 2)
            memset(unit, -trial, CHECK_UNIT);
        else
            random_fill(&seed, (uint8_t *)unit, CHECK_UNIT);
        assert_int_equal(check_in_steps(unit), content_check((uint8_t *)unit, CHECK_UNIT));
    }
    free(unit);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_steps_give_a_frames_content_check)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
