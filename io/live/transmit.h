/* A transmitter on any outlet and any clock. */
#ifndef IO_LIVE_TRANSMIT_H
#define IO_LIVE_TRANSMIT_H

#include "io/live/driver.h"
#include "io/live/pace.h"

/* Takes the outlet over, even if it fails. `name` is for messages. */
weir_status transmitter_open_on(weir_transmitter **transmitter, const weir_source *source,
                                const char *name, struct outlet *outlet, struct pacer pacer,
                                struct pace_clock clock, weir_error *error);

#endif
