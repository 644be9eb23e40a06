/* Where a job's outputs may go. Nothing here creates or changes a file. */
#ifndef CLI_OUTPUT_RULES_H
#define CLI_OUTPUT_RULES_H

#include <stdbool.h>

#include "cli/options.h"

/* Refuses outputs that would harm the job's other files, or a terminal. `is_binary` is of -w. */
weir_status check_outputs(const struct options *options, bool is_binary, weir_error *error);

/* Whether all that is written while the job runs can be taken back. */
bool outputs_can_restart(const struct options *options);

/* Whether anything is written to a terminal while the job runs. */
bool data_goes_to_terminal(const struct options *options);

#endif
