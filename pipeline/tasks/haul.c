#include "pipeline/tasks/haul.h"

#include <sys/param.h>

enum {
    MIN_TELLING_COPY = 256 << 10, /* a shorter one shows the link's latency, and not its rate */
    MIN_PIECE = 2 << 20,
    MAX_PIECE = 32 << 20,
};

struct haul {
    LIST_ENTRY(haul) link;
    const weir_task *task;
    struct gpu *gpu;
    enum copy_way way;
    size_t piece_size;
    struct transfer *next, *end; /* what no worker has taken */
    uint32_t haulers;
    bool has_failed;
};

static size_t bytes_in(struct transfers transfers, bool counts_pinned)
{
    size_t bytes = 0;
    for (size_t i = 0; i < transfers.count; i++)
        bytes += counts_pinned || !transfers.items[i].is_pinned ? transfers.items[i].size : 0;
    return bytes;
}

/* Gives the part of a step's time after the end of the one before it. Threads report in any order.
 */
static double own_time(struct gpu *gpu, enum gpu_unit unit, struct period period)
{
    uint64_t *ends = gpu->recent_ends[unit];
    uint64_t *oldest = ends;
    for (uint64_t *end = ends; end < ends + RECENT_ENDS; end++) {
        if (*end <= period.end)
            period.begin = MAX(period.begin, *end);
        if (*end < *oldest)
            oldest = end;
    }
    *oldest = period.end;
    gpu->latest_ends[unit] = MAX(gpu->latest_ends[unit], period.end);
    return (double)(period.end - period.begin);
}

static void learn_copy(struct costs *costs, struct gpu *gpu, const struct errand *errand,
                       enum copy_way way)
{
    const enum gpu_unit unit = unit_of(way);
    const size_t bytes = bytes_in(errand->copies[way], true);
    if (errand->periods[unit].end > 0) {
        const double time = own_time(gpu, unit, errand->periods[unit]);
        if (bytes >= MIN_TELLING_COPY)
            costs_learn_copy(costs, gpu->index, way, gpu->copiers[!way] > 0, (double)bytes, time);
    } else if (bytes > 0) {
        const bool fed_kernel = way == TO_DEVICE && errand->kernel;
        const uint64_t end = fed_kernel ? errand->periods[UNIT_KERNEL].begin : nanoseconds_now();
        gpu->latest_ends[unit] = MAX(gpu->latest_ends[unit], end);
    }
}

static void learn(struct sender sender, struct gpu *gpu, const struct errand *errand)
{
    struct costs *costs = &sender.tasks->costs;
    learn_copy(costs, gpu, errand, TO_DEVICE);
    learn_copy(costs, gpu, errand, TO_HOST);
    const struct period kernel = errand->periods[UNIT_KERNEL];
    if (kernel.end > 0)
        sender.tasks->ready.is_stale |= costs_learn_kernel(
            costs, &sender.task->signature, gpu->index, own_time(gpu, UNIT_KERNEL, kernel),
            (double)(kernel.end - kernel.begin));
}

static void count_copiers(struct gpu *gpu, const struct errand *errand, int change)
{
    for (enum copy_way way = TO_DEVICE; way <= TO_HOST; way++)
        if (bytes_in(errand->copies[way], true) >= MIN_TELLING_COPY)
            gpu->copiers[way] += change;
}

static weir_status run_unlocked(struct gpu *gpu, struct errand *errand, weir_error *error)
{
    const bool is_guest = errand->stream == gpu->team->size;
    if (is_guest)
        pthread_mutex_lock(&gpu->guest_stream);
    silence_error(error);
    track_begin(errand->track,
                (struct step){.kind = STEP_RUN, .name = errand->name, .item = errand->item});
    const weir_status status = gpu->runner->ops->run(gpu->runner, errand, error);
    track_end(errand->track);
    if (is_guest)
        pthread_mutex_unlock(&gpu->guest_stream);
    return kernel_outcome(status, error);
}

