#include "cli/outputs.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/failure.h"
#include "cli/inputs.h"
#include "cli/text.h"

const enum option_id output_options[OUTPUT_COUNT] = {
    [OUTPUT_DATA] = OPTION_WRITE,        [OUTPUT_DUPS] = OPTION_DUPS,
    [OUTPUT_EXPLAIN] = OPTION_EXPLAIN,   [OUTPUT_FINGERPRINTS] = OPTION_FINGERPRINTS,
    [OUTPUT_PAGE] = OPTION_HTML,         [OUTPUT_TRACE] = OPTION_TRACE,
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

bool output_rotates(const struct options *options, enum output_id id)
{
    return (id == OUTPUT_DATA || id == OUTPUT_DUPS) && option_is_set(options, output_options[id]) &&
           (option_is_set(options, OPTION_ROTATE_SIZE) ||
            option_is_set(options, OPTION_ROTATE_TIME));
}

bool rotates(const struct options *options)
{
    return output_rotates(options, OUTPUT_DATA) || output_rotates(options, OUTPUT_DUPS);
}

bool is_written_during_run(enum output_id id)
{
    return id < OUTPUT_PAGE || id == OUTPUT_TRACE;
}

bool output_is_live(const struct options *options, enum output_id id)
{
    return is_written_during_run(id) && is_live(options);
}

bool writes_data(const struct options *options)
{
    for (enum output_id id = 0; id < OUTPUT_PAGE; id++)
        if (option_is_set(options, output_options[id]))
            return true;
    return false;
}

static weir_status open_output(struct outputs *outputs, enum output_id id, weir_error *error)
{
    if (!requested_path(outputs, id))
        return WEIR_OK;
    /* check_outputs cannot foresee the names of partial or numbered files. */
    const struct options *options = outputs->options;
    const char *in_use[OUTPUT_COUNT + 1] = {option_text(options, OPTION_METRICS_FILE)};
    for (size_t other = 0, count = in_use[0] ? 1 : 0; other < OUTPUT_COUNT; other++)
        if (outputs->file[other])
            in_use[count++] = weir_output_path(outputs->file[other]);

    weir_output_options how = {.in_use = in_use, .live = output_is_live(options, id)};
    how.overwrite = how.live && option_is_set(options, OPTION_OVERWRITE);
    if (output_rotates(options, id))
        how.rotation = (weir_rotation){
            .size = option_number(options, OPTION_ROTATE_SIZE),
            .time = option_number(options, OPTION_ROTATE_TIME),
            .files = (uint32_t)option_number(options, OPTION_ROTATE_COUNT),
        };
    if (how.overwrite)
        stat(requested_path(outputs, id), &outputs->overwritten[id]);
    return weir_output_open_with(&outputs->file[id], requested_path(outputs, id), &how, error);
}

/* Once one has failed all do, so that json_dumps fails rather than write a report with gaps. */
static void *allocate_for_json(size_t size)
{
    static bool has_failed;
    void *memory = has_failed ? NULL : malloc(size);
    has_failed = !memory;
    return memory;
}

/* The report is opened first, since it can tell of a failure to open the others. */
weir_status outputs_open(struct outputs *outputs, const struct options *options, weir_error *error)
{
    json_set_alloc_funcs(allocate_for_json, free);
    *outputs = (struct outputs){.options = options};
    weir_status status = open_output(outputs, OUTPUT_REPORT, error);
    for (enum output_id id = 0; id < OUTPUT_REPORT && status == WEIR_OK; id++)
        status = open_output(outputs, id, error);
    return status == WEIR_OK ? WEIR_OK : outputs_close(outputs, json_object(), status, error);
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

/* A file to overwrite stays as it was until the first write. */
static bool is_untouched(const char *path, const struct stat *older)
{
    struct stat file;
    return stat(path, &file) == 0 && file.st_ino == older->st_ino &&
           file.st_size == older->st_size && file.st_mtim.tv_sec == older->st_mtim.tv_sec &&
           file.st_mtim.tv_nsec == older->st_mtim.tv_nsec;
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

/* The bytes are in a file that this job made: a new one, perhaps behind a link, or a partial one.
 */
static weir_status discard(struct outputs *outputs, enum output_id id, weir_error *error)
{
    char path[PATH_MAX];
    struct stat file;
    const bool is_file = realpath(weir_output_path(outputs->file[id]), path) &&
                         stat(path, &file) == 0 && S_ISREG(file.st_mode);
    if (close_output(outputs, id, false, WEIR_OK, error) != WEIR_OK)
        return error->status;
    if (is_file && unlink(path) != 0 && errno != ENOENT)
        return weir_fail_errno(error, "cannot remove %s", path);
    return WEIR_OK;
}

weir_status outputs_restart(struct outputs *outputs, weir_error *error)
{
    for (enum output_id id = 0; id < OUTPUT_COUNT; id++)
        if (outputs->file[id] && is_written_during_run(id) &&
            (discard(outputs, id, error) != WEIR_OK || open_output(outputs, id, error) != WEIR_OK))
            return error->status;
    return WEIR_OK;
}

/* For a job that has not failed, and so has no message to carry the news. */
static weir_status spare_older(struct outputs *outputs, enum output_id id, weir_error *error)
{
    struct place place = place_of(outputs, id);
    weir_status status = close_output(outputs, id, false, WEIR_OK, error);
    bool has_bytes = holds_bytes(place.path);
    print_notice("stopped early, so %s was not replaced%s%s", requested_path(outputs, id),
                 has_bytes ? "; the output so far is in " : "", has_bytes ? place.path : "");
    return status;
}

/* Adds `lead` and the path to the message, if anything is left there. */
static bool point_to(const struct place *place, const char *lead, weir_error *error)
{
    if (!holds_bytes(place->path))
        return false;
    extend_message(error, lead, place->path);
    return true;
}

static weir_status write_json(weir_output *output, const json_t *report, weir_error *error)
{
    char *text = json_dumps(report, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    if (!text)
        return weir_fail(error, WEIR_ERROR_SYSTEM, "out of memory for the --stats-json report");
    size_t size = strlen(text);
    text[size++] = '\n';
    weir_status status = weir_output_write(output, text, size, error);
    free(text);
    return status == WEIR_OK ? weir_output_finish(output, error) : status;
}

static weir_status write_report(struct outputs *outputs, json_t *report, weir_status status,
                                weir_error *error)
{
    if (status != WEIR_OK)
        json_object_set_new(report, "error", json_string(printable_text(error->message).text));
    weir_output *output = outputs->file[OUTPUT_REPORT];
    weir_error writing;
    if (!output || write_json(output, report, &writing) == WEIR_OK)
        return status;
    return close_output(outputs, OUTPUT_REPORT, false, first_failure(status, error, &writing),
                        error);
}

static weir_status close_report(struct outputs *outputs, weir_status status, weir_error *error)
{
    /* An empty file, such as mktemp leaves, has nothing to lose. */
    bool spares_older = (status != WEIR_OK || outputs->is_cut_short) &&
                        would_replace(outputs, OUTPUT_REPORT) &&
                        holds_bytes(requested_path(outputs, OUTPUT_REPORT));
    if (spares_older && status == WEIR_OK)
        return spare_older(outputs, OUTPUT_REPORT, error);
    struct place place = place_of(outputs, OUTPUT_REPORT);
    status = close_output(outputs, OUTPUT_REPORT, !spares_older, status, error);
    if (spares_older)
        point_to(&place, "; the report is in ", error);
    return status;
}

/* Does all that can fail but a rename. Only an output that awaits one stays open. */
static weir_status finish_data(struct outputs *outputs, enum output_id id, weir_status status,
                               weir_error *error)
{
    if (status != WEIR_OK || !would_replace(outputs, id))
        return close_output(outputs, id, status == WEIR_OK, status, error);
    return outputs->is_cut_short ? spare_older(outputs, id, error)
                                 : weir_output_finish(outputs->file[id], error);
}

weir_status outputs_close(struct outputs *outputs, json_t *report, weir_status status,
                          weir_error *error)
{
    struct place places[OUTPUT_REPORT];
    for (enum output_id id = 0; id < OUTPUT_REPORT; id++) {
        places[id] = place_of(outputs, id);
        status = finish_data(outputs, id, status, error);
    }
    /* A report of success goes first, to find a full disk or a closed pipe while the older files
     * are still there. One of failure goes last, to tell of it all. */
    const bool has_failed = status != WEIR_OK;
    if (!has_failed)
        status = write_report(outputs, report, status, error);
    for (enum output_id id = 0; id < OUTPUT_REPORT; id++)
        status = close_output(outputs, id, status == WEIR_OK, status, error);

    const char *lead = "; the output so far is in ";
    for (enum output_id id = 0; id < OUTPUT_REPORT && status != WEIR_OK; id++)
        if (!is_untouched(places[id].path, &outputs->overwritten[id]) &&
            point_to(&places[id], lead, error))
            lead = " and ";
    if (has_failed)
        status = write_report(outputs, report, status, error);
    json_decref(report);
    return close_report(outputs, status, error);
}
