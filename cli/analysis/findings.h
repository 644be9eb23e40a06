/* What weir analyze tells: on a terminal, as JSON and as a page. */
#ifndef CLI_ANALYSIS_FINDINGS_H
#define CLI_ANALYSIS_FINDINGS_H

#include "cli/reading.h"

void print_analysis(const struct reading *reading);
void report_analysis(const struct reading *reading, json_t *report);
weir_status write_analysis_page(const struct reading *reading, const weir_error *failure,
                                weir_error *error);

#endif
