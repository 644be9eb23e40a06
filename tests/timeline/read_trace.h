/* Reads a trace back, and checks what the Trace Event format asks of it. */
#ifndef TESTS_TIMELINE_READ_TRACE_H
#define TESTS_TIMELINE_READ_TRACE_H

#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/check.h"

struct slice {
    const char *row, *name;
    int64_t number, begin, end; /* the times in nanoseconds */
};

struct read_trace {
    json_t *events;
    struct bytes storage;
    const struct slice *slices;
    size_t count;
};

static inline int64_t nanoseconds_at(const json_t *event, const char *key)
{
    assert_true(json_is_number(json_object_get(event, key)));
    return llround(1000 * json_number_value(json_object_get(event, key)));
}

/* `rows` has each row's name and the end of its latest slice. */
static inline void read_event(struct read_trace *trace, json_t *rows, json_t *event)
{
    const char *phase;
    const char *name;
    int pid;
    int tid;
    json_t *args;
    assert_int_equal(json_unpack(event, "{s:s,s:s,s:i,s:i,s:o}", "ph", &phase, "name", &name, "pid",
                                 &pid, "tid", &tid, "args", &args),
                     0);
    char key[32];
    snprintf(key, sizeof key, "%d %d", pid, tid);
    json_t *row = json_object_get(rows, key);
    if (strcmp(phase, "M") == 0) {
        assert_true(json_is_string(json_object_get(args, "name")));
        if (!row && strcmp(name, "thread_name") == 0)
            json_object_set_new(rows, key, json_pack("[O,i]", json_object_get(args, "name"), 0));
        return;
    }
    assert_string_equal(phase, "X");
    assert_non_null(row);
    const int64_t begin = nanoseconds_at(event, "ts");
    const struct slice slice = {json_string_value(json_array_get(row, 0)), name,
                                json_integer_value(json_object_get(args, "number")), begin,
                                begin + nanoseconds_at(event, "dur")};
    assert_true(slice.begin >= json_integer_value(json_array_get(row, 1)));
    assert_true(slice.end >= slice.begin);
    json_integer_set(json_array_get(row, 1), slice.end);
    bytes_append(&trace->storage, &slice, sizeof slice);
}

/* Every slice is on a named row, after the one before. */
static inline struct read_trace read_trace(const char *path)
{
    json_error_t error;
    struct read_trace trace = {.events = json_load_file(path, JSON_REJECT_DUPLICATES, &error)};
    if (!json_is_array(trace.events))
        fail_msg("line %d of the trace: %s", error.line, error.text);
    json_t *rows = json_object();
    for (size_t i = 0; i < json_array_size(trace.events); i++)
        read_event(&trace, rows, json_array_get(trace.events, i));
    json_decref(rows);
    trace.slices = (const struct slice *)trace.storage.data;
    trace.count = trace.storage.size / sizeof *trace.slices;
    return trace;
}

static inline void read_trace_free(struct read_trace *trace)
{
    json_decref(trace->events);
    free(trace->storage.data);
}

/* With that name, on rows whose names begin with `row`. */
static inline size_t count_slices(const struct read_trace *trace, const char *row, const char *name)
{
    size_t count = 0;
    for (size_t i = 0; i < trace->count; i++)
        count += strncmp(trace->slices[i].row, row, strlen(row)) == 0 &&
                 strcmp(trace->slices[i].name, name) == 0;
    return count;
}

#endif
