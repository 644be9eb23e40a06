#include "cli/engine_setup.h"

static weir_status choose_gpus(weir_engine *engine, const struct options *options,
                               weir_error *error)
{
    const struct gpu_list *gpus = &options->given[OPTION_DEVICES].value.gpus;
    if (!option_is_set(options, OPTION_DEVICES) ||
        weir_engine_get(engine, WEIR_BACKEND) == WEIR_BACKEND_CPU ||
        weir_engine_set_gpus(engine, gpus->numbers, gpus->count, error) == WEIR_OK)
        return WEIR_OK;
    return blame_option(options, OPTION_DEVICES, error);
}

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
        if (option_text(options, id) &&
            weir_engine_set(*engine, settings[at].setting, option_number(options, id), error) !=
                WEIR_OK)
            return blame_option(options, id, error);
    }
    /* A machine with no GPU must decode under the settings that encoded. */
    if ((options->command->id == DECODE &&
         weir_engine_set(*engine, WEIR_BACKEND, WEIR_BACKEND_CPU, error) != WEIR_OK) ||
        choose_gpus(*engine, options, error) != WEIR_OK)
        return error->status;
    return weir_engine_activate(*engine, error);
}
