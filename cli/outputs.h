/* A job's outputs. They replace older files together, and only if the whole job succeeds. */
#ifndef CLI_OUTPUTS_H
#define CLI_OUTPUTS_H

#include <sys/stat.h>

#include <weir/output.h>

#include "cli/options.h"
#include "cli/report.h"

/* Those before the page hold the results, and the rest tell of the run. */
enum output_id {
    OUTPUT_DATA,
    OUTPUT_DUPS,
    OUTPUT_EXPLAIN,
    OUTPUT_FINGERPRINTS,
    OUTPUT_PAGE,
    OUTPUT_TRACE,
    OUTPUT_REPORT,
    OUTPUT_COUNT
};

/* The option that names each. */
extern const enum option_id output_options[OUTPUT_COUNT];

struct outputs {
    const struct options *options;
    weir_output *file[OUTPUT_COUNT]; /* NULL where the option was not given, and once closed */
    struct stat overwritten[OUTPUT_COUNT]; /* as it was, or all zero */
    bool is_cut_short; /* set it before closing, and no older file is replaced */
};

/* Whether the output is a series of numbered files. */
bool output_rotates(const struct options *options, enum output_id id);
/* Whether any is. */
bool rotates(const struct options *options);
/* The others are written once the run has ended. */
bool is_written_during_run(enum output_id id);
/* Whether it goes straight to its name as the packets come. */
bool output_is_live(const struct options *options, enum output_id id);
/* Whether there is any that holds results. */
bool writes_data(const struct options *options);

/* Call check_outputs first. On failure nothing stays open. */
weir_status outputs_open(struct outputs *outputs, const struct options *options, weir_error *error);

/* Throws away what a run has written, for another. Only if outputs_can_restart. */
weir_status outputs_restart(struct outputs *outputs, weir_error *error);

/* Takes the job's status so far, with its `error`, and returns the status after closing. It frees
 * `report`, to which it adds any failure. */
weir_status outputs_close(struct outputs *outputs, json_t *report, weir_status status,
                          weir_error *error);

#endif
