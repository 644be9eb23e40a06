#include "bench/held_trace.h"

#include <string.h>
#include <sys/param.h>

#include "bench/workload.h"
#include "io/memory.h"

enum { IN_FLIGHT = 64 };

struct held_trace held_trace_create(size_t packets, size_t size)
{
    const struct held_trace trace = {
        .data = memory_map_huge(size),
        .size = size,
        .packets = (weir_packet *)memory_map_huge(packets * sizeof(weir_packet)),
    };
    if (!trace.data || !trace.packets)
        die("out of memory");
    return trace;
}

static weir_status hold_packets(void *context, const weir_results *results, const void *rendered,
                                size_t rendered_size, weir_error *error)
{
    (void)rendered, (void)rendered_size, (void)error;
    struct held_trace *trace = context;
    const weir_packets *batch = results->packets;
    for (uint32_t i = 0; results->part == 0 && i < batch->count; i++) {
        trace->packets[trace->count++] = (weir_packet){
            memcpy(trace->data + trace->used, batch->data + batch->offset[i], batch->length[i]),
            batch->time[i],
            batch->length[i],
            batch->wire_length[i],
            batch->link_type[i],
            batch->interface[i],
            batch->direction[i],
        };
        trace->used += batch->length[i];
    }
    return WEIR_OK;
}

weir_sink held_trace_sink(struct held_trace *trace)
{
    return (weir_sink){trace, .deliver = hold_packets};
}

void held_trace_free(struct held_trace *trace)
{
    memory_unmap(trace->data, trace->size);
    memory_unmap(trace->packets, trace->count * sizeof(weir_packet));
}

static size_t next_count(const struct held_trace *trace, size_t done, size_t most)
{
    return MIN(trace->count - done, most);
}

weir_dedup *new_dedup(void)
{
    weir_error error;
    weir_dedup *dedup;
    require_ok(weir_dedup_create(&dedup, &error), &error);
    return dedup;
}

void check_and_destroy_dedup(weir_dedup *dedup, const struct held_trace *trace)
{
    require_duplicates(weir_dedup_count(dedup, WEIR_DUPLICATES),
                       weir_dedup_count(dedup, WEIR_EVICTED), trace->duplicates);
    weir_dedup_destroy(dedup);
}

double run_bursts(void *context)
{
    const struct burst_run *run = context;
    const struct held_trace *trace = run->trace;
    weir_dedup *dedup = new_dedup();
    weir_error error;
    weir_verdict verdicts[BURST];
    const double start = seconds_now();
    for (size_t done = 0; done < trace->count; done += run->burst)
        require_ok(weir_dedup_burst(dedup, trace->packets + done,
                                    next_count(trace, done, run->burst), verdicts, &error),
                   &error);
    const double seconds = seconds_now() - start;
    check_and_destroy_dedup(dedup, trace);
    return seconds;
}

double run_queue(void *context)
{
    static weir_verdict verdicts[IN_FLIGHT][SMALL_BATCH];
    const struct queue_run *run = context;
    const struct held_trace *trace = run->trace;
    weir_dedup *dedup = new_dedup();
    weir_error error;
    weir_queue *queue;
    require_ok(weir_queue_open(&queue, run->engine, dedup, &error), &error);
    if (run->lends)
        require_ok(weir_queue_lend(queue, trace->data, trace->used, &error), &error);

    const double start = seconds_now();
    const size_t submissions = (trace->count + SMALL_BATCH - 1) / SMALL_BATCH;
    for (size_t i = 0; i < submissions + IN_FLIGHT; i++) {
        weir_verdict *filled;
        if (i >= IN_FLIGHT)
            require_ok(weir_queue_collect(queue, true, &filled, &error), &error);
        if (i < submissions)
            require_ok(weir_queue_submit(queue, trace->packets + i * SMALL_BATCH,
                                         next_count(trace, i * SMALL_BATCH, SMALL_BATCH),
                                         verdicts[i % IN_FLIGHT], &error),
                       &error);
    }
    const double seconds = seconds_now() - start;
    require_ok(weir_queue_close(queue, &error), &error);
    require_no_fault(run->engine);
    check_and_destroy_dedup(dedup, trace);
    return seconds;
}
