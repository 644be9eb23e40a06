/* The sections of an analysis's page that are plots. */
#ifndef CLI_ANALYSIS_PLOTS_H
#define CLI_ANALYSIS_PLOTS_H

#include "cli/analysis/chart.h"
#include "cli/analysis/savings.h"

/* Traffic is made of the terms that save, and then the rest, in the place of the overhead. */
enum { TRAFFIC_REST = TERM_OVERHEAD, TRAFFIC_PARTS };

extern const struct series traffic_series[TRAFFIC_PARTS];
int64_t traffic_bytes(const weir_tally *tally, size_t part);

void plot_caches(FILE *page, const weir_analysis_report *report);
void plot_time(FILE *page, const weir_analysis_report *report);
void plot_lengths(FILE *page, const weir_analysis_report *report);

#endif
