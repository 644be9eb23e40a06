/* Checks a fingerprint task, lists its parts and submits it. */
#include "pipeline/algorithms/fingerprint.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "kernels/rabin/scan.h"
#include "pipeline/engine.h"
#include "pipeline/tasks/tasks.h"

/* Few, since the CPU copies the parts at the data's ends. */
enum { PART_WINDOWS = 64 << 10 };

void fingerprint_call_init(struct fingerprint_call *fingerprint, const weir_call *call)
{
    const struct parts_shape shape =
        *(const struct parts_shape *)call->arguments[FINGERPRINT_SHAPE];
    *fingerprint = (struct fingerprint_call){
        .rabin = *engine_rabin(call->context),
        .shape = shape,
        .parts = parts_in(call_buffer(call, FINGERPRINT_PARTS), shape),
        .data = call_buffer(call, FINGERPRINT_DATA),
        .size = call->sizes[FINGERPRINT_DATA],
        .padded = call_buffer(call, FINGERPRINT_PADDED),
        .hits = call_buffer(call, FINGERPRINT_HITS),
        .raw_hits = call_buffer(call, FINGERPRINT_RAW_HITS),
        .capacity = call->sizes[FINGERPRINT_HITS] / sizeof(weir_hit),
        .raw_capacity = call->sizes[FINGERPRINT_RAW_HITS] / sizeof(weir_hit),
        .hit_count = call_buffer(call, FINGERPRINT_HIT_COUNT),
    };
    fingerprint->rabin.settings.whole_frame |= shape.are_plain;
}

size_t fingerprint_admit(struct fingerprint_call *fingerprint, weir_hit *hits, size_t count)
{
    const size_t kept = rabin_quota_apply(&fingerprint->quota, hits, count,
                                          fingerprint->rabin.settings.max_per_packet);
    const size_t fitting = MIN(kept, fingerprint->capacity - fingerprint->so_far.stored);
    fingerprint->so_far.found += kept;
    fingerprint->so_far.stored += fitting;
    return fitting;
}

static weir_status check_size(const char *what, uint64_t size, weir_error *error)
{
    if (size <= WEIR_MAX_FINGERPRINT_SIZE)
        return WEIR_OK;
    return weir_fail(error, WEIR_ERROR_ARGUMENT,
                     "%" PRIu64 " %s are over the limit of %zu in one task", size, what,
                     WEIR_MAX_FINGERPRINT_SIZE);
}

static weir_status check_ranges(const weir_fingerprint_options *options, weir_error *error)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < options->count; i++) {
        const uint64_t end = (uint64_t)options->offset[i] + options->length[i];
        if (end > options->size)
            return weir_fail(error, WEIR_ERROR_ARGUMENT,
                             "range %" PRIu32 " ends at %" PRIu64 ", past the data's %zu bytes", i,
                             end, options->size);
        if (options->link_type && options->length[i] > WEIR_MAX_RECORD)
            return weir_fail(error, WEIR_ERROR_ARGUMENT,
                             "packet %" PRIu32 " has %" PRIu32 " bytes, over the limit of 16 MiB",
                             i, options->length[i]);
        bytes += options->length[i];
    }
    return check_size("bytes of ranges", bytes, error);
}

static weir_status check_options(const weir_fingerprint_options *options, weir_error *error)
{
    if (options->hit_capacity > PTRDIFF_MAX / sizeof(weir_hit))
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "no array holds %zu hits",
                         options->hit_capacity);
    const bool is_bad =
        check_size("bytes of data", options->size, error) ||
        check_size("ranges", options->count, error) ||
        check_array("data", options->data, options->size, 1, error) ||
        check_array("offset", options->offset, options->count, sizeof(uint32_t), error) ||
        check_array("length", options->length, options->count, sizeof(uint32_t), error) ||
        check_array("hits", options->hits, options->hit_capacity, sizeof(uint64_t), error) ||
        check_array("hit_count", options->hit_count, 1, sizeof(uint64_t), error) ||
        check_ranges(options, error);
    return is_bad ? error->status : WEIR_OK;
}

