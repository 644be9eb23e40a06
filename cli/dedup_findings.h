/* What deduplication found, to people and as JSON. */
#ifndef CLI_DEDUP_FINDINGS_H
#define CLI_DEDUP_FINDINGS_H

#include <jansson.h>

#include <weir/dedup.h>

/* Their kinds, their gaps, and the advice. */
void print_duplicates(const weir_dedup *dedup);
void print_dedup_advice(const weir_dedup *dedup);
/* Apart from the summary, since -q must not hide it. Accepts NULL. */
void print_missed_copies(const weir_dedup *dedup);
void report_duplicates(const weir_dedup *dedup, json_t *report);

#endif
