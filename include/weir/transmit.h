/* A sink that sends packets on a network interface or a DPDK port. */
#ifndef WEIR_TRANSMIT_H
#define WEIR_TRANSMIT_H

#include <weir/live.h>
#include <weir/sink.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct weir_transmitter weir_transmitter;

typedef enum weir_pace {
    WEIR_PACE_NONE,     /* as fast as they come */
    WEIR_PACE_RECORDED, /* by their timestamps, `rate` times as fast */
    WEIR_PACE_PACKETS,  /* `rate` packets a second */
    WEIR_PACE_BITS,     /* `rate` bits of frames a second */
} weir_pace;

/* Start from {0}. */
typedef struct weir_transmit_options {
    weir_pace pace;
    double rate; /* above 0, if there is a pace */
    weir_dpdk_options dpdk;
} weir_transmit_options;

/* Sends packets of `source`, which must outlive it. `name` is as for weir_source_open_live, and is
 * refused if a live source would read back what is sent. Where the output is full or down, a file's
 * packets wait, and the run fails after 10 s in which none has left; live ones are soon dropped and
 * counted. A packet of another link type than the output's fails the run. */
weir_status weir_transmitter_open(weir_transmitter **transmitter, const weir_source *source,
                                  const char *name, const weir_transmit_options *options,
                                  weir_error *error);

/* Sends the packets that passed the filter and are not duplicates. After weir_source_stop it no
 * longer waits for a pace. */
weir_sink weir_transmitter_sink(weir_transmitter *transmitter);

typedef enum weir_transmit_counter {
    WEIR_PACKETS_SENT,
    WEIR_BYTES_SENT,
    WEIR_TRANSMIT_DROPS, /* all that were due and not sent, those below included */
    WEIR_UNFIT_DROPS,    /* over the output's MTU, shorter than a link header, or live and cut */
    WEIR_STOPPED_DROPS,  /* whose time had not come when the source was stopped */
} weir_transmit_counter;

/* Any thread may call this. */
uint64_t weir_transmitter_count(const weir_transmitter *transmitter, weir_transmit_counter counter);

/* Waits a moment for the last packets to leave. Accepts NULL. */
void weir_transmitter_close(weir_transmitter *transmitter);

#ifdef __cplusplus
}
#endif
#endif
