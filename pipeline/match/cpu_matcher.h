/* Matches on the CPU. */
#ifndef PIPELINE_MATCH_CPU_MATCHER_H
#define PIPELINE_MATCH_CPU_MATCHER_H

#include "pipeline/match/matcher.h"

/* `plan` must outlive the matcher. */
weir_status cpu_matcher_open(struct matcher **matcher, const struct match_plan *plan,
                             anchor_lister *list_anchors, weir_error *error);

#endif
