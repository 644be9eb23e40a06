/* Where a run's time went. docs/tracing.md is the guide. */
#ifndef WEIR_TIMELINE_H
#define WEIR_TIMELINE_H

#include <weir/engine.h>
#include <weir/output.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Between runs. Writes every step of the runs that follow to `output`, as JSON that Perfetto opens.
 */
weir_status weir_engine_start_trace(weir_engine *engine, weir_output *output, weir_error *error);

/* Completes the trace, and gives the first failure to write it. The caller closes the output. */
weir_status weir_engine_end_trace(weir_engine *engine, weir_error *error);

typedef struct weir_limit {
    char step[64]; /* such as "read", "payload copy" or "dedup settle"; empty if none ran */
    double share;  /* of the run for which that step had all that it can use, 0 to 1 */
} weir_limit;

/* After a run: the step that limited it. */
weir_limit weir_engine_limit(const weir_engine *engine);

#ifdef __cplusplus
}
#endif
#endif
