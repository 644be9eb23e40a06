#include "cli/match_setup.h"

weir_status read_match_options(weir_match_options *match, const struct options *options,
                               weir_error *error)
{
    *match = (weir_match_options){.cache = WEIR_DEFAULT_CACHE};
    if (option_is_set(options, OPTION_CACHE)) {
        match->cache = option_number(options, OPTION_CACHE);
        if (weir_match_options_check(match, error) != WEIR_OK)
            return blame_option(options, OPTION_CACHE, error);
    }
    if (option_is_set(options, OPTION_ANCHOR_BITS)) {
        /* The library would take 0 for its default, where fingerprint means every window. */
        const uint64_t bits = option_number(options, OPTION_ANCHOR_BITS);
        match->select_bits = bits > 0 && bits < UINT32_MAX ? (uint32_t)bits : UINT32_MAX;
        if (weir_match_options_check(match, error) != WEIR_OK)
            return blame_option(options, OPTION_ANCHOR_BITS, error);
    }
    return WEIR_OK;
}
