#include "cli/output_rules.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/file_id.h"
#include "cli/inputs.h"
#include "cli/outputs.h"
#include "cli/port_files.h"

/* An output as the user gave it. */
struct destination {
    char flag[24];
    const char *path;
    struct file_id id;
};

static bool is_stdout(const char *path)
{
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

static bool goes_to_terminal(const struct options *options, enum option_id id)
{
    const char *path = option_text(options, id);
    if (!path)
        return false;
    if (is_stdout(path))
        return isatty(STDOUT_FILENO);
    if (!S_ISCHR(identify_file(path, STDOUT_FILENO).type))
        return false;
    int device = open(path, O_WRONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (device < 0)
        return false;
    bool terminal = isatty(device);
    close(device);
    return terminal;
}

bool data_goes_to_terminal(const struct options *options)
{
    return goes_to_terminal(options, OPTION_WRITE) || goes_to_terminal(options, OPTION_EXPLAIN) ||
           goes_to_terminal(options, OPTION_FINGERPRINTS) ||
           goes_to_terminal(options, OPTION_TRACE);
}

static struct destination destination_of(const struct given_option *given)
{
    struct destination output = {.path = given->text,
                                 .id = identify_file(given->text, STDOUT_FILENO)};
    if (given->spec->letter)
        snprintf(output.flag, sizeof output.flag, "-%c", given->spec->letter);
    else
        snprintf(output.flag, sizeof output.flag, "--%s", given->spec->name);
    return output;
}

/* A terminal or /dev/null can serve any number of purposes. */
static bool collides(const struct destination *output, const struct file_id *other)
{
    return !S_ISCHR(other->type) && is_one_file(&output->id, other);
}

static weir_status check_apart(const struct destination *a, const struct destination *b,
                               weir_error *error)
{
    if (is_stdout(a->path) && is_stdout(b->path))
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "%s and %s cannot both go to standard output",
                         a->flag, b->flag);
    if (collides(a, &b->id))
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "%s %s and %s %s are the same file", a->flag,
                         a->path, b->flag, b->path);
    return WEIR_OK;
}

static weir_status check_spares(const struct destination *output, const char *role,
                                const char *path, weir_error *error)
{
    struct file_id id = identify_file(path, STDIN_FILENO);
    /* What is written to a socket does not come back from it. */
    if (S_ISSOCK(id.type) || !collides(output, &id))
        return WEIR_OK;
    return weir_fail(error, WEIR_ERROR_ARGUMENT, "%s %s is the same file as %s %s", output->flag,
                     output->path, role, path);
}

static weir_status check_spares_inputs(const struct destination *output,
                                       const struct options *options, weir_error *error)
{
    for (size_t at = 0; at < input_file_count(options); at++)
        if (check_spares(output, "the input", options->inputs[at], error) != WEIR_OK)
            return error->status;
    for (struct port_files read = {.options = options, .key = "rx_pcap="}; next_port_file(&read);)
        if (check_spares(output, "the input", read.path, error) != WEIR_OK)
            return error->status;
    const char *config = option_text(options, OPTION_CONFIG);
    if (!config)
        return WEIR_OK;
    /* For --config, "-" is a name like any other. */
    return check_spares(output, "--config", strcmp(config, "-") == 0 ? "./-" : config, error);
}

static weir_status check_shares_nothing(const struct destination *output,
                                        const struct destination *others, size_t count,
                                        const struct options *options, weir_error *error)
{
    weir_status status = check_spares_inputs(output, options, error);
    for (size_t at = 0; at < count && status == WEIR_OK; at++)
        status = check_apart(output, &others[at], error);
    return status;
}

static bool is_standard_stream(const struct file_id *file)
{
    struct file_id out = identify_file("-", STDOUT_FILENO);
    struct file_id err = identify_file("-", STDERR_FILENO);
    return is_one_file(file, &out) || is_one_file(file, &err);
}

static bool is_stream(const struct file_id *file)
{
    return file->type != 0 && (!S_ISREG(file->type) || is_standard_stream(file));
}

bool outputs_can_restart(const struct options *options)
{
    const struct file_id nowhere = identify_file("/dev/null", STDOUT_FILENO);
    for (enum output_id id = 0; id < OUTPUT_COUNT; id++) {
        const char *path = option_text(options, output_options[id]);
        if (!path || !is_written_during_run(id))
            continue;
        const struct file_id file = identify_file(path, STDOUT_FILENO);
        if (is_stream(&file) && !is_one_file(&file, &nowhere))
            return false;
    }
    return !rotates(options);
}

/* The library refuses these too, but only once the outputs before have been created. */
static weir_status check_kind(const struct options *options, enum output_id id, weir_error *error)
{
    enum option_id option = output_options[id];
    struct file_id file = identify_file(option_text(options, option), STDOUT_FILENO);
    if (output_rotates(options, id))
        return is_stream(&file) ? refuse_option(options, option, "only a file can rotate", error)
                                : WEIR_OK;
    bool exists = file.type != 0 && !file.new_name[0];
    if (output_is_live(options, id) && exists && !is_stream(&file) &&
        !option_is_set(options, OPTION_OVERWRITE))
        return refuse_option(options, option, "the file exists; --overwrite replaces it", error);
    return WEIR_OK;
}

/* Whatever has the name is renamed over, even a link or a device. */
static weir_status check_metrics_file(const struct options *options, weir_error *error)
{
    const char *path = option_text(options, OPTION_METRICS_FILE);
    struct stat entry;
    if (path && (is_stdout(path) || (lstat(path, &entry) == 0 && !S_ISREG(entry.st_mode))))
        return refuse_option(options, OPTION_METRICS_FILE,
                             "must be a regular file, since each update replaces it", error);
    return WEIR_OK;
}

weir_status check_outputs(const struct options *options, bool is_binary, weir_error *error)
{
    struct destination outputs[OUTPUT_COUNT + 1];
    size_t count = 0;
    for (enum output_id id = 0; id < OUTPUT_COUNT; id++)
        if (option_text(options, output_options[id]))
            outputs[count++] = destination_of(&options->given[output_options[id]]);
    if (option_text(options, OPTION_METRICS_FILE))
        outputs[count++] = destination_of(&options->given[OPTION_METRICS_FILE]);

    for (size_t at = 0; at < count; at++)
        if (check_shares_nothing(&outputs[at], outputs + at + 1, count - at - 1, options, error) !=
            WEIR_OK)
            return error->status;
    /* These are not compared with each other, since -i and --tx can name one port. */
    for (struct port_files sent = {.options = options, .key = "tx_pcap="}; next_port_file(&sent);) {
        const struct destination output = {"tx_pcap", sent.path,
                                           identify_file(sent.path, STDOUT_FILENO)};
        if (check_shares_nothing(&output, outputs, count, options, error) != WEIR_OK)
            return error->status;
    }
    for (enum output_id id = 0; id < OUTPUT_COUNT; id++)
        if (option_text(options, output_options[id]) && check_kind(options, id, error) != WEIR_OK)
            return error->status;
    if ((is_binary && goes_to_terminal(options, OPTION_WRITE)) ||
        goes_to_terminal(options, OPTION_DUPS) ||
        (option_number(options, OPTION_HIT_FORMAT) == WEIR_HITS_BINARY &&
         goes_to_terminal(options, OPTION_FINGERPRINTS)))
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "will not write binary data to a terminal; use a file or a pipe");
    return check_metrics_file(options, error);
}