/* With zeroed `parts` it only measures. */
static struct parts_shape cut_plain(const weir_fingerprint_options *options, uint32_t window,
                                    struct parts parts)
{
    struct parts_shape shape = {.are_plain = true};
    for (uint32_t range = 0; range < options->count; range++) {
        for (uint32_t at = 0; at + window <= options->length[range]; at += PART_WINDOWS) {
            const uint32_t length = MIN(options->length[range] - at, PART_WINDOWS + window - 1);
            if (parts.origin) {
                parts.offset[shape.count] = options->offset[range] + at;
                parts.length[shape.count] = length;
                parts.origin[shape.count] = (struct part_origin){range, at};
            }
            shape.count++;
            shape.bytes += length;
        }
    }
    return shape;
}

/* Likewise. */
static struct parts_shape list_parts(const weir_fingerprint_options *options, uint32_t window,
                                     struct parts parts)
{
    if (!options->link_type)
        return cut_plain(options, window, parts);
    struct parts_shape shape = {.count = options->count};
    for (uint32_t i = 0; i < options->count; i++) {
        if (parts.link_type) {
            parts.offset[i] = options->offset[i];
            parts.length[i] = options->length[i];
            parts.link_type[i] = options->link_type[i];
        }
        shape.bytes += options->length[i];
    }
    return shape;
}

/* The GPU scans once if the hits that it must see fit here. Under a limit it must see them all. */
static size_t raw_capacity(const weir_fingerprint_options *options, const struct rabin *rabin,
                           struct parts_shape shape)
{
    const size_t wanted = rabin->settings.max_per_packet ? shape.bytes / 64 : options->hit_capacity;
    return MAX(MIN(wanted, shape.bytes), RABIN_MIN_CAPACITY);
}

static weir_status submit(weir_tasks *tasks, const weir_fingerprint_options *options,
                          struct parts_shape shape, void *block, weir_task **handle,
                          weir_error *error)
{
    const weir_engine *engine = tasks_engine(tasks);
    const size_t raw_hits = raw_capacity(options, engine_rabin(engine), shape);
    const weir_argument arguments[FINGERPRINT_ARGUMENTS] = {
        [FINGERPRINT_SHAPE] = {WEIR_SCALAR, &shape, sizeof shape},
        [FINGERPRINT_PARTS] = {WEIR_IN, block, parts_size(shape)},
        [FINGERPRINT_DATA] = {WEIR_IN, options->data, options->size},
        [FINGERPRINT_HITS] = {WEIR_OUT, options->hits, options->hit_capacity * sizeof(weir_hit)},
        [FINGERPRINT_HIT_COUNT] = {WEIR_OUT, options->hit_count, sizeof(weir_hit_count)},
        [FINGERPRINT_PADDED] = {WEIR_SCRATCH, NULL, options->size + 2 * RABIN_PADDING},
        [FINGERPRINT_RAW_HITS] = {WEIR_SCRATCH, NULL, raw_hits * sizeof(weir_hit)},
        [FINGERPRINT_WORKSPACE] = {WEIR_SCRATCH, NULL,
                                   WITH_CUDA(cuda_fingerprint_workspace_size(shape), 0)},
    };
    const weir_task_options task = {
        .kernel = {"fingerprint", cpu_fingerprint_task, WITH_CUDA(cuda_fingerprint_task, NULL),
                   engine},
        .arguments = arguments,
        .argument_count = FINGERPRINT_ARGUMENTS,
        .priority = options->priority,
        .on_end = options->on_end,
        .context = options->context,
    };
    return tasks_submit_owning(tasks, &task, block, handle, error);
}

weir_status weir_tasks_fingerprint(weir_tasks *tasks, const weir_fingerprint_options *options,
                                   weir_task **handle, weir_error *error)
{
    if (handle)
        *handle = NULL;
    const uint32_t whole[] = {0, (uint32_t)options->size};
    weir_fingerprint_options ranged = *options;
    if (!options->offset && !options->length && !options->link_type && options->count == 0) {
        ranged.offset = &whole[0];
        ranged.length = &whole[1];
        ranged.count = 1;
    }
    if (check_options(&ranged, error))
        return error->status;

    const struct rabin *rabin = engine_rabin(tasks_engine(tasks));
    const struct parts_shape shape = list_parts(&ranged, rabin->settings.window, (struct parts){0});
    void *block = malloc(parts_size(shape));
    if (!block)
        return weir_fail_errno(error, "cannot list the ranges to fingerprint");
    const struct parts parts = parts_in(block, shape);
    *parts.tables = rabin->tables;
    list_parts(&ranged, rabin->settings.window, parts);
    return submit(tasks, &ranged, shape, block, handle, error);
}
