/* Where each buffer's bytes are. A buffer is away only while a later writer of it is submitted, and
 * has copies only while a task names it. Calls that take a sender may release the lock. */
#ifndef PIPELINE_TASKS_RESIDENCE_H
#define PIPELINE_TASKS_RESIDENCE_H

#include "pipeline/tasks/haul.h"

/* A buffer's place on one GPU. */
struct copy {
    struct node node; /* among all copies, by the buffer's range */
    struct buffer *buffer;
    struct gpu *gpu;
    struct lot *lot;
    enum { COPY_EMPTY, COPY_FILLING, COPY_CURRENT } state;
    bool was_made_here;
    uint32_t holders;
    struct copy *next; /* of the buffer */
    TAILQ_ENTRY(copy) idle_link;
};

struct copy *residence_find(const struct buffer *buffer, const struct gpu *gpu);

/* The one of `gpus` on which most of the task's input was made, or NULL. */
const struct gpu *residence_of_inputs(const weir_task *task, uint32_t gpus);

/* Gives the buffer's copy, which may be new and empty, or NULL if the arena has no room for it. */
struct copy *residence_hold(struct buffer *buffer, struct gpu *gpu);
/* The last to let go of an empty copy drops it. */
void residence_let_go(struct copy *copy);

/* If the GPU that has it is lost, it is marked as damaged. */
void residence_bring_home(struct sender sender, struct buffer *buffer);

/* Drops the GPU's least recently used copy, or first brings it home. False if there is none. */
bool residence_evict(struct sender sender, struct gpu *gpu);

/* Before a task runs on `gpu`, or on the host: whatever it reads is then at home or on that GPU,
 * and no other copy remains of any byte that it writes. */
void residence_prepare(struct sender sender, const struct gpu *gpu);

/* As a task ends, however it went: brings home what it was the last to write, and drops the copies
 * of what it was the last to name, or failed to write. */
void residence_leave(struct sender sender);

/* Marks a buffer as damaged by a fault of the GPU. The message is "`what` `gpu` failed: ...". */
void residence_spoil(weir_tasks *tasks, const struct buffer *buffer, const char *what,
                     const struct gpu *gpu, const weir_error *fault);

#endif
