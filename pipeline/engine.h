/* What the rest of the library may know of an engine. */
#ifndef PIPELINE_ENGINE_H
#define PIPELINE_ENGINE_H

#include "pipeline/job.h"

/* Activates the engine, clears its counters, and fills in all of `job` but the stages. */
weir_status engine_plan_job(weir_engine *engine, weir_source *source, const weir_sink *sink,
                            struct job *job, weir_error *error);

/* Its devices are there once the engine is active. */
struct fleet *engine_fleet(weir_engine *engine);

/* As it was set, so 0 where the engine chooses. */
uint64_t engine_setting(const weir_engine *engine, weir_setting setting);

/* The back end as it was set, so perhaps WEIR_BACKEND_AUTO. */
weir_backend engine_backend(const weir_engine *engine);

/* Once it is active: that of a run which keeps to the back end that it starts on. */
size_t engine_batch_size(const weir_engine *engine);

/* The settings and tables of its fingerprints, once it is active. */
const struct rabin *engine_rabin(const weir_engine *engine);

/* While tasks are open on it, it refuses to start afresh. */
void engine_note_tasks(weir_engine *engine, bool are_open);

/* Activates the engine, and clears its counters, its devices' and its timeline. */
weir_status engine_start_afresh(weir_engine *engine, weir_error *error);

#endif
