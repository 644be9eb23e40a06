#include "cli/dedup_setup.h"

weir_status create_dedup(weir_dedup **dedup, const struct options *options, weir_error *error)
{
    static const struct {
        enum option_id option;
        weir_dedup_setting setting;
    } settings[] = {
        {OPTION_WINDOW, WEIR_DEDUP_WINDOW},
        {OPTION_MEMORY, WEIR_DEDUP_MEMORY},
        {OPTION_MATCH, WEIR_DEDUP_MATCH_FRAME},
        {OPTION_AMBIGUOUS, WEIR_DEDUP_DROP_AMBIGUOUS},
        {OPTION_KEY_BYTES, WEIR_DEDUP_KEY_BYTES},
        {OPTION_INNER, WEIR_DEDUP_INNER},
        {OPTION_PER_VLAN, WEIR_DEDUP_PER_VLAN},
        {OPTION_IGNORE_L4_CHECKSUM, WEIR_DEDUP_IGNORE_L4_CHECKSUM},
    };
    if (weir_dedup_create(dedup, error) != WEIR_OK)
        return error->status;
    for (size_t at = 0; at < sizeof settings / sizeof settings[0]; at++) {
        enum option_id id = settings[at].option;
        if (option_text(options, id) &&
            weir_dedup_set(*dedup, settings[at].setting, option_number(options, id), error) !=
                WEIR_OK)
            return blame_option(options, id, error);
    }
    return WEIR_OK;
}
