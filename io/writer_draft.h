/* Drafts the records that a writer is to write of each block: a way for each pair of formats. */
#ifndef IO_WRITER_DRAFT_H
#define IO_WRITER_DRAFT_H

#include <weir/writer.h>

#include "io/gather.h"
#include "io/source.h"
#include "io/writer_pcap.h"

struct draft {
    const weir_source *source;
    weir_selection selection;
    struct pcap_converter converter; /* its `input` serves every way */
    struct gather out;
    uint64_t packets; /* drafted so far, of all blocks */
    bool has_begun;   /* the capture's header is written */
    bool is_rotated;
};

/* On failure the draft has the packets before the cause. */
typedef weir_status draft_way(struct draft *draft, const struct block *block,
                              const weir_verdict *verdicts, weir_error *error);

draft_way draft_pcap_copy, draft_pcapng_copy, draft_pcap_from_pcapng, draft_pcap_from_live;
/* Of a pcap or a live source. It reads the columns, and no record. */
draft_way draft_pcapng_from_packets;

/* The header of a capture with no packets, for a pcapng input that gave none of its own. */
void draft_empty_capture(struct draft *draft, bool is_pcap);

#endif
