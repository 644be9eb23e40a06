/* A device that is slow at random, so that batches end out of order, and that fails on request.
 * A packet's hits are numbered from 0, and there are as many as its length modulo FAKE_HIT_MODULUS.
 */
#ifndef TESTS_SUPPORT_FAKE_DEVICE_H
#define TESTS_SUPPORT_FAKE_DEVICE_H

#include <stdatomic.h>

#include "pipeline/device/device.h"

enum { FAKE_HIT_MODULUS = 5, FAKE_MAX_STREAMS = 16 };

struct fake_device {
    struct device device;
    uint32_t hits_in_a_part;
    uint32_t delay;          /* more microseconds for each step */
    uint64_t failing_packet; /* its batch fails; 0 for none */
    uint64_t failing_step;   /* this one fails, and all after it; 0 for none */
    bool fails_to_pin;
    uintptr_t pinned_below; /* by the program */

    atomic_uint running, most_running;
    _Atomic uint64_t steps, uploads;
    /* A stream ran two batches at once, or was taken to hold a batch that it did not. */
    atomic_bool was_misused;
    int pinned; /* ranges */
    struct fake_stream {
        atomic_bool is_busy;
        uint64_t batches;
        uint64_t held; /* one more than the sequence of the batch that it has */
        struct fake_shelf {
            void *host, *remote;
            size_t size;
        } shelves[SHELVES];
    } streams[FAKE_MAX_STREAMS];
};

/* With no streams it is a CPU. Its `close` frees the shelves. */
void fake_device_init(struct fake_device *fake, uint32_t streams);

#endif
