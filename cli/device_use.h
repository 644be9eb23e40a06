/* What each device did in a run, and which failed. */
#ifndef CLI_DEVICE_USE_H
#define CLI_DEVICE_USE_H

#include <jansson.h>

#include <weir/engine.h>

struct device_use {
    char name[48]; /* unlike any other's: a GPU that is opened again is "cuda 0 #2" */
    uint64_t taken, redone;
    const char *fault; /* or NULL */
};

/* The CPU is first, and a device keeps its place. */
struct device_uses {
    struct device_use each[1 + WEIR_MAX_GPUS];
    size_t count;
};

/* Any thread may call this during the run. */
struct device_uses device_uses_of(const weir_engine *engine);

/* A line of the summary, if several devices shared the work. */
void print_device_shares(const weir_engine *engine);
/* A line for each device that was given up. Not even -q hides it. */
void print_faults(const weir_engine *engine);
void report_devices(const weir_engine *engine, json_t *report);

#endif
