/* An engine as the options describe it. */
#ifndef CLI_ENGINE_SETUP_H
#define CLI_ENGINE_SETUP_H

#include <weir/engine.h>

#include "cli/options.h"

/* Destroy `engine` whatever this returns. */
weir_status start_engine(weir_engine **engine, const struct options *options, weir_error *error);

#endif
