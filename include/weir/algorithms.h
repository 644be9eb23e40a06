/* Ready-made tasks, for the CPU and the GPU. Their buffers are those of any task: they are the
 * library's until the task ends, and stay on the device between tasks that share them. Each call
 * submits one task; `handle` is NULL, or gets a handle to be released. */
#ifndef WEIR_ALGORITHMS_H
#define WEIR_ALGORITHMS_H

#include <weir/packets.h>
#include <weir/tasks.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WEIR_MAX_SORT_COUNT ((size_t)INT32_MAX)

typedef struct weir_sort_options {
    void *keys;        /* unsigned integers */
    size_t key_size;   /* 4 or 8 */
    void *values;      /* one for each key, which moves with it */
    size_t value_size; /* 4 or 8, or 0 for none */
    size_t count;

    /* As in weir_task_options. */
    int32_t priority;
    void (*on_end)(void *context, const weir_error *failure);
    void *context;
} weir_sort_options;

/* Sorts in place, ascending. Equal keys keep their order. */
weir_status weir_tasks_sort(weir_tasks *tasks, const weir_sort_options *options, weir_task **handle,
                            weir_error *error);

/* The most data in a task, and the most that its ranges may add up to. */
#define WEIR_MAX_FINGERPRINT_SIZE ((size_t)1 << 30)

/* If `found` is larger, the hits did not fit: the first are stored, and `found` is room for all. */
typedef struct weir_hit_count {
    uint64_t found, stored;
} weir_hit_count;

typedef struct weir_fingerprint_options {
    const void *data;
    size_t size;

    /* Ranges of the data, as in weir_packets; these arrays are copied as the task is submitted.
     * With none of them, the data is one plain buffer. With no `link_type`, each range is one, and
     * is searched whole. Otherwise they are packets, and the engine's WEIR_SCOPE applies. */
    const uint32_t *offset, *length;
    const uint16_t *link_type;
    uint32_t count;

    /* Gets the hits by range, then by offset in it, and zeros after the last. */
    weir_hit *hits;
    size_t hit_capacity;
    weir_hit_count *hit_count; /* a buffer too, so later tasks can read it */

    /* As in weir_task_options. */
    int32_t priority;
    void (*on_end)(void *context, const weir_error *failure);
    void *context;
} weir_fingerprint_options;

/* Finds the hits that the tasks' engine would, under its settings. */
weir_status weir_tasks_fingerprint(weir_tasks *tasks, const weir_fingerprint_options *options,
                                   weir_task **handle, weir_error *error);

#ifdef __cplusplus
}
#endif
#endif
