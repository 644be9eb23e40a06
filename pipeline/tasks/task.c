#include "pipeline/tasks/task.h"

#include <inttypes.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/tasks/arena.h"

/* No address space is larger, and sums of such sizes cannot overflow. */
#define MAX_SIZE (UINT64_C(1) << 56)

struct binding {
    void *pointer; /* what the kernel gets for a buffer */
    size_t place;  /* the index of its use, or its offset in the scratch */
};

static bool is_buffer(const weir_argument *argument)
{
    return argument->access != WEIR_SCALAR && argument->access != WEIR_SCRATCH &&
           argument->size > 0;
}

/* On a GPU each would have a copy of its own, so the result would depend on the device. */
static bool clash(const weir_argument *a, const weir_argument *b)
{
    const uintptr_t begin_a = (uintptr_t)a->memory;
    const uintptr_t begin_b = (uintptr_t)b->memory;
    return is_buffer(a) && is_buffer(b) && (a->access != WEIR_IN || b->access != WEIR_IN) &&
           begin_a < begin_b + b->size && begin_b < begin_a + a->size &&
           (begin_a != begin_b || a->size != b->size);
}

static weir_status check_argument(const weir_argument *arguments, size_t i, weir_error *error)
{
    const weir_argument *argument = &arguments[i];
    if ((unsigned)argument->access > WEIR_SCRATCH)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "argument %zu has an unknown access", i);
    if (argument->size > MAX_SIZE)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "argument %zu cannot have %zu bytes", i,
                         argument->size);
    if (argument->access == WEIR_SCALAR && argument->size == 0)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "argument %zu is a scalar of no size", i);
    if (argument->access != WEIR_SCRATCH && argument->size > 0 && !argument->memory)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "argument %zu has a size but no memory", i);
    for (size_t j = 0; j < i; j++)
        if (clash(&arguments[j], argument))
            return weir_fail(error, WEIR_ERROR_ARGUMENT,
                             "arguments %zu and %zu overlap in part, and one is written; pass one "
                             "buffer that covers both",
                             j, i);
    return WEIR_OK;
}

static weir_status check(const weir_task_options *options, weir_error *error)
{
    if (!options->kernel.cpu && !options->kernel.cuda)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "a kernel needs a cpu or a cuda function");
    if (options->argument_count > WEIR_MAX_ARGUMENTS)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "it has %zu arguments, and the most is %d",
                         options->argument_count, WEIR_MAX_ARGUMENTS);
    if (options->argument_count > 0 && !options->arguments)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "it has a count of arguments, but no array");
    for (size_t i = 0; i < options->argument_count; i++)
        if (check_argument(options->arguments, i, error))
            return error->status;
    return WEIR_OK;
}

static size_t padded(size_t size)
{
    return (size + alignof(max_align_t) - 1) / alignof(max_align_t) * alignof(max_align_t);
}

static void *carve(uint8_t **rest, size_t size)
{
    void *part = *rest;
    *rest += padded(size);
    return part;
}

/* A task is one allocation, with its arrays and scalars at the end. */
static size_t footprint(const weir_task_options *options)
{
    const size_t count = options->argument_count;
    size_t size = padded(sizeof(weir_task)) + padded(count * sizeof(struct use)) +
                  padded(count * sizeof(struct binding)) + padded(count * sizeof(void *)) +
                  padded(count * sizeof(size_t)) + padded(count * sizeof(weir_access));
    for (size_t i = 0; i < count; i++)
        if (options->arguments[i].access == WEIR_SCALAR)
            size += padded(options->arguments[i].size);
    return size;
}

static size_t add_use(weir_task *task, const weir_argument *argument)
{
    struct use *use = task->uses;
    while (use < task->uses + task->use_count &&
           (use->host != argument->memory || use->size != argument->size))
        use++;
    if (use == task->uses + task->use_count) {
        *use = (struct use){(uint8_t *)argument->memory, argument->size, .task = task};
        task->use_count++;
    }
    use->reads |= argument->access != WEIR_OUT;
    use->writes |= argument->access != WEIR_IN;
    return (size_t)(use - task->uses);
}

