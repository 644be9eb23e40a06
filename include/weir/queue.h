/* Deduplicates the caller's packets on an engine's threads or GPU, while the caller goes on.
 * One thread may submit while another collects. */
#ifndef WEIR_QUEUE_H
#define WEIR_QUEUE_H

#include <weir/dedup.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct weir_queue weir_queue;

/* Starts weir_engine_dedup on a thread of its own. The engine and `dedup` are in use until the
 * queue is closed. */
weir_status weir_queue_open(weir_queue **queue, weir_engine *engine, weir_dedup *dedup,
                            weir_error *error);

/* Optional, once, before the first submission. Packets that lie in this memory are read in place,
 * and others are copied. For CUDA it is pinned until the queue is closed. */
weir_status weir_queue_lend(weir_queue *queue, void *memory, size_t size, weir_error *error);

/* Never waits. Both arrays, and the packets' bytes, are in use until collected. */
weir_status weir_queue_submit(weir_queue *queue, const weir_packet *packets, size_t count,
                              weir_verdict *verdicts, weir_error *error);

/* Sets `verdicts` to the array of the oldest submission, once that is filled. It sets NULL if
 * nothing is left to collect, or if the oldest is not ready and `wait` is false.
 * After the engine fails, this gives the submissions that were finished, and then the failure. */
weir_status weir_queue_collect(weir_queue *queue, bool wait, weir_verdict **verdicts,
                               weir_error *error);

/* Finishes what was submitted, and frees the queue whatever it returns. Accepts NULL. */
weir_status weir_queue_close(weir_queue *queue, weir_error *error);

#ifdef __cplusplus
}
#endif
#endif
