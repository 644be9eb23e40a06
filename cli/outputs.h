/* A job's outputs. They replace older files together, and only if the whole job succeeds. */
#ifndef CLI_OUTPUTS_H
#define CLI_OUTPUTS_H

#include <jansson.h>

#include <weir/output.h>

#include "cli/options.h"

enum output_id { OUTPUT_DATA, OUTPUT_DUPS, OUTPUT_EXPLAIN, OUTPUT_REPORT, OUTPUT_COUNT };

/* The option that names each. */
extern const enum option_id output_options[OUTPUT_COUNT];

struct outputs {
    const struct options *options;
    weir_output *file[OUTPUT_COUNT]; /* NULL where the option was not given, and once closed */
    bool report_is_begun;
};

/* Call check_outputs first. On failure nothing stays open. */
weir_status outputs_open(struct outputs *outputs, const struct options *options, weir_error *error);

/* These take the job's status so far, with its `error`, and return the status after closing. The
 * first closes all but the report. The second frees `report`, to which it adds any failure. */
weir_status outputs_close_data(struct outputs *outputs, weir_status status, weir_error *error);
weir_status outputs_close_report(struct outputs *outputs, json_t *report, weir_status status,
                                 weir_error *error);

/* A job's first failure decides its status. A later one is printed, so that none is lost. */
weir_status first_failure(weir_status status, weir_error *error, const weir_error *later);

void report_number(json_t *report, const char *key, uint64_t number);

#endif
