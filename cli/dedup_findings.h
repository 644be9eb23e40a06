/* What `weir dedup` tells of a run, to people and as JSON. */
#ifndef CLI_DEDUP_FINDINGS_H
#define CLI_DEDUP_FINDINGS_H

#include <weir/dedup.h>

#include "cli/reading.h"

/* The context of the reading. */
struct dedup_findings {
    weir_dedup *dedup;
    bool converts_to_pcap;
    uint64_t notes_left_out, files_written;
};

void print_dedup_findings(const struct reading *reading);
void report_dedup_findings(const struct reading *reading, json_t *report);

/* The parts of those that do not depend on what is done with the packets. */
void print_dedup_advice(const weir_dedup *dedup);
void report_duplicates(const weir_dedup *dedup, json_t *report);

#endif
