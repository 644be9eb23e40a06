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
    uint64_t failing_packet; /* its batch fails; 0 for none */
    bool fails_to_pin;

    atomic_uint running, most_running;
    atomic_bool
        was_misused; /* a stream ran two batches at once, or results went to unpinned memory */
    const uint8_t *pinned;
    size_t pinned_size;
    struct fake_stream {
        atomic_bool is_busy;
        uint64_t batches, seed;
        uint32_t packet, hit;
    } streams[FAKE_MAX_STREAMS];
};

void fake_device_init(struct fake_device *fake, uint32_t streams, bool runs_in_place);

#endif
