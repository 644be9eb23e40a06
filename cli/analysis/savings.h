/* What the summary, the page and the report of an analysis all draw from its figures. */
#ifndef CLI_ANALYSIS_SAVINGS_H
#define CLI_ANALYSIS_SAVINGS_H

#include <weir/analysis.h>

#include "cli/options.h"
#include "cli/text.h"

/* By dropping the duplicates, and then encoding the packets that stay. */
int64_t bytes_saved(const weir_tally *tally);

/* The terms of that sum. */
enum term_id { TERM_DUPLICATES, TERM_RETRANSMITTED, TERM_OTHER_REPEATS, TERM_OVERHEAD, TERM_COUNT };

extern const char *const term_names[TERM_COUNT];

/* The overhead is negative. */
int64_t term_bytes(const weir_tally *tally, enum term_id term);

/* The figure behind a term, such as "12 packets". */
struct phrase term_detail(const weir_analysis_report *report, enum term_id term);

/* bytes_saved of the total, had the cache been the one in row `at`. */
int64_t bytes_saved_with_cache(const weir_analysis_report *report, size_t at);

/* If so, the report cannot tell what a larger cache would find. */
bool outgrew_the_cache(const weir_analysis_report *report);

/* The sum of the services from row `first` on. */
weir_tally services_from(const weir_analysis_report *report, size_t first);

/* The name given to -i, or "interface 2". */
struct printable interface_name(const struct options *options, uint16_t interface);

/* What a reader must know to judge the figures, each a sentence without its capital or stop. */
struct caveats {
    char text[5][160];
    size_t count;
};
struct caveats caveats_of(const weir_analysis_report *report, const struct options *options);

#endif
