/* How the options say that repeated ranges are to be looked for. */
#ifndef CLI_MATCH_SETUP_H
#define CLI_MATCH_SETUP_H

#include <weir/codec.h>

#include "cli/options.h"

/* The cache is always filled in, so that reports can give it. */
weir_status read_match_options(weir_match_options *match, const struct options *options,
                               weir_error *error);

#endif