static void copy_arguments(weir_task *task, const weir_argument *arguments, size_t count)
{
    uint8_t *rest = (uint8_t *)task + padded(sizeof *task);
    task->uses = carve(&rest, count * sizeof(struct use));
    task->bindings = carve(&rest, count * sizeof(struct binding));
    void **pointers = task->call.arguments = carve(&rest, count * sizeof(void *));
    size_t *sizes = carve(&rest, count * sizeof(size_t));
    weir_access *accesses = carve(&rest, count * sizeof(weir_access));
    task->call.sizes = sizes;
    task->call.accesses = accesses;

    for (size_t i = 0; i < count; i++) {
        sizes[i] = arguments[i].size;
        accesses[i] = arguments[i].access;
        task->bindings[i] = (struct binding){0};
        pointers[i] = &task->bindings[i].pointer;
        if (accesses[i] == WEIR_SCALAR) {
            pointers[i] = memcpy(carve(&rest, sizes[i]), arguments[i].memory, sizes[i]);
        } else if (accesses[i] == WEIR_SCRATCH) {
            task->bindings[i].place = task->scratch_size;
            task->scratch_size += arena_round(sizes[i]);
        } else if (sizes[i] > 0) {
            task->bindings[i].place = add_use(task, &arguments[i]);
        }
    }
}

weir_task *task_create(const weir_task_options *options, struct stock *stock, weir_error *error)
{
    if (check(options, error))
        return NULL;
    const size_t size = footprint(options);
    weir_task *spare = stock ? stock_take(stock, size) : NULL;
    weir_task *task = spare ? spare : malloc(size);
    if (!task) {
        weir_fail_errno(error, "there is no room for it");
        return NULL;
    }
    *task = (weir_task){
        .kernel = options->kernel,
        .call = {options->kernel.context, options->launch,
                 .argument_count = options->argument_count},
        .on_end = options->on_end,
        .context = options->context,
        .priority = options->priority,
        .signature = signature_of(options),
        .references = 1,
        .stock_size = spare ? (uint32_t)size : 0,
    };
    copy_arguments(task, options->arguments, options->argument_count);
    return task;
}

void task_bind(weir_task *task, uint8_t *const *remote, uint8_t *scratch)
{
    for (size_t i = 0; i < task->call.argument_count; i++) {
        struct binding *binding = &task->bindings[i];
        if (task->call.accesses[i] == WEIR_SCALAR || task->call.sizes[i] == 0)
            continue;
        if (task->call.accesses[i] == WEIR_SCRATCH)
            binding->pointer = scratch + binding->place;
        else
            binding->pointer = remote ? remote[binding->place] : task->uses[binding->place].host;
    }
}

const char *kernel_name(const weir_kernel *kernel)
{
    return kernel->name ? kernel->name : "unnamed";
}

weir_status kernel_outcome(weir_status status, weir_error *error)
{
    if (has_failed_silently(status, error))
        weir_fail(error, status, "its kernel gave no reason");
    return status;
}

void task_fail(weir_task *task, struct damage *damage, const weir_error *fault)
{
    task->failure = failure_create(damage, fault->status, "task %" PRIu64 " (%s) failed: %s",
                                   task->number, kernel_name(&task->kernel), fault->message);
}

bool task_is_doomed(weir_task *task, struct damage *damage)
{
    if (task->failure)
        return true;
    struct failure *cause = damage_find_total(damage);
    FOR_EACH_USE (use, task)
        if (!cause && use->reads && use->host != task->owned)
            cause = damage_find(damage, use->host, use->size, use->since);
    if (cause)
        task->failure = failure_derive(damage, cause);
    return cause;
}

weir_status task_explain(const weir_task *task, weir_error *error)
{
    const struct failure *root = task->failure->root;
    if (root == task->failure)
        return weir_fail(error, root->status, "%s", root->message);
    return weir_fail(error, root->status, "task %" PRIu64 " lacks an input, because %s",
                     task->number, root->message);
}

static void release_failures(const weir_task *task)
{
    free(task->setback);
    failure_release(task->failure);
}

void task_discard(weir_task *task, struct stock *stock)
{
    if (task->stock_size == 0) {
        weir_task_release(task);
        return;
    }
    release_failures(task);
    stock_give(stock, task, task->stock_size);
}

void weir_task_release(weir_task *task)
{
    if (!task || --task->references > 0)
        return;
    release_failures(task);
    free(task);
}