weir_status haul_run(struct sender sender, struct gpu *gpu, struct errand *errand,
                     weir_error *error)
{
    if (gpu_is_lost(gpu))
        return (*error = gpu->fault).status;
    const struct worker *worker = sender.worker;
    errand->stream = worker->team == gpu->team ? worker->stream : gpu->team->size;
    errand->track = worker->track;
    errand->name = kernel_name(&sender.task->kernel);
    errand->item = sender.task->number;

    count_copiers(gpu, errand, 1);
    tasks_unlock(sender.tasks);
    const weir_status status = run_unlocked(gpu, errand, error);
    tasks_lock(sender.tasks);
    count_copiers(gpu, errand, -1);
    if (status == WEIR_OK)
        learn(sender, gpu, errand);
    else if (errand->is_lost)
        scheduler_lose_team(&sender.tasks->scheduler, gpu->team, error);
    return status;
}

static bool copy(struct sender sender, struct gpu *gpu, enum copy_way way,
                 struct transfers transfers)
{
    struct errand errand = {0};
    weir_error error;
    errand.copies[way] = transfers;
    return haul_run(sender, gpu, &errand, &error) == WEIR_OK;
}

static void copy_piece(weir_tasks *tasks, struct worker *worker, struct haul *haul)
{
    struct transfer piece = *haul->next;
    if (!piece.is_pinned)
        piece.size = MIN(piece.size, haul->piece_size);
    haul->next->host += piece.size;
    haul->next->remote += piece.size;
    haul->next->size -= piece.size;
    if (haul->next->size == 0 && ++haul->next == haul->end)
        LIST_REMOVE(haul, link);

    haul->haulers++;
    if (!copy((struct sender){tasks, worker, haul->task}, haul->gpu, haul->way,
              (struct transfers){&piece, 1}))
        haul->has_failed = true;
    if (--haul->haulers == 0 && haul->next == haul->end)
        pthread_cond_broadcast(&tasks->has_moved);
}

bool haul_help(weir_tasks *tasks, struct worker *worker, struct gpu *gpu)
{
    if (LIST_EMPTY(&gpu->hauls))
        return false;
    copy_piece(tasks, worker, LIST_FIRST(&gpu->hauls));
    return true;
}

/* It is asked each time, since the program may pin or free a buffer between two tasks. */
bool haul_inspect(weir_tasks *tasks, const struct gpu *gpu, struct transfers transfers)
{
    if (transfers.count == 0)
        return false;
    struct device *device = gpu->team->gpu;
    tasks_unlock(tasks);
    for (struct transfer *item = transfers.items; item < transfers.items + transfers.count; item++)
        item->is_pinned = device_pinned_ends(device, item->host, item->size) == 2;
    tasks_lock(tasks);
    return bytes_in(transfers, false) >= 2 * MIN_PIECE;
}

bool haul(struct sender sender, struct gpu *gpu, enum copy_way way, struct transfers transfers)
{
    if (!haul_inspect(sender.tasks, gpu, transfers))
        return transfers.count == 0 || copy(sender, gpu, way, transfers);

    const size_t unpinned = bytes_in(transfers, false);
    struct haul haul = {
        .task = sender.task,
        .gpu = gpu,
        .way = way,
        .piece_size = MIN(MAX(arena_round(unpinned / gpu->team->size + 1), MIN_PIECE), MAX_PIECE),
        .next = transfers.items,
        .end = transfers.items + transfers.count,
    };
    LIST_INSERT_HEAD(&gpu->hauls, &haul, link);
    for (size_t given = haul.piece_size; given < unpinned && team_wake_one(gpu->team);)
        given += haul.piece_size;
    while (haul.next < haul.end)
        copy_piece(sender.tasks, sender.worker, &haul);
    while (haul.haulers > 0)
        tasks_await_move(sender.tasks);
    return !haul.has_failed;
}
