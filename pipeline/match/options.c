#include "pipeline/match/options.h"

#include "kernels/rabin/anchors.h"
#include "pipeline/setting.h"

weir_status weir_match_options_check(const weir_match_options *options, weir_error *error)
{
    static const struct setting_range ranges[] = {
        {0, WEIR_MIN_CACHE, WEIR_MAX_CACHE, "from 64KiB to 256GiB"},
        {0, ANCHOR_MIN_SELECT_BITS, ANCHOR_MAX_SELECT_BITS, "from 4 to 8 bits"},
    };
    const uint64_t values[] = {options->cache, options->select_bits};
    for (size_t i = 0; i < 2; i++)
        if (setting_check(ranges, 2, i, values[i], error))
            return error->status;
    return WEIR_OK;
}

weir_status match_options_choose(weir_match_options *chosen, const weir_match_options *given,
                                 uint32_t select_bits, weir_error *error)
{
    *chosen = given ? *given : (weir_match_options){0};
    if (chosen->cache == 0)
        chosen->cache = WEIR_DEFAULT_CACHE;
    if (chosen->select_bits == 0)
        chosen->select_bits = select_bits;
    return weir_match_options_check(chosen, error);
}
