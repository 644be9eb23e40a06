#include "cli/setup.h"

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
