/* The pipeline. An engine is created, configured, activated, run and destroyed. */
#ifndef WEIR_ENGINE_H
#define WEIR_ENGINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <weir/error.h>
#include <weir/sink.h>
#include <weir/source.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct weir_engine weir_engine;

typedef enum weir_backend {
    WEIR_BACKEND_AUTO, /* starts on the CPU, and brings in a GPU when that will pay */
    WEIR_BACKEND_CPU,
    WEIR_BACKEND_CUDA,
    WEIR_BACKEND_HYBRID, /* the CPU's threads and the GPUs take work from one queue */
} weir_backend;
typedef enum weir_isa { WEIR_ISA_AUTO, WEIR_ISA_SCALAR, WEIR_ISA_AVX2, WEIR_ISA_AVX512 } weir_isa;
typedef enum weir_scope { WEIR_SCOPE_PAYLOAD, WEIR_SCOPE_FRAME } weir_scope;

typedef enum weir_setting {
    /* These change speed and memory, never results. 0, their default, lets the engine choose. */
    WEIR_BACKEND,    /* a weir_backend */
    WEIR_ISA,        /* a weir_isa, for the CPU back end */
    WEIR_THREADS,    /* up to 1,024 */
    WEIR_STREAMS,    /* for each GPU, up to 64 */
    WEIR_BATCH_SIZE, /* 64 bytes to 1 GiB */

    WEIR_RABIN_WINDOW,   /* 16 to 64 bytes; 32 */
    WEIR_SELECT_BITS,    /* 0 to 32; 8 */
    WEIR_POLYNOMIAL,     /* irreducible, of degree 32 to 63; 0xbfe6b8a5bf378d83 */
    WEIR_MAX_PER_PACKET, /* 0, the default, is no limit */
    WEIR_SCOPE,          /* a weir_scope; the payload */
} weir_setting;

/* Counters cover the latest run's batches that have been delivered. */
typedef enum weir_counter {
    WEIR_PACKETS_IN,       /* read, whether or not they passed the filter */
    WEIR_BYTES_IN,         /* captured bytes of those packets */
    WEIR_PACKETS_FILTERED, /* rejected by the filter */
    WEIR_INPUT_BYTES,      /* of the capture with its record headers, after decompression */
    WEIR_PAYLOAD_BYTES,    /* in scope, so searched for windows */
    WEIR_FINGERPRINTS,
    WEIR_FINGERPRINTS_XOR,
    WEIR_STARTUP_NANOSECONDS, /* starting the device, and allocating and pinning the pool */
    WEIR_RUN_NANOSECONDS,     /* from the first read to the last delivery; set as the run ends */

    /* Of encoding and decoding. */
    WEIR_MATCHES,
    WEIR_REDUNDANT_BYTES, /* that the matches cover */
    WEIR_OUTPUT_BYTES,

    WEIR_PACKETS_DROPPED, /* by the stages of a chain, duplicates included */
} weir_counter;

weir_status weir_engine_create(weir_engine **engine, weir_error *error);

/* Before activation. A value out of range gives WEIR_ERROR_ARGUMENT, and a message that says what
 * is allowed without naming the setting. */
weir_status weir_engine_set(weir_engine *engine, weir_setting setting, uint64_t value,
                            weir_error *error);

enum { WEIR_MAX_GPUS = 16 };

/* Before activation: the GPUs to use, as CUDA numbers them. One that is named twice is opened
 * twice. A count of 0 means all, but for those that other processes are using, if any is free.
 * Without this call the hybrid back end uses all, and the others one. */
weir_status weir_engine_set_gpus(weir_engine *engine, const uint32_t *numbers, size_t count,
                                 weir_error *error);

/* Starts the devices. Call it to learn of a missing GPU early; otherwise the first run does. */
weir_status weir_engine_activate(weir_engine *engine, weir_error *error);

/* A setting's value. Once active, the engine's own choice stands in place of each 0. Its choice
 * of back end, threads and batch size is that of the latest run. */
uint64_t weir_engine_get(const weir_engine *engine, weir_setting setting);

/* Fingerprints every packet of `source`, with the caller as one of the threads. With a NULL sink it
 * only counts. An engine can run many sources, one at a time. */
weir_status weir_engine_run(weir_engine *engine, weir_source *source, const weir_sink *sink,
                            weir_error *error);

/* Only reads: the sink gets the packets with no hits, and every verdict is WEIR_KIND_UNIQUE. */
weir_status weir_engine_forward(weir_engine *engine, weir_source *source, const weir_sink *sink,
                                weir_error *error);

/* The nanoseconds within which that share of the run's packets, 0 to 1, went from arrival to the
 * end of delivery. It errs upwards, by at most 7%. A file's packets arrive when their read begins.
 */
uint64_t weir_engine_latency(const weir_engine *engine, double share);

/* Any thread may call this, and weir_engine_latency, during a run. */
uint64_t weir_engine_counter(const weir_engine *engine, weir_counter counter);

/* What a device did in the latest run, or since tasks were opened. */
typedef struct weir_device_use {
    const char *name;  /* "cpu", "cuda 0" and so on */
    uint64_t taken;    /* batches or tasks */
    uint64_t redone;   /* those that failed here, and were given to another device */
    const char *fault; /* why it was given up, or NULL; valid until the next run */
} weir_device_use;

/* Device 0 is the CPU, then come the GPUs that are open, and those that could not be. False past
 * the last. From any thread. */
bool weir_engine_device_use(const weir_engine *engine, size_t index, weir_device_use *use);

/* Accepts NULL. */
void weir_engine_destroy(weir_engine *engine);

typedef struct weir_device_info {
    const char *name; /* "cpu scalar", "cpu avx2", "cpu avx512", "cuda 0", or "cuda" if none */
    bool usable;
    const char *detail; /* what it is, or why it cannot be used */
} weir_device_info;

typedef void weir_device_visitor(void *context, const weir_device_info *device);

/* Calls `visit` for each instruction set and each GPU. */
void weir_list_devices(weir_device_visitor *visit, void *context);

#ifdef __cplusplus
}
#endif
#endif
