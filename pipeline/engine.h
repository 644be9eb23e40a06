/* What the rest of the library may know of an engine. */
#ifndef PIPELINE_ENGINE_H
#define PIPELINE_ENGINE_H

#include "pipeline/job.h"

/* Activates the engine, clears its counters, and fills in all of `job` but what the stage needs. */
weir_status engine_plan_job(weir_engine *engine, weir_source *source, const weir_sink *sink,
                            struct job *job, weir_error *error);

/* NULL until the engine is active. */
struct device *engine_device(const weir_engine *engine);

#endif
