/* What `weir run` and `weir dedup` tell of a run, to people and as JSON. */
#ifndef CLI_CHAIN_FINDINGS_H
#define CLI_CHAIN_FINDINGS_H

#include "cli/sinks.h"

/* The context of the reading. */
struct chain {
    struct stage_list stages;
    weir_dedup *dedup; /* NULL without that stage */
    struct written written;
};

void print_chain(const struct reading *reading);
void report_chain(const struct reading *reading, json_t *report);

#endif
