/* The defaults of weir_match_options. */
#ifndef PIPELINE_MATCH_OPTIONS_H
#define PIPELINE_MATCH_OPTIONS_H

#include <weir/codec.h>

/* Checks `given`, which may be NULL, and fills in what it leaves at 0. Each job has its own default
 * density; docs/anchors.md gives the reasons. */
weir_status match_options_choose(weir_match_options *chosen, const weir_match_options *given,
                                 uint32_t select_bits, weir_error *error);

#endif
