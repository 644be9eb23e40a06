#include "cli/usage_rules.h"

#include "cli/inputs.h"
#include "cli/outputs.h"

static bool reads_files(const struct options *options)
{
    return option_is_set(options, OPTION_READ);
}

static bool uses_dpdk(const struct options *options)
{
    for (size_t at = 0; is_live(options) && at < options->input_count; at++)
        if (names_dpdk_port(options->inputs[at]))
            return true;
    return names_dpdk_port(option_text(options, OPTION_TX));
}

static bool reads_no_files(const struct options *options)
{
    return !reads_files(options);
}

static const char needs_interface[] = "only for a live input: -i IFACE";
static const char needs_files[] = "only for files: -r FILE";
static const char needs_port[] = "only for a DPDK port, named as dpdk:DEVICE";
static const char needs_capture[] = "there is no capture to rotate: -w FILE";

static const struct {
    enum option_id option;
    bool (*makes_sense)(const struct options *options);
    const char *otherwise;
} rules[] = {
    {OPTION_INTERFACE, reads_no_files, "a run reads either files (-r) or interfaces (-i)"},
    {OPTION_LOOP, reads_files, needs_files},
    {OPTION_PRELOAD, reads_files, needs_files},
    {OPTION_QUEUES, is_live, needs_interface},
    {OPTION_MAX_DELAY, is_live, needs_interface},
    {OPTION_BUFFER_SIZE, is_live, needs_interface},
    {OPTION_NO_PROMISCUOUS, is_live, needs_interface},
    {OPTION_EAL, uses_dpdk, needs_port},
    {OPTION_MBUFS, uses_dpdk, needs_port},
    {OPTION_MBUF_SIZE, uses_dpdk, needs_port},
    {OPTION_ROTATE_SIZE, rotates, needs_capture},
    {OPTION_ROTATE_TIME, rotates, needs_capture},
    {OPTION_ROTATE_COUNT, rotates, "only with --rotate-size or --rotate-time"},
    {OPTION_OVERWRITE, is_live, needs_interface},
};

static weir_status check_one_input(const struct options *options, weir_error *error)
{
    if (options->input_count == 1)
        return WEIR_OK;
    if (options->input_count == 0)
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "%s needs an input: -r FILE, or -r - for a pipe", options->command->name);
    return weir_fail(error, WEIR_ERROR_ARGUMENT, "%s takes one input, but %zu were given",
                     options->command->name, options->input_count);
}

weir_status check_usage(const struct options *options, weir_error *error)
{
    if (options->command->id & CODERS)
        return check_one_input(options, error);
    if (options->input_count == 0)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "%s needs a capture: -r FILE%s",
                         options->command->name,
                         find_option("interface", options->command->id) ? ", or -i IFACE" : "");
    for (size_t at = 0; at < sizeof rules / sizeof rules[0]; at++)
        if (option_is_set(options, rules[at].option) && !rules[at].makes_sense(options))
            return refuse_option(options, rules[at].option, rules[at].otherwise, error);
    if (is_looped(options) && !option_is_set(options, OPTION_PRELOAD) &&
        !inputs_can_restart(options))
        return refuse_option(options, OPTION_LOOP,
                             "a pipe or standard input cannot be read again; add --preload", error);
    if (standard_input_count(options) > 1)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "standard input can be read only once");
    return WEIR_OK;
}
