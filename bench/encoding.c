#include "bench/encoding.h"

#include <stdlib.h>

#include "pipeline/engine.h"
#include "pipeline/match/run_matches.h"

struct held_objects hold_objects(const struct object_capture *capture)
{
    struct held_objects objects = {.file = hold_file(capture->path, capture->totals.file_bytes)};
    objects.repeats = map_repeats(&objects.file, &capture->totals);
    return objects;
}

void held_objects_free(struct held_objects *objects)
{
    held_bytes_free(&objects->file);
    free(objects->repeats.ranges);
}

weir_engine *start_engine(weir_backend backend)
{
    weir_error error;
    weir_engine *engine;
    require_ok(weir_engine_create(&engine, &error), &error);
    require_ok(weir_engine_set(engine, WEIR_BACKEND, backend, &error), &error);
    require_ok(weir_engine_activate(engine, &error), &error);
    return engine;
}

static weir_source *open_held(const struct held_bytes *held)
{
    weir_error error;
    weir_source *source;
    require_ok(weir_source_open_memory(&source, held->bytes, held->size, &error), &error);
    return source;
}

static weir_status deliver(void *tally, const struct match_list *list, const void *rendered,
                           weir_error *error)
{
    (void)rendered, (void)error;
    tally_matches(tally, list->block->position, list->matches, list->count);
    return WEIR_OK;
}

struct match_tally check_matches(weir_engine *engine, const weir_match_options *options,
                                 const struct held_objects *objects)
{
    struct match_tally tally = {.input = &objects->file, .repeats = &objects->repeats};
    const struct match_sink sink = {.context = &tally, .deliver = deliver};
    weir_source *source = open_held(&objects->file);
    weir_error error;
    struct job job = {0};
    require_ok(engine_plan_job(engine, source, NULL, &job, &error), &error);
    require_ok(run_matches(job, options, &sink, &error), &error);
    weir_source_close(source);
    require_no_fault(engine);
    return tally;
}

double encode_objects(weir_engine *engine, const weir_match_options *options,
                      const struct match_tally *checked)
{
    weir_error error;
    weir_output *output;
    require_ok(weir_output_open(&output, "/dev/null", NULL, &error), &error);
    const double start = seconds_now();
    weir_source *source = open_held(checked->input);
    require_ok(weir_engine_encode(engine, options, source, output, &error), &error);
    weir_source_close(source);
    const double seconds = seconds_now() - start;
    require_ok(weir_output_close(output, true, &error), &error);

    require_no_fault(engine);
    if (weir_engine_counter(engine, WEIR_INPUT_BYTES) != checked->input->size)
        die("wrong result: not all of the input was encoded");
    require_like_checked_run(weir_engine_counter(engine, WEIR_REDUNDANT_BYTES), checked->matched,
                             "bytes matched");
    return seconds;
}
