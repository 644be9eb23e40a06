#include "cli/engine_setup.h"

weir_status start_engine(weir_engine **engine, const struct options *options, weir_error *error)
{
    static const struct {
        enum option_id option;
        weir_setting setting;
    } settings[] = {
        {OPTION_RABIN_WINDOW, WEIR_RABIN_WINDOW},
        {OPTION_SELECT_BITS, WEIR_SELECT_BITS},
        {OPTION_POLYNOMIAL, WEIR_POLYNOMIAL},
        {OPTION_MAX_PER_PACKET, WEIR_MAX_PER_PACKET},
        {OPTION_SCOPE, WEIR_SCOPE},
        {OPTION_BACKEND, WEIR_BACKEND},
        {OPTION_THREADS, WEIR_THREADS},
        {OPTION_STREAMS, WEIR_STREAMS},
        {OPTION_BATCH_SIZE, WEIR_BATCH_SIZE},
        {OPTION_ISA, WEIR_ISA},
    };
    if (weir_engine_create(engine, error) != WEIR_OK)
        return error->status;
    for (size_t at = 0; at < sizeof settings / sizeof settings[0]; at++) {
        enum option_id id = settings[at].option;
        /* A machine with no GPU must decode under the settings that encoded. */
        if (id == OPTION_BACKEND && options->command->id == DECODE)
            continue;
        if (option_text(options, id) &&
            weir_engine_set(*engine, settings[at].setting, option_number(options, id), error) !=
                WEIR_OK)
            return blame_option(options, id, error);
    }
    return weir_engine_activate(*engine, error);
}
