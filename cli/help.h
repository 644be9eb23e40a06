/* What --help and --version print. */
#ifndef CLI_HELP_H
#define CLI_HELP_H

#include <stdio.h>

#include "cli/commands.h"

void print_overview(FILE *out);
void print_command_help(const struct command *command);
void print_version(void);

#endif
