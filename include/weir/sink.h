/* Where results go. */
#ifndef WEIR_SINK_H
#define WEIR_SINK_H

#include <stddef.h>

#include <weir/error.h>
#include <weir/packets.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The pointers that these functions receive are valid until they return. */
typedef struct weir_sink {
    void *context;

    /* Called in packet order, one call at a time, on any of the engine's threads. `rendered` is
     * what `render` made of the same results. A failure ends the run. */
    weir_status (*deliver)(void *context, const weir_results *results, const void *rendered,
                           size_t rendered_size, weir_error *error);

    /* Optional work before `deliver`, done on many threads at once and in any order. Writes at most
     * `bytes_per_hit` for each hit to `out`, and returns the size. */
    size_t (*render)(void *context, const weir_results *results, void *out);
    size_t bytes_per_hit;
} weir_sink;

#ifdef __cplusplus
}
#endif
#endif
