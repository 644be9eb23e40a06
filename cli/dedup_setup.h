/* The rule for duplicates, as the options give it. */
#ifndef CLI_DEDUP_SETUP_H
#define CLI_DEDUP_SETUP_H

#include <weir/dedup.h>

#include "cli/options.h"

/* Destroy `*dedup` whatever this returns. */
weir_status create_dedup(weir_dedup **dedup, const struct options *options, weir_error *error);

#endif
