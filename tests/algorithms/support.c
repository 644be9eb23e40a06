#include "tests/algorithms/support.h"

#include <stdlib.h>

const struct rabin_settings default_settings = {RABIN_DEFAULT_POLYNOMIAL, 32, 8, 0, false};

weir_engine *engine_with(weir_backend backend, weir_isa isa, const struct rabin_settings *settings)
{
    const uint64_t values[][2] = {
        {WEIR_BACKEND, backend},
        {WEIR_ISA, isa},
        {WEIR_THREADS, 2},
        {WEIR_POLYNOMIAL, settings->polynomial},
        {WEIR_RABIN_WINDOW, settings->window},
        {WEIR_SELECT_BITS, settings->select_bits},
        {WEIR_MAX_PER_PACKET, settings->max_per_packet},
        {WEIR_SCOPE, settings->whole_frame ? WEIR_SCOPE_FRAME : WEIR_SCOPE_PAYLOAD},
    };
    weir_error error;
    weir_engine *engine;
    assert_ok(weir_engine_create(&engine, &error), &error);
    for (size_t i = 0; i < COUNT_OF(values); i++)
        assert_ok(weir_engine_set(engine, (weir_setting)values[i][0], values[i][1], &error),
                  &error);
    return engine;
}

struct rig rig_open_with(void **state, weir_isa isa, const struct rabin_settings *settings)
{
    const weir_backend backend = *(const weir_backend *)*state;
    struct rig rig = {.engine = engine_with(backend, isa, settings)};
    weir_error error;
    if (backend == WEIR_BACKEND_CUDA && weir_engine_activate(rig.engine, &error) != WEIR_OK) {
        weir_engine_destroy(rig.engine);
        skip_because(error.message);
    }
    assert_ok(weir_tasks_open(&rig.tasks, rig.engine, &error), &error);
    return rig;
}

struct rig rig_open(void **state)
{
    return rig_open_with(state, WEIR_ISA_AUTO, &default_settings);
}

void rig_wait(struct rig rig)
{
    weir_error error;
    assert_ok(weir_tasks_wait(rig.tasks, &error), &error);
    assert_no_fault(rig.engine);
    weir_device_use cpu;
    assert_true(weir_engine_device_use(rig.engine, 0, &cpu));
    assert_int_equal(cpu.taken > 0, weir_engine_get(rig.engine, WEIR_BACKEND) == WEIR_BACKEND_CPU);
}

void rig_close(struct rig rig)
{
    weir_error error;
    assert_ok(weir_tasks_close(rig.tasks, &error), &error);
    weir_engine_destroy(rig.engine);
}

void *random_bytes(uint64_t *seed, size_t size)
{
    if (size == 0)
        return NULL;
    uint8_t *bytes = malloc(size);
    assert_non_null(bytes);
    random_fill(seed, bytes, size);
    return bytes;
}
