/* Opens, runs and closes a live source. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "io/live/live.h"
#include "io/memory.h"

enum {
    MIN_BUFFER = 1 << 20,
    MAX_BUFFER = 1 << 30,
    SHORT_FRAME = 64,
    MIN_BATCHES_IN_A_LANE = 8,
};

#define MAX_DELAY UINT64_C(10000000000)

weir_live_options weir_live_defaults(void)
{
    return (weir_live_options){
        .queues = 1, .max_delay = 1000000, .buffer_size = 32 << 20, .promiscuous = true};
}

void live_advance(struct live *live, enum live_state state)
{
    for (enum live_state seen = live->state;
         seen < state && !atomic_compare_exchange_weak(&live->state, &seen, state);)
        continue;
    eventfd_write(live->wake_descriptor, 1);
}

static void halt(struct live *live, enum live_state state)
{
    live_advance(live, state);
    for (; live->started_count > 0; live->started_count--)
        pthread_join(live->queues[live->started_count - 1].thread, NULL);
}

static void count_undelivered(struct live *live)
{
    for (const struct queue *queue = live->queues; queue < live->queues + live->queue_count;
         queue++)
        if (queue->runs_added > 0)
            live->counts[WEIR_BUFFER_DROPS] +=
                run_at(&queue->rings, queue->runs_added - 1)->entry_end - queue->entries_freed;
}

static void watch(weir_source *source, void (*notice)(void *context), void *context)
{
    struct live *live = (struct live *)source;
    const size_t most = live->queues->rings.size / MIN_BATCHES_IN_A_LANE;
    pthread_mutex_lock(&live->lock);
    live->notice = notice;
    live->notice_context = context;
    live->batch_weight = MIN(source->batch_size, most);
    pthread_mutex_unlock(&live->lock);
    if (notice)
        return;
    const bool is_at_limit = source->has_limit && source->packets_wanted == 0;
    halt(live, is_at_limit ? LIVE_HALTED : LIVE_ABANDONED);
    if (!is_at_limit)
        count_undelivered(live);
}

static bool has_block(weir_source *source, uint64_t sequence)
{
    return sequence < ((struct live *)source)->cuts_made;
}

static size_t no_buffer(size_t batch_size)
{
    (void)batch_size;
    return 0;
}

/* By the last cut every receiver has ended, so the failure no longer changes. */
static weir_status seal(weir_source *source, struct block *block, weir_error *error)
{
    struct live *live = (struct live *)source;
    live->cuts_sealed++;
    if (!block->is_last || live->failure.status == WEIR_OK)
        return WEIR_OK;
    *error = live->failure;
    return error->status;
}

static void stop(weir_source *source)
{
    live_advance((struct live *)source, LIVE_DRAINING);
}

static void close_live(weir_source *source)
{
    struct live *live = (struct live *)source;
    halt(live, LIVE_HALTED);
    for (size_t i = 0; i < source->live_input_count; i++) {
        live->inlets[i]->ops->close(live->inlets[i]);
        free((char *)live->inputs[i].name);
    }
    filter_destroy(live->filter);
    memory_unmap(source->memory, live->arena_size);
    close(live->wake_descriptor);
    free(live);
}

static const struct source_ops ops = {
    .buffer_size = no_buffer,
    .create_block = live_create_block,
    .destroy_block = live_destroy_block,
    .fill = live_fill,
    .seal = seal,
    .release = live_release,
    .stop = stop,
    .close = close_live,
    .has_block = has_block,
    .watch = watch,
};

static weir_status check(const char *const *names, size_t count, const weir_live_options *options,
                         weir_error *error)
{
    if (count == 0 || count > MAX_QUEUES || options->queues == 0 ||
        count * options->queues > MAX_QUEUES)
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "live inputs take from 1 to %d receive queues in all", MAX_QUEUES);
    if (options->buffer_size < MIN_BUFFER || options->buffer_size > MAX_BUFFER ||
        whole_pages(options->buffer_size) * count * options->queues > UINT32_MAX - 2 * PAGE)
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "a queue's buffer takes from 1 MiB to 1 GiB, and all of them under 4 GiB");
    if (options->max_delay > MAX_DELAY)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "a batch can be delayed by at most 10 s");
    for (size_t i = 0; i < count; i++)
        for (size_t before = 0; before < i; before++)
            if (strcmp(names[before], names[i]) == 0)
                return weir_fail(error, WEIR_ERROR_ARGUMENT, "the input %s is given twice",
                                 names[i]);
    return WEIR_OK;
}

