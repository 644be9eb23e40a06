/* The command line. */
#ifndef CLI_FLAGS_H
#define CLI_FLAGS_H

#include "cli/options.h"

/* `argv` starts at the command's name. Nothing after --help is read. */
weir_status read_flags(struct options *options, int argc, char **argv, weir_error *error);

#endif
