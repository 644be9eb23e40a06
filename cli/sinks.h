/* Where a chain's results go: the transmitter, captures, explanations and fingerprints. */
#ifndef CLI_SINKS_H
#define CLI_SINKS_H

#include <weir/writer.h>

#include "cli/reading.h"

/* Of the captures. */
struct written {
    uint64_t notes_left_out, files;
};

weir_capture_format capture_format_of(const struct options *options);
weir_status check_mark(const struct options *options, weir_error *error);

/* Runs the engine. `sink` is NULL if there is only counting to do. */
typedef weir_status sink_filler(const struct reading *reading, const weir_sink *sink,
                                weir_error *error);

/* Opens a sink for each output, has `fill` serve them as one, and closes them. */
weir_status run_into_sinks(const struct reading *reading, sink_filler *fill,
                           struct written *written, weir_error *error);

#endif
