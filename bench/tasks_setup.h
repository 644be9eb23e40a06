/* What the benchmarks of tasks share. */
#ifndef BENCH_TASKS_SETUP_H
#define BENCH_TASKS_SETUP_H

#include "bench/bench.h"

weir_engine *engine_on(weir_backend backend, uint32_t threads);
weir_tasks *open_tasks(weir_engine *engine);
/* Ends the program if a device failed, since another then did its work. */
void close_tasks(weir_tasks *tasks, const weir_engine *engine);

#endif
