#include "tests/faults/rig.h"

enum { THREADS = 2, BATCH_SIZE = 16 << 10 };

static void keep_first(weir_status *status, weir_error *error, weir_status later_status,
                       const weir_error *later)
{
    if (*status != WEIR_OK || later_status == WEIR_OK)
        return;
    *status = later_status;
    *error = *later;
}

static weir_status close_rig(struct rig *rig, weir_status status, weir_error *error)
{
    weir_error later;
    keep_first(&status, error, weir_tasks_close(rig->tasks, &later), &later);
    keep_first(&status, error, weir_queue_close(rig->queue, &later), &later);
    keep_first(&status, error, weir_writer_close(rig->writer, &later), &later);
    if (rig->engine)
        keep_first(&status, error, weir_engine_end_trace(rig->engine, &later), &later);
    keep_first(&status, error, weir_output_close(rig->output, status == WEIR_OK, &later), &later);
    weir_transmitter_close(rig->transmitter);
    weir_source_close(rig->source);
    weir_analysis_destroy(rig->analysis);
    weir_link_encoder_destroy(rig->encoder);
    weir_link_decoder_destroy(rig->decoder);
    weir_dedup_destroy(rig->dedup);
    weir_engine_destroy(rig->engine);
    return status;
}

static weir_status play(const void *context, weir_error *error)
{
    const struct rig_script *script = context;
    struct rig rig = {.variant = script->variant};
    error->status = WEIR_ERROR_ARGUMENT; /* shows a failure that does not fill it */
    const bool has_failed = weir_engine_create(&rig.engine, error) ||
                            weir_engine_set(rig.engine, WEIR_BACKEND, WEIR_BACKEND_CPU, error) ||
                            weir_engine_set(rig.engine, WEIR_THREADS, THREADS, error) ||
                            weir_engine_set(rig.engine, WEIR_BATCH_SIZE, BATCH_SIZE, error) ||
                            weir_dedup_create(&rig.dedup, error) || script->has_failed(&rig, error);
    return close_rig(&rig, has_failed ? error->status : WEIR_OK, error);
}

void try_script(void **state)
{
    const struct rig_script *script = *state;
    fail_each_call((struct scenario){.play = play,
                                     .context = script,
                                     .old_files = (const char *const[]){script->old_file, NULL}});
}

bool rig_dedup_to_capture(struct rig *rig, weir_capture_format format, weir_error *error)
{
    if ((!rig->output && weir_output_open(&rig->output, "out", NULL, error)) ||
        weir_writer_open(&rig->writer, rig->source, rig->output, format, WEIR_SELECT_KEPT, error))
        return true;
    const weir_sink sink = weir_writer_sink(rig->writer);
    return weir_engine_dedup(rig->engine, rig->dedup, rig->source, &sink, error);
}
