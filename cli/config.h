/* The INI file that --config names. */
#ifndef CLI_CONFIG_H
#define CLI_CONFIG_H

#include "cli/options.h"

/* Adds the file's values to `options`, where no flag has given one. */
weir_status read_config(struct options *options, weir_error *error);

#endif
