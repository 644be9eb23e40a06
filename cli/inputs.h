/* What a command reads: files, a loop over them, or live interfaces and ports. */
#ifndef CLI_INPUTS_H
#define CLI_INPUTS_H

#include <weir/live.h>

#include "cli/options.h"

bool is_live(const struct options *options);
bool is_looped(const struct options *options);
/* The inputs are all files, or none is. */
size_t input_file_count(const struct options *options);
/* The first input that is a pipe, a device or a socket, or NULL. */
const char *first_stream(const struct options *options);
size_t standard_input_count(const struct options *options);
/* Whether every input file can be opened again, and read from its start. */
bool inputs_can_restart(const struct options *options);

/* Accepts NULL. */
bool names_dpdk_port(const char *name);
weir_dpdk_options dpdk_options_of(const struct options *options);

/* `loop` says how passes are kept apart; the options give the rest. */
weir_status open_inputs(weir_source **source, const struct options *options, weir_loop_options loop,
                        weir_error *error);

/* The only argument that reading files can find wrong is the filter. */
weir_status blame_filter(const struct options *options, weir_status status, weir_error *error);

#endif
