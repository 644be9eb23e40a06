#include "pipeline/tasks/visit.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/tasks/agenda.h"
#include "pipeline/tasks/outlook.h"
#include "pipeline/tasks/residence.h"
#include "pipeline/tasks/room.h"

enum { SHORT_KERNEL_NANOSECONDS = 1000000 };

/* Some of a task's uses, to be copied together. */
struct shipment {
    struct use *uses[WEIR_MAX_ARGUMENTS];
    struct transfer items[WEIR_MAX_ARGUMENTS];
    size_t count;
};

static void add(struct shipment *shipment, struct use *use)
{
    shipment->uses[shipment->count] = use;
    shipment->items[shipment->count++] =
        (struct transfer){use->host, use->copy->lot->memory, .size = use->size};
}

static struct transfers transfers_of(struct shipment *shipment)
{
    return (struct transfers){shipment->items, shipment->count};
}

/* With less in its outlook, the GPU may now want a task that it refused. */
static void end_steps(struct visit *visit, enum gpu_unit last)
{
    for (size_t unit = 0; unit <= last; unit++)
        visit->load[unit] = 0;
    visit->since = tasks_read_clock(visit->sender.tasks);
    agenda_rouse(visit->sender.tasks);
}

/* Claims the inputs that the GPU lacks. Gives whether other tasks may want any of them too. */
static bool claim_inputs(const struct visit *visit, struct shipment *inputs)
{
    bool is_shared = false;
    inputs->count = 0;
    FOR_EACH_USE (use, visit->task) {
        if (use->reads && use->copy->state == COPY_EMPTY) {
            use->copy->state = COPY_FILLING;
            is_shared |= !use->writes && use->buffer->namers > 1;
            add(inputs, use);
        }
    }
    return is_shared;
}

static void settle_inputs(const struct visit *visit, struct shipment *inputs)
{
    for (size_t i = 0; i < inputs->count; i++) {
        struct copy *copy = inputs->uses[i]->copy;
        copy->state = gpu_is_lost(visit->gpu) ? COPY_EMPTY : COPY_CURRENT;
        if (copy->holders > 1)
            pthread_cond_broadcast(&visit->sender.tasks->has_moved);
    }
    inputs->count = 0;
}

/* For uploads that earlier visits claimed, and for an eviction that must not meet the kernel. */
static void await_others(const struct visit *visit, const struct shipment *inputs)
{
    size_t claimed = 0;
    FOR_EACH_USE (use, visit->task) {
        const bool is_ours = claimed < inputs->count && inputs->uses[claimed] == use;
        claimed += is_ours;
        while ((!is_ours && use->copy->state == COPY_FILLING) ||
               (use->writes && use->buffer->is_coming_home))
            tasks_await_move(visit->sender.tasks);
    }
}

/* The results that no later task would overwrite: those that were also inputs, or the rest. */
static void list_results(const weir_task *task, bool were_inputs, struct shipment *results)
{
    results->count = 0;
    FOR_EACH_USE (use, task)
        if (use_writes_last(use) && use->reads == were_inputs)
            add(results, use);
}

static void bind(const struct visit *visit)
{
    uint8_t *remote[WEIR_MAX_ARGUMENTS];
    FOR_EACH_USE (use, visit->task)
        remote[use - visit->task->uses] = use->copy->lot->memory;
    task_bind(visit->task, remote, visit->scratch ? visit->scratch->memory : NULL);
}

/* A download that is queued behind its kernel holds up all those after it. */
static bool is_known_to_be_short(const struct visit *visit)
{
    const struct estimate kernel =
        costs_of_kernel(&visit->sender.tasks->costs, &visit->task->signature, visit->gpu->index);
    return kernel.likeness == SAME_CALL && kernel.time < SHORT_KERNEL_NANOSECONDS;
}

/* Runs the kernel and downloads the outputs. A thread takes long to wake, so the copies go in the
 * kernel's own errand unless others wait for them or should help with them. */
