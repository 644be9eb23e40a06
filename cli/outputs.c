#include "cli/outputs.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/text.h"

const enum option_id output_options[OUTPUT_COUNT] = {
    [OUTPUT_DATA] = OPTION_WRITE,
    [OUTPUT_DUPS] = OPTION_DUPS,
    [OUTPUT_EXPLAIN] = OPTION_EXPLAIN,
    [OUTPUT_REPORT] = OPTION_STATS_JSON,
};

/* Where an output's bytes are, kept for after it is closed. Empty if there is no such output. */
struct place {
    char path[PATH_MAX];
};

static const char *requested_path(const struct outputs *outputs, enum output_id id)
{
    return option_text(outputs->options, output_options[id]);
}

static weir_status open_output(struct outputs *outputs, enum output_id id, weir_error *error)
{
    if (!requested_path(outputs, id))
        return WEIR_OK;
    /* check_outputs cannot foresee the names of partial files. */
    const char *in_use[OUTPUT_COUNT] = {0};
    for (size_t other = 0, count = 0; other < OUTPUT_COUNT; other++)
        if (outputs->file[other])
            in_use[count++] = weir_output_path(outputs->file[other]);
    return weir_output_open(&outputs->file[id], requested_path(outputs, id), in_use, error);
}

/* The report is opened first, since it can tell of a failure to open the others. */
weir_status outputs_open(struct outputs *outputs, const struct options *options, weir_error *error)
{
    *outputs = (struct outputs){.options = options};
    weir_status status = open_output(outputs, OUTPUT_REPORT, error);
    for (enum output_id id = 0; id < OUTPUT_REPORT && status == WEIR_OK; id++)
        status = open_output(outputs, id, error);
    if (status == WEIR_OK)
        return WEIR_OK;
    status = outputs_close_data(outputs, status, error);
    return outputs_close_report(outputs, json_object(), status, error);
}

weir_status first_failure(weir_status status, weir_error *error, const weir_error *later)
{
    if (status != WEIR_OK) {
        print_error(later);
        return status;
    }
    *error = *later;
    return later->status;
}

static struct place place_of(const struct outputs *outputs, enum output_id id)
{
    struct place place = {""};
    if (outputs->file[id])
        snprintf(place.path, sizeof place.path, "%s", weir_output_path(outputs->file[id]));
    return place;
}

static bool would_replace(const struct outputs *outputs, enum output_id id)
{
    if (!outputs->file[id])
        return false;
    const char *path = weir_output_path(outputs->file[id]);
    const char *extension = strrchr(path, '.');
    return extension && strcmp(extension, ".partial") == 0 &&
           strcmp(path, requested_path(outputs, id)) != 0;
}

static bool holds_bytes(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && file.st_size > 0;
}

static weir_status close_output(struct outputs *outputs, enum output_id id, bool is_complete,
                                weir_status status, weir_error *error)
{
    weir_output *output = outputs->file[id];
    outputs->file[id] = NULL;
    weir_error closing;
    if (weir_output_close(output, is_complete, &closing) != WEIR_OK)
        return first_failure(status, error, &closing);
    return status;
}

/* Adds `lead` and the path to the message, if anything is left there. */
static bool point_to(const struct place *place, const char *lead, weir_error *error)
{
    if (!holds_bytes(place->path))
        return false;
    weir_error cause = *error;
    weir_fail(error, cause.status, "%s%s%s", cause.message, lead, place->path);
    return true;
}

/* The report must be written last, to tell of every failure. So its opening brace goes ahead, and
 * finds a full disk or a closed pipe while the older files are still there. */
static weir_status begin_report(struct outputs *outputs, weir_error *error)
{
    if (!outputs->file[OUTPUT_REPORT])
        return WEIR_OK;
    if (weir_output_write(outputs->file[OUTPUT_REPORT], "{", 1, error) != WEIR_OK)
        return close_output(outputs, OUTPUT_REPORT, false, error->status, error);
    outputs->report_is_begun = true;
    return WEIR_OK;
}

weir_status outputs_close_data(struct outputs *outputs, weir_status status, weir_error *error)
{
    struct place places[OUTPUT_REPORT];
    for (enum output_id id = 0; id < OUTPUT_REPORT; id++) {
        places[id] = place_of(outputs, id);
        if (!would_replace(outputs, id))
            status = close_output(outputs, id, status == WEIR_OK, status, error);
    }
    if (status == WEIR_OK)
        status = begin_report(outputs, error);
    /* Each capture's writer has ended its stream, so only this one may have bytes left to fail. */
    status = close_output(outputs, OUTPUT_EXPLAIN, status == WEIR_OK, status, error);
    for (enum output_id id = 0; id < OUTPUT_REPORT; id++)
        status = close_output(outputs, id, status == WEIR_OK, status, error);

    const char *lead = "; the output so far is in ";
    for (enum output_id id = 0; id < OUTPUT_REPORT && status != WEIR_OK; id++)
        if (point_to(&places[id], lead, error))
            lead = " and ";
    return status;
}

void report_number(json_t *report, const char *key, uint64_t number)
{
    json_object_set_new(report, key, json_integer((json_int_t)number));
}

static weir_status write_report(struct outputs *outputs, const json_t *report, weir_error *error)
{
    if (!outputs->file[OUTPUT_REPORT])
        return WEIR_OK;
    char *text = json_dumps(report, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    if (!text)
        return weir_fail(error, WEIR_ERROR_SYSTEM, "out of memory for the --stats-json report");
    size_t size = strlen(text);
    text[size++] = '\n';
    size_t sent = outputs->report_is_begun ? 1 : 0;
    weir_status status =
        weir_output_write(outputs->file[OUTPUT_REPORT], text + sent, size - sent, error);
    free(text);
    return status;
}

weir_status outputs_close_report(struct outputs *outputs, json_t *report, weir_status status,
                                 weir_error *error)
{
    if (status != WEIR_OK)
        json_object_set_new(report, "error", json_string(printable_message(error).text));
    weir_error writing;
    bool is_written = write_report(outputs, report, &writing) == WEIR_OK;
    json_decref(report);
    if (!is_written)
        return close_output(outputs, OUTPUT_REPORT, false, first_failure(status, error, &writing),
                            error);

    /* An empty file, such as mktemp leaves, has nothing to lose. */
    bool spares_older = status != WEIR_OK && would_replace(outputs, OUTPUT_REPORT) &&
                        holds_bytes(requested_path(outputs, OUTPUT_REPORT));
    struct place place = place_of(outputs, OUTPUT_REPORT);
    status = close_output(outputs, OUTPUT_REPORT, !spares_older, status, error);
    if (spares_older)
        point_to(&place, "; the report is in ", error);
    return status;
}
