#include "cli/inputs.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/failure.h"
#include "cli/file_id.h"

bool is_live(const struct options *options)
{
    return option_is_set(options, OPTION_INTERFACE);
}

bool is_looped(const struct options *options)
{
    return option_is_set(options, OPTION_LOOP) && option_number(options, OPTION_LOOP) != 1;
}

size_t input_file_count(const struct options *options)
{
    return is_live(options) ? 0 : options->input_count;
}

const char *first_stream(const struct options *options)
{
    for (size_t at = 0; at < input_file_count(options); at++) {
        mode_t type = identify_file(options->inputs[at], STDIN_FILENO).type;
        if (S_ISFIFO(type) || S_ISCHR(type) || S_ISSOCK(type))
            return options->inputs[at];
    }
    return NULL;
}

size_t standard_input_count(const struct options *options)
{
    size_t count = 0;
    for (size_t at = 0; at < input_file_count(options); at++)
        count += strcmp(options->inputs[at], "-") == 0;
    return count;
}

bool inputs_can_restart(const struct options *options)
{
    return standard_input_count(options) == 0 && !first_stream(options);
}

bool names_dpdk_port(const char *name)
{
    static const char prefix[] = "dpdk:";
    return name && strncmp(name, prefix, strlen(prefix)) == 0;
}

static uint64_t number_or(const struct options *options, enum option_id id, uint64_t otherwise)
{
    return option_is_set(options, id) ? option_number(options, id) : otherwise;
}

weir_dpdk_options dpdk_options_of(const struct options *options)
{
    return (weir_dpdk_options){
        .eal = option_text(options, OPTION_EAL),
        .mbufs = (uint32_t)option_number(options, OPTION_MBUFS),
        .mbuf_size = (uint32_t)option_number(options, OPTION_MBUF_SIZE),
    };
}

static const char *filter_of(const struct options *options)
{
    const char *filter = option_text(options, OPTION_FILTER);
    return filter && *filter ? filter : NULL;
}

static weir_status open_live(weir_source **source, const struct options *options, weir_error *error)
{
    weir_live_options live = weir_live_defaults();
    live.filter = filter_of(options);
    live.queues = (uint32_t)number_or(options, OPTION_QUEUES, live.queues);
    live.max_delay = number_or(options, OPTION_MAX_DELAY, live.max_delay);
    live.buffer_size = number_or(options, OPTION_BUFFER_SIZE, live.buffer_size);
    live.promiscuous = !option_is_set(options, OPTION_NO_PROMISCUOUS);
    live.forwards = option_is_set(options, OPTION_TX);
    live.dpdk = dpdk_options_of(options);
    return weir_source_open_live(source, (const char *const *)options->inputs, options->input_count,
                                 &live, error);
}

weir_status blame_filter(const struct options *options, weir_status status, weir_error *error)
{
    if (status == WEIR_ERROR_ARGUMENT && filter_of(options))
        return blame_option(options, OPTION_FILTER, error);
    return status;
}

static weir_status open_files(weir_source **source, const struct options *options,
                              weir_loop_options loop, weir_error *error)
{
    const char *const *paths = (const char *const *)options->inputs;
    const char *filter = filter_of(options);
    loop.passes = number_or(options, OPTION_LOOP, 1);
    loop.preloads = option_is_set(options, OPTION_PRELOAD);
    weir_status status =
        is_looped(options) || loop.preloads
            ? weir_source_open_loop(source, paths, options->input_count, filter, &loop, error)
            : weir_source_open_files(source, paths, options->input_count, filter, error);
    return blame_filter(options, status, error);
}

/* editcap takes its output last, with no flag, and other tools' -i is a file. */
static weir_status suggest_flag(const struct options *options, weir_error *error)
{
    const char *last = options->inputs[options->input_count - 1];
    if (!strstr(error->message, last))
        return error->status;
    const struct file_id file = identify_file(last, STDIN_FILENO);
    const bool is_missing = file.new_name[0];
    if (is_live(options) && S_ISREG(file.type) && !is_missing)
        return extend_message(error, "; ", "to read a file, name it with -r");
    if (!is_live(options) && is_missing && options->input_count == 2 &&
        find_option("write", options->command->id) && !option_is_set(options, OPTION_WRITE))
        return extend_message(error, "; ", "to write it, name it with -w");
    return error->status;
}

weir_status open_inputs(weir_source **source, const struct options *options, weir_loop_options loop,
                        weir_error *error)
{
    weir_status status = is_live(options) ? open_live(source, options, error)
                                          : open_files(source, options, loop, error);
    if (status != WEIR_OK)
        return suggest_flag(options, error);
    if (option_is_set(options, OPTION_COUNT))
        weir_source_set_limit(*source, option_number(options, OPTION_COUNT));
    return WEIR_OK;
}
