#include "pipeline/engine.h"
#include "pipeline/fleet.h"

weir_status weir_engine_start_trace(weir_engine *engine, weir_output *output, weir_error *error)
{
    return timeline_start_trace(engine_fleet(engine)->timeline, output, error);
}

weir_status weir_engine_end_trace(weir_engine *engine, weir_error *error)
{
    return timeline_end_trace(engine_fleet(engine)->timeline, error);
}

weir_limit weir_engine_limit(const weir_engine *engine)
{
    return timeline_limit(engine_fleet((weir_engine *)engine)->timeline);
}