static weir_status compute(struct visit *visit, struct shipment *outputs, weir_error *error)
{
    weir_tasks *tasks = visit->sender.tasks;
    struct shipment inputs;
    if (claim_inputs(visit, &inputs) || haul_inspect(tasks, visit->gpu, transfers_of(&inputs))) {
        haul(visit->sender, visit->gpu, TO_DEVICE, transfers_of(&inputs));
        settle_inputs(visit, &inputs);
        end_steps(visit, UNIT_UPLOAD);
    }
    await_others(visit, &inputs);
    list_results(visit->task, false, outputs);
    const bool are_outputs_apart =
        !is_known_to_be_short(visit) || haul_inspect(tasks, visit->gpu, transfers_of(outputs));

    struct errand errand = {.kernel = &visit->task->kernel, .call = &visit->task->call};
    errand.copies[TO_DEVICE] = transfers_of(&inputs);
    if (!are_outputs_apart)
        errand.copies[TO_HOST] = transfers_of(outputs);
    bind(visit);
    const weir_status status = haul_run(visit->sender, visit->gpu, &errand, error);
    settle_inputs(visit, &inputs);
    if (status != WEIR_OK || !are_outputs_apart)
        return status;
    end_steps(visit, UNIT_KERNEL);
    list_results(visit->task, false, outputs);
    haul(visit->sender, visit->gpu, TO_HOST, transfers_of(outputs));
    return WEIR_OK;
}

/* This comes last, and apart, since from its start the task cannot be redone. */
static bool overwrite_inputs(struct visit *visit, struct shipment *results)
{
    list_results(visit->task, true, results);
    if (results->count == 0)
        return true;
    end_steps(visit, UNIT_KERNEL);
    if (haul(visit->sender, visit->gpu, TO_HOST, transfers_of(results)))
        return true;
    for (size_t i = 0; i < results->count; i++)
        residence_spoil(visit->sender.tasks, results->uses[i]->buffer,
                        "an in-out buffer was partly overwritten when", visit->gpu,
                        &visit->gpu->fault);
    return false;
}

static void keep_results(const struct visit *visit)
{
    FOR_EACH_USE (use, visit->task) {
        if (use->writes) {
            use->copy->state = COPY_CURRENT;
            use->copy->was_made_here = use->buffer->is_away = true;
        }
    }
}

static void note_at_home(const struct shipment *results)
{
    for (size_t i = 0; i < results->count; i++)
        results->uses[i]->buffer->is_away = false;
}

/* A kernel that failed may have written some of its buffers. Where the host has the bytes from
 * before, they stand. */
static void discard_results(const struct visit *visit, const weir_error *fault)
{
    const char *what =
        gpu_is_lost(visit->gpu)
            ? "the only copy of a buffer was lost when"
            : "the only copy of an in-out buffer may have changed when its kernel on";
    FOR_EACH_USE (use, visit->task) {
        if (use->writes && !use->buffer->is_away)
            use->copy->state = COPY_EMPTY;
        else if (use->writes && use->reads && fault->status == WEIR_ERROR_DEVICE)
            residence_spoil(visit->sender.tasks, use->buffer, what, visit->gpu, fault);
    }
}

static weir_status take_steps(struct visit *visit, weir_error *error)
{
    struct shipment outputs;
    struct shipment in_outs;
    weir_status status = compute(visit, &outputs, error);
    if (status == WEIR_OK && !gpu_is_lost(visit->gpu) && overwrite_inputs(visit, &in_outs)) {
        keep_results(visit);
        note_at_home(&outputs);
        note_at_home(&in_outs);
        return WEIR_OK;
    }
    if (gpu_is_lost(visit->gpu))
        status = (*error = visit->gpu->fault).status;
    discard_results(visit, error);
    return status;
}

static weir_status travel(struct visit *visit, weir_error *error)
{
    residence_prepare(visit->sender, visit->gpu);
    if (task_is_doomed(visit->task, &visit->sender.tasks->damage))
        return WEIR_OK;
    if (room_take(visit, error))
        return error->status;
    const weir_status status = take_steps(visit, error);
    room_give_back(visit);
    return status;
}

bool visit_gpu(weir_tasks *tasks, struct worker *worker, struct gpu *gpu, weir_task *task)
{
    struct visit visit = {
        .sender = {tasks, worker, task}, .task = task, .gpu = gpu, .since = tasks->now};
    weir_error fault;
    outlook_load(tasks, task, gpu, visit.load);
    TAILQ_INSERT_TAIL(&gpu->visits, &visit, link);
    gpu->visit_count++;
    agenda_rouse(tasks);
    const weir_status status = travel(&visit, &fault);
    TAILQ_REMOVE(&gpu->visits, &visit, link);
    gpu->visit_count--;
    if (status == WEIR_OK)
        return true;
    if (status != WEIR_ERROR_DEVICE && !gpu_is_lost(gpu)) {
        task_fail(task, &tasks->damage, &fault);
        return true;
    }
    task->barred_gpus |= 1U << gpu->index;
    free(task->setback);
    task->setback = strdup(fault.message);
    return false;
}
