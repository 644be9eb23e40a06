/* Cuts the capture that a writer makes into files, each a whole capture. */
#ifndef IO_ROTATOR_H
#define IO_ROTATOR_H

#include <weir/output.h>

#include "io/records.h"

/* Start with the first two members set and the rest zero. */
struct rotator {
    weir_output *output;
    bool is_live; /* the clock stands in for the packets' times */
    uint64_t rotations, notes_left_out;

    struct capture capture;
    struct byte_buffer preamble; /* pcap's header, or the section's header and its interfaces */
    struct byte_buffer notes;    /* pcapng's secrets and names, which later files need too */
    struct byte_buffer columns;

    uint64_t file_size;
    bool has_packet, has_period;
    int64_t period_begin;
};

/* Takes whole records, or none: a live file is then still ended if its time is up. */
weir_status rotator_write(struct rotator *rotator, const struct byte_buffer *records,
                          weir_error *error);

void rotator_free(struct rotator *rotator);

#endif
