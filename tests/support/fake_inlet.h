/* A driver whose queues give scripted frames. An input's name is its index in `fake_inlets`.
 * A frame's length and bytes follow from its queue and its number there. */
#ifndef TESTS_SUPPORT_FAKE_INLET_H
#define TESTS_SUPPORT_FAKE_INLET_H

#include <stdatomic.h>

#include "io/live/driver.h"

enum { FAKE_INLETS = 3, FAKE_QUEUES = 4, FAKE_MIN_FRAME = 24 };

struct fake_queue {
    uint32_t id;
    _Atomic uint32_t offered; /* frames that have come so far */
    _Atomic uint32_t taken;
    _Atomic uint64_t drops, calls;
    int64_t first_time, step; /* frames have times in threes */
    uint64_t seed;
    bool is_shut;
    int descriptor;
};

struct fake_inlet {
    struct inlet inlet;
    bool sleeps;         /* on a descriptor */
    enum reception end;  /* what follows the frames offered */
    uint32_t max_length; /* of a frame */
    bool is_open;
    struct fake_queue queues[FAKE_QUEUES];
};

extern struct fake_inlet fake_inlets[FAKE_INLETS];
extern const struct driver fake_driver;

void fake_inlets_reset(void);
void fake_offer(struct fake_queue *queue, uint32_t more);

/* Fills `frame`, and gives its length. It starts with the two numbers. */
uint32_t fake_frame(uint8_t *frame, uint32_t queue_id, uint32_t number, uint32_t max_length);

#endif
