/* Packets held in memory, and a source that lends them to the pipeline as filled batches. */
#ifndef BENCH_WORKLOAD_H
#define BENCH_WORKLOAD_H

#include "bench/bench.h"
#include "io/columns.h"
#include "kernels/rabin/scan.h"
#include "pipeline/device/device.h"

enum {
    MAX_FRAME = 1514,
    SMALL_BATCH = 16384, /* packets */
    LARGE_BATCH = 262144,
    WORKLOAD_PACKETS = 8 * LARGE_BATCH, /* 1.6 GB, far past any cache */
};

struct workload {
    uint8_t *data;
    size_t size;
    struct columns columns;
    uint32_t count, end;
    uint64_t bytes, duplicates;
    struct rabin rabin;
    struct answer answer;
};

/* Random payloads of 32 to 1,460 bytes with no headers, fingerprinted whole. */
void workload_of_payloads(struct workload *workload);
/* The same in Ethernet, IPv4 and TCP frames, whose payloads the kernels have to find. */
void workload_of_frames(struct workload *workload);
/* Such frames at 25 Mpps, a tenth of them copies. It has no answer. */
void workload_with_copies(struct workload *workload);
void workload_free(struct workload *workload);

/* From the scalar kernel. */
struct answer workload_answer(const struct workload *workload, uint32_t max_per_packet);

struct block workload_block(const struct workload *workload, uint32_t first, uint32_t count);

struct workload_run {
    const struct workload *workload;
    struct device *device;
    uint32_t threads, batch_packets;
    uint32_t loops; /* odd, so that the XOR does not cancel */
    bool has_no_answer;
};

/* Takes a struct workload_run through the scheduler, checks the answer, and gives the seconds. */
double workload_run(void *context);

/* The same on an engine, in place of the run's device and threads. It checks nothing. */
void workload_run_on_engine(const struct workload_run *run, weir_engine *engine);

/* The median rate of such runs, in GB/s of the packets' bytes. */
double workload_rate(struct workload_run run, int runs);
/* The same for a CPU kernel, and for one that only reads the packets. */
double workload_variant_rate(const struct workload *workload, struct rabin_variant variant,
                             uint32_t threads, uint32_t loops, int runs);
double workload_reading_rate(const struct workload *workload, uint32_t threads, uint32_t loops,
                             int runs);

#endif
