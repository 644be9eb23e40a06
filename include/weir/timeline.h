/* Where a run's time went. docs/tracing.md is the guide. */
#ifndef WEIR_TIMELINE_H
#define WEIR_TIMELINE_H

#include <weir/engine.h>
#include <weir/output.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Both are called between runs, with no tasks open. */

/* Writes every step of the runs that follow to `output`, as JSON that Perfetto opens. A failure to
 * write it does not stop a run. */
weir_status weir_engine_start_trace(weir_engine *engine, weir_output *output, weir_error *error);

/* Completes the trace, if there is one, and gives the first failure to write it. The caller closes
 * the output. */
weir_status weir_engine_end_trace(weir_engine *engine, weir_error *error);

typedef struct weir_limit {
    /* UTF-8, such as "read", "payload copy" or "dedup settle"; empty if none ran. It is "input" if
     * the run kept up with packets or tasks that came over time. */
    char step[64];
    /* Of the run for which that step had all that it can use, 0 to 1. For "input", the share that
     * the busiest step had to spare. */
    double share;
} weir_limit;

/* After a run, or once tasks are closed: the step that limited it. */
weir_limit weir_engine_limit(const weir_engine *engine);

#ifdef __cplusplus
}
#endif
#endif
