#ifndef PIPELINE_STAGES_DEDUP_H
#define PIPELINE_STAGES_DEDUP_H

#include "pipeline/job.h"

bool is_dedup_stage(const weir_stage *stage);

/* As run_job, with deduplication for the only stage. It gives verdicts, and drops nothing. */
weir_status run_dedup(struct job job, weir_dedup *dedup, weir_error *error);

#endif
