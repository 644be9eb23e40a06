/* What ends a run before its input does: SIGINT, SIGTERM, SIGHUP and --duration. */
#ifndef CLI_STOPPING_H
#define CLI_STOPPING_H

#include <weir/source.h>

/* Call it before any other thread starts. From then on a first signal stops the run, or ends a
 * start-up that does not finish soon, and a second ends the process. */
weir_status take_signals(weir_error *error);

/* The run begins. `duration` is in nanoseconds, or 0 for none. */
weir_status stopping_begin(weir_source *source, uint64_t duration, weir_error *error);

/* The run is over. Returns the signal that came before any end of the duration, or 0. */
int stopping_end(void);

#endif
