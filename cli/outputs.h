/* A job's two outputs: the data of -w, and the report of --stats-json. */
#ifndef CLI_OUTPUTS_H
#define CLI_OUTPUTS_H

#include <stdbool.h>

#include <jansson.h>

#include <weir/output.h>

#include "cli/options.h"

/* Each is NULL where its option was not given. */
struct outputs {
    const struct options *options;
    weir_output *data, *stats;
};

bool data_goes_to_terminal(const struct options *options);

/* Refuses outputs that make no sense, before any work is done. */
weir_status outputs_check(const struct options *options, bool binary, weir_error *error);

/* On failure nothing stays open. */
weir_status outputs_open(struct outputs *outputs, const struct options *options, weir_error *error);

/* These take the job's status so far, with its `error`, and return the status after closing. The
 * second frees `report`, to which it adds any failure. */
weir_status outputs_close_data(struct outputs *outputs, weir_status status, weir_error *error);
weir_status outputs_close_stats(struct outputs *outputs, json_t *report, weir_status status,
                                weir_error *error);

#endif
