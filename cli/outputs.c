#include "cli/outputs.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/text.h"

static bool is_stdout(const char *path)
{
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

bool data_goes_to_terminal(const struct options *options)
{
    const char *path = option_text(options, OPTION_WRITE);
    if (!path)
        return false;
    if (is_stdout(path))
        return isatty(STDOUT_FILENO);
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISCHR(status.st_mode))
        return false;
    int device = open(path, O_WRONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (device < 0)
        return false;
    bool terminal = isatty(device);
    close(device);
    return terminal;
}

weir_status outputs_check(const struct options *options, bool binary, weir_error *error)
{
    const char *data = option_text(options, OPTION_WRITE);
    const char *stats = option_text(options, OPTION_STATS_JSON);
    if (data && stats && is_stdout(data) && is_stdout(stats))
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "-w and --stats-json cannot both go to standard output");
    if (binary && data_goes_to_terminal(options))
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "will not write binary data to a terminal; use -w FILE or a pipe");
    return WEIR_OK;
}

/* Opens the output that option `id` names, if any, without harm to the job's other files. */
static weir_status open_output(weir_output **output, const struct options *options,
                               enum option_id id, enum option_id other_id, weir_error *error)
{
    const char *path = option_text(options, id);
    if (!path)
        return WEIR_OK;
    const char *other = option_text(options, other_id);
    /* In the list, "-" would mean standard input. */
    const char *files[] = {option_text(options, OPTION_READ), option_text(options, OPTION_CONFIG),
                           other && is_stdout(other) ? "/dev/stdout" : other};
    enum { FILE_COUNT = sizeof files / sizeof files[0] };
    const char *in_use[FILE_COUNT + 1] = {0};
    for (size_t at = 0, used = 0; at < FILE_COUNT; at++)
        if (files[at])
            in_use[used++] = files[at];
    return weir_output_open(output, path, in_use, error);
}

/* The report is opened first, since it can tell of a failure to open the data. */
weir_status outputs_open(struct outputs *outputs, const struct options *options, weir_error *error)
{
    *outputs = (struct outputs){.options = options};
    weir_status status =
        open_output(&outputs->stats, options, OPTION_STATS_JSON, OPTION_WRITE, error);
    if (status != WEIR_OK)
        return status;
    status = open_output(&outputs->data, options, OPTION_WRITE, OPTION_STATS_JSON, error);
    return status == WEIR_OK ? status : outputs_close_stats(outputs, json_object(), status, error);
}

/* The job's first failure decides its status. A later one is printed here, so that none is lost. */
static weir_status first_failure(weir_status status, weir_error *error, const weir_error *later)
{
    if (status != WEIR_OK) {
        print_error(later);
        return status;
    }
    *error = *later;
    return later->status;
}

static bool is_left_partial(const char *path, const char *requested)
{
    const char *extension = strrchr(path, '.');
    /* Closing removes a file that got no bytes. */
    return extension && strcmp(extension, ".partial") == 0 && strcmp(path, requested) != 0 &&
           access(path, F_OK) == 0;
}

weir_status outputs_close_data(struct outputs *outputs, weir_status status, weir_error *error)
{
    if (!outputs->data)
        return status;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", weir_output_path(outputs->data));
    weir_error closing;
    if (weir_output_close(outputs->data, status == WEIR_OK, &closing) != WEIR_OK)
        return first_failure(status, error, &closing);
    if (status == WEIR_OK || !is_left_partial(path, option_text(outputs->options, OPTION_WRITE)))
        return status;
    weir_error cause = *error;
    return weir_fail(error, status, "%s; the output so far is in %s", cause.message, path);
}

static weir_status write_json(weir_output *output, const json_t *report, weir_error *error)
{
    char *text = json_dumps(report, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    if (!text)
        return weir_fail(error, WEIR_ERROR_SYSTEM, "out of memory for the --stats-json report");
    size_t length = strlen(text);
    text[length] = '\n';
    weir_status status = weir_output_write(output, text, length + 1, error);
    free(text);
    return status;
}

weir_status outputs_close_stats(struct outputs *outputs, json_t *report, weir_status status,
                                weir_error *error)
{
    if (status != WEIR_OK)
        json_object_set_new(report, "error", json_string(printable_message(error).text));
    weir_error later;
    bool written = !outputs->stats || write_json(outputs->stats, report, &later) == WEIR_OK;
    json_decref(report);
    if (!written)
        status = first_failure(status, error, &later);
    if (weir_output_close(outputs->stats, written, &later) != WEIR_OK)
        return first_failure(status, error, &later);
    return status;
}
