/* Scans parts where they lie, except those too near the data's ends to be read around. */
#include <string.h>

#include "kernels/rabin/scan.h"
#include "pipeline/algorithms/fingerprint.h"

enum { MAX_RUN = 1024 };

struct scan {
    struct fingerprint_call task;
    rabin_scanner *scanner;
    uint8_t keep[MAX_RUN];
};

/* `offset` says where in `data` the parts from `first` on are. */
static void scan_run(struct scan *scan, const uint8_t *data, const uint32_t *offset, uint32_t first,
                     uint32_t count)
{
    static const uint16_t no_links[MAX_RUN];
    struct fingerprint_call *task = &scan->task;
    const weir_packets packets = {
        .count = count,
        .data = data,
        .offset = offset,
        .length = task->parts.length + first,
        .link_type = task->parts.link_type ? task->parts.link_type + first : no_links,
        .keep = scan->keep,
    };
    struct rabin_cursor cursor = {.packets = &packets};
    weir_hit *raw = task->raw_hits;
    while (rabin_cursor_has_windows(&task->rabin, &cursor)) {
        cursor.may_only_count = task->so_far.stored == task->capacity;
        const size_t found = scan->scanner(&task->rabin, &cursor, raw, RABIN_MIN_CAPACITY);
        for (size_t i = 0; i < found; i++) {
            raw[i].packet += first;
            raw[i] = hit_in_range(&task->parts, raw[i]);
        }
        const size_t stored = task->so_far.stored;
        const size_t fitting = fingerprint_admit(task, raw, found);
        if (fitting > 0)
            memcpy(task->hits + stored, raw, fitting * sizeof *raw);
    }
    task->so_far.found += cursor.counted;
}

static void scan_copy(struct scan *scan, uint32_t part)
{
    const struct fingerprint_call *task = &scan->task;
    const uint32_t length = task->parts.length[part];
    if (length == 0)
        return;
    uint8_t *copy = task->padded + RABIN_PADDING;
    memset(task->padded, 0, RABIN_PADDING);
    memcpy(copy, task->data + task->parts.offset[part], length);
    memset(copy + length, 0, RABIN_PADDING);
    scan_run(scan, copy, &(uint32_t){0}, part, 1);
}

static uint32_t inner_parts_from(const struct fingerprint_call *task, uint32_t first)
{
    const struct parts *parts = &task->parts;
    uint32_t end = first;
    while (end < task->shape.count && end - first < MAX_RUN &&
           parts->offset[end] >= RABIN_PADDING &&
           parts->offset[end] + parts->length[end] + RABIN_PADDING <= task->size)
        end++;
    return end - first;
}

weir_status cpu_fingerprint_task(const weir_call *call, weir_error *error)
{
    (void)error;
    struct scan scan;
    struct fingerprint_call *task = &scan.task;
    fingerprint_call_init(task, call);
    scan.scanner = rabin_best_variant((weir_isa)weir_engine_get(call->context, WEIR_ISA)).scan;
    memset(scan.keep, true, sizeof scan.keep);

    for (uint32_t part = 0; part < task->shape.count;) {
        const uint32_t inner = inner_parts_from(task, part);
        if (inner > 0)
            scan_run(&scan, task->data, task->parts.offset + part, part, inner);
        else
            scan_copy(&scan, part++);
        part += inner;
    }
    const size_t stored = task->so_far.stored;
    if (stored < task->capacity)
        memset(task->hits + stored, 0, (task->capacity - stored) * sizeof(weir_hit));
    *task->hit_count = task->so_far;
    return WEIR_OK;
}
