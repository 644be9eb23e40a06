/* The job that takes an analysis's packets. It sets the duplicates aside, follows TCP, counts each
 * packet and passes its payload on. No step that is taken in order looks at every packet. */
#ifndef PIPELINE_ANALYSIS_CENSUS_H
#define PIPELINE_ANALYSIS_CENSUS_H

#include "pipeline/analysis/payloads.h"

struct census {
    struct flows flows;
    weir_dedup *dedup;
    struct books *books;
    struct payloads *payloads;
    uint32_t shards; /* each has some of the flow table's parts; set by the run */
};

/* As run_job; it sets the stages. */
weir_status census_run(struct census *census, struct job job, weir_error *error);

#endif