/* The frames of all lanes come first, with a page of padding at each end, and then the rest. */
static weir_status make_lanes(struct live *live, uint32_t size, weir_error *error)
{
    uint32_t entries = 1;
    while (entries < size / SHORT_FRAME)
        entries *= 2;
    const size_t all_entries = (size_t)entries * live->queue_count;
    live->source.memory_size = PAGE + (size_t)size * live->queue_count + PAGE;
    live->arena_size = live->source.memory_size +
                       all_entries * (sizeof(struct lane_entry) + sizeof(struct lane_run));
    uint8_t *arena = live->source.memory = memory_map_huge(live->arena_size);
    if (!arena)
        return weir_fail_errno(error, "cannot allocate the receive buffers");
    /* Now, so that memory stays flat and no packet waits for a page. */
    madvise(arena, live->arena_size, MADV_POPULATE_WRITE);

    struct lane_run *runs = (struct lane_run *)(arena + live->source.memory_size);
    for (size_t i = 0; i < live->queue_count; i++)
        live->queues[i].rings = (struct lane){
            .bytes = arena + PAGE + i * size,
            .runs = runs + i * entries,
            .entries = (struct lane_entry *)(runs + all_entries) + i * entries,
            .size = size,
            .entry_mask = entries - 1,
        };
    return WEIR_OK;
}

static weir_status add_input(struct live *live, const char *name, const weir_live_options *options,
                             const struct driver *driver, weir_error *error)
{
    const size_t input = live->source.live_input_count;
    const char *device = name;
    if ((!driver && driver_for(&device, &driver, error)) ||
        driver->open_inlet(&live->inlets[input], device, options, error))
        return error->status;
    struct inlet *inlet = live->inlets[input];
    live->inputs[live->source.live_input_count++] =
        (struct live_input){strdup(name), inlet->link_type};
    if (!live->inputs[input].name)
        return weir_fail_errno(error, "cannot open %s", name);

    const struct filter_program *program = NULL;
    if (live->filter && filter_compile(live->filter, inlet->link_type, false, &program, error))
        return error->status;
    for (uint32_t i = 0; i < options->queues; i++) {
        struct queue *queue = &live->queues[input * options->queues + i];
        queue->live = live;
        queue->inlet = inlet;
        queue->filter = program;
        queue->input = (uint16_t)input;
        queue->index = i;
        queue->descriptor = inlet->ops->descriptor ? inlet->ops->descriptor(inlet, i) : -1;
        live->source.spinning_threads += queue->descriptor < 0;
    }
    return WEIR_OK;
}

static weir_status start(struct live *live, const char *const *names, size_t count,
                         const weir_live_options *options, const struct driver *driver,
                         weir_error *error)
{
    if (live->wake_descriptor < 0)
        return weir_fail_errno(error, "cannot open %s", names[0]);
    if ((options->filter && filter_create(&live->filter, options->filter, error)) ||
        make_lanes(live, (uint32_t)whole_pages(options->buffer_size), error))
        return error->status;
    for (size_t i = 0; i < count; i++)
        if (add_input(live, names[i], options, driver, error))
            return error->status;
    for (; live->started_count < live->queue_count; live->started_count++) {
        struct queue *queue = &live->queues[live->started_count];
        if ((errno = pthread_create(&queue->thread, NULL, receiver_run, queue)) != 0)
            return weir_fail_errno(error, "cannot start a thread");
    }
    return WEIR_OK;
}

weir_status live_open(weir_source **source, const char *const *names, size_t count,
                      const weir_live_options *options, const struct driver *driver,
                      weir_error *error)
{
    *source = NULL;
    if (check(names, count, options, error))
        return error->status;
    struct live *live = aligned_alloc(_Alignof(struct live), sizeof *live);
    if (!live)
        return weir_fail_errno(error, "cannot open %s", names[0]);
    *live = (struct live){
        .source = {.ops = &ops, .live_inputs = live->inputs, .inlets = live->inlets},
        .queue_count = (uint32_t)count * options->queues,
        .max_delay = options->max_delay,
        .wake_descriptor = eventfd(0, EFD_CLOEXEC),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    if (start(live, names, count, options, driver, error)) {
        close_live(&live->source);
        return error->status;
    }
    *source = &live->source;
    return WEIR_OK;
}

weir_status weir_source_open_live(weir_source **source, const char *const *names, size_t count,
                                  const weir_live_options *options, weir_error *error)
{
    return live_open(source, names, count, options, NULL, error);
}

uint64_t weir_source_count(const weir_source *source, weir_source_counter counter)
{
    if (source->ops != &ops || (size_t)counter > WEIR_PACKETS_CUT)
        return 0;
    return ((const struct live *)source)->counts[counter];
}
