/* Lays payloads end to end for the matcher, and credits the matches to the packets that they cover.
 * One thread at a time calls these, and the figures is touched only within them. */
#ifndef PIPELINE_ANALYSIS_PAYLOADS_H
#define PIPELINE_ANALYSIS_PAYLOADS_H

#include "pipeline/analysis/figures.h"
#include "pipeline/analysis/flows.h"
#include "pipeline/analysis/search.h"

struct payloads;

/* As search_start. */
weir_status payloads_open(struct payloads **payloads, struct figures *figures,
                          const struct job *job, const weir_match_options *options,
                          weir_error *error);

/* Copies the bytes, and may wait for the matcher. `resent` lies within them. */
weir_status payloads_add(struct payloads *payloads, struct label label, const uint8_t *bytes,
                         uint32_t size, const struct resent *resent, weir_error *error);

/* Credits the matches that have been found so far, and gives an idle matcher what is waiting. */
weir_status payloads_collect(struct payloads *payloads, weir_error *error);

/* Credits all the rest, and frees `payloads` whatever it returns. */
weir_status payloads_close(struct payloads *payloads, weir_error *error);

#endif
