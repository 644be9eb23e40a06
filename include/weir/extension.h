/* Your own stages and sources. Your own sink is a weir_sink. docs/extending.md is the guide. */
#ifndef WEIR_EXTENSION_H
#define WEIR_EXTENSION_H

#include <weir/dedup.h>
#include <weir/engine.h>
#include <weir/packets.h>
#include <weir/sink.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { WEIR_MAX_STAGES = 16, WEIR_MAX_SHARDS = 32, WEIR_MAX_RESULT_SIZE = 4096 };

/* Consecutive packets on their way through a chain. */
typedef struct weir_batch weir_batch;

typedef struct weir_stage_plan {
    uint32_t threads;
    uint32_t batch_count; /* no more are ever in flight */
    size_t batch_size;
    uint32_t shards; /* for `start` to change, if it has `settle`: 1 at first, and 0 for none */
} weir_stage_plan;

/* A failure ends the run, but see `cuda`. */
typedef weir_status weir_step(void *context, weir_batch *batch, weir_error *error);

/* A batch takes the steps from `admit` to `commit` in turn, unless it is empty. A stage needs a
 * name and `cpu` or `cuda`, and the rest is optional. */
typedef struct weir_stage {
    const char *name;
    void *context;
    size_t result_size; /* for each packet */

    /* On many threads at once, in any order. They must give the same results, and change nothing
     * but the batch. */
    weir_step *cpu;
    /* Queues work on the view's stream, and need not wait for it. If that work fails, or this gives
     * WEIR_ERROR_DEVICE, the GPU is given up and the step is taken again elsewhere. */
    weir_step *cuda;

    /* Once in a run, before the first batch. */
    weir_status (*start)(void *context, weir_stage_plan *plan, weir_error *error);
    /* In input order, before any stage has run on the batch. */
    weir_step *admit;
    /* For state: in input order for each shard, but in parallel with the other shards. */
    weir_status (*settle)(void *context, weir_batch *batch, uint32_t shard, weir_error *error);
    /* In parallel, once every shard has settled this batch and all before it. */
    weir_step *finish;
    /* In input order, once the sink has had the batch. */
    weir_step *commit;
    /* Once in a run, unless `start` failed. */
    void (*stop)(void *context);
} weir_stage;

/* What a stage sees. In `cuda` the pointers are to GPU memory, and a kernel can take it by value.
 * They are valid until the step, and the work that it queued, has ended. */
typedef struct weir_view {
    weir_packets packets; /* `keep` is 0 where the filter or a stage has dropped the packet */
    uint8_t *keep;        /* the same array: store 0 to drop. NULL in `admit` and `commit` */
    void *results;        /* `result_size` bytes for each packet, zero at first. NULL in `admit` */
    struct CUstream_st *stream; /* in `cuda`, a cudaStream_t of the thread's current GPU */
} weir_view;

weir_status weir_batch_view(weir_batch *batch, weir_view *view, weir_error *error);

/* Offsets in a frame. */
typedef struct weir_span {
    uint32_t begin, end;
} weir_span;

/* Each packet's payload, as fingerprints define it. For `cpu`, `cuda`, `finish` and `commit`. */
weir_status weir_batch_payloads(weir_batch *batch, const weir_span **payloads, weir_error *error);

/* What an earlier stage attached, by its place in the chain. Not for `admit`. */
weir_status weir_batch_attachment(weir_batch *batch, size_t stage, weir_attachment *attachment,
                                  weir_error *error);

/* Attaches a weir_hit for each selected window, under the engine's settings. Once in a chain. */
weir_stage weir_fingerprint_stage(void);
/* In its place: sets the same counters, but attaches no hits. Runs of zeros then cost nothing. */
weir_stage weir_fingerprint_count_stage(void);

/* Attaches a weir_verdict for each packet, and drops the duplicates. `dedup` starts afresh in each
 * run. Once in a chain. */
weir_stage weir_dedup_stage(weir_dedup *dedup);

/* As weir_engine_run, through each of the stages in turn. A batch is uploaded once. The sink gets
 * every packet, with `keep` as the stages left it, and with hits, verdicts and attachments. It also
 * gets batches with no packets. Without deduplication every verdict is WEIR_KIND_UNIQUE. */
weir_status weir_engine_run_chain(weir_engine *engine, const weir_stage *stages, size_t count,
                                  weir_source *source, const weir_sink *sink, weir_error *error);

/* Your own source. Start from {0}. */
typedef struct weir_feed {
    void *context;
    /* Stores up to `room` packets, those that follow the first `first`, and sets `count`. A count
     * of 0 ends the input. A failure ends the run, after the `count` packets. Their bytes must last
     * until the next call, or with `packets` until this thread's next. */
    weir_status (*read)(void *context, uint64_t first, weir_packet *packets, size_t room,
                        size_t *count, weir_error *error);
    /* For a `read` that may wait, whose packets then never wait for a batch to fill. Called from
     * any thread, perhaps more than once: from then on `read` must return at once. It must not
     * wait itself. Such a feed is a live input, which the auto back end keeps on the CPU. */
    void (*interrupt)(void *context);
    const char *filter; /* as for a file, or NULL */

    /* If you state how many packets there are, and about how many bytes they hold, `read` is called
     * on many threads at once, in any order, and a count of 0 before the last packet is an error.
     * Otherwise it is called in order, one call at a time. */
    uint64_t packets, bytes;

    /* Optional. Packets in this memory must last until the sink has had a later one, or the run
     * ends. Those that lie close together are read in place, and other packets are copied. For CUDA
     * a run pins it, unless it is pinned. */
    void *memory;
    size_t memory_size;
} weir_feed;

weir_status weir_source_open_feed(weir_source **source, const weir_feed *feed, weir_error *error);

#ifdef __cplusplus
}
#endif
#endif
