/* The library's objects, as the options describe them. */
#ifndef CLI_SETUP_H
#define CLI_SETUP_H

#include <weir/codec.h>
#include <weir/dedup.h>

#include "cli/options.h"

/* Destroy `*engine` and `*dedup` whatever these return. */
weir_status start_engine(weir_engine **engine, const struct options *options, weir_error *error);
weir_status create_dedup(weir_dedup **dedup, const struct options *options, weir_error *error);

/* The cache is always filled in, so that reports can give it. */
weir_status read_match_options(weir_match_options *match, const struct options *options,
                               weir_error *error);

#endif
