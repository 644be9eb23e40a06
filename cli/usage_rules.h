/* Which options make sense together, in a command that reads packets. */
#ifndef CLI_USAGE_RULES_H
#define CLI_USAGE_RULES_H

#include "cli/options.h"

weir_status check_usage(const struct options *options, weir_error *error);

#endif
