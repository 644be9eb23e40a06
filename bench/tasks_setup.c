#include "bench/tasks_setup.h"

weir_engine *engine_on(weir_backend backend, uint32_t threads)
{
    weir_error error;
    weir_engine *engine;
    require_ok(weir_engine_create(&engine, &error), &error);
    require_ok(weir_engine_set(engine, WEIR_BACKEND, backend, &error), &error);
    require_ok(weir_engine_set(engine, WEIR_THREADS, threads, &error), &error);
    return engine;
}

weir_tasks *open_tasks(weir_engine *engine)
{
    weir_error error;
    weir_tasks *tasks;
    require_ok(weir_tasks_open(&tasks, engine, &error), &error);
    return tasks;
}

void close_tasks(weir_tasks *tasks, const weir_engine *engine)
{
    require_no_fault(engine);
    weir_error error;
    require_ok(weir_tasks_close(tasks, &error), &error);
}
