#include "tests/support/fake_inlet.h"

#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "tests/support/check.h"

struct fake_inlet fake_inlets[FAKE_INLETS];

void fake_inlets_reset(void)
{
    for (uint32_t i = 0; i < FAKE_INLETS; i++) {
        assert_false(fake_inlets[i].is_open);
        fake_inlets[i] = (struct fake_inlet){.end = RECEIVED_ALL, .max_length = 200};
        for (uint32_t queue = 0; queue < FAKE_QUEUES; queue++)
            fake_inlets[i].queues[queue] =
                (struct fake_queue){.id = i * FAKE_QUEUES + queue, .step = 1000, .descriptor = -1};
    }
}

void fake_offer(struct fake_queue *queue, uint32_t more)
{
    queue->offered += more;
    if (queue->descriptor >= 0)
        eventfd_write(queue->descriptor, 1);
}

uint32_t fake_frame(uint8_t *frame, uint32_t queue_id, uint32_t number, uint32_t max_length)
{
    uint64_t seed = (uint64_t)queue_id << 32 | number;
    const uint32_t length = random_between(&seed, FAKE_MIN_FRAME, max_length);
    for (uint32_t at = 0; frame && at < length; at += sizeof seed)
        memcpy(frame + at, &(uint64_t){random_next(&seed)},
               length - at < sizeof seed ? length - at : sizeof seed);
    if (frame)
        memcpy(frame, (uint32_t[]){queue_id, number}, 2 * sizeof(uint32_t));
    return length;
}

static enum reception receive(struct inlet *inlet, uint32_t index, struct lane *lane, uint32_t most,
                              weir_error *error)
{
    struct fake_inlet *fake = (struct fake_inlet *)inlet;
    struct fake_queue *queue = &fake->queues[index];
    queue->calls++;
    if (queue->descriptor >= 0)
        eventfd_read(queue->descriptor, &(eventfd_t){0});
    if (random_between(&queue->seed, 0, 63) == 0)
        usleep(random_between(&queue->seed, 1, 300));
    for (uint32_t left = random_between(&queue->seed, 1, most); left > 0; left--) {
        if (queue->taken == queue->offered) {
            weir_fail(error, WEIR_ERROR_SYSTEM, "the fake has gone");
            return queue->is_shut && fake->end == RECEIVED_ALL ? RECEIVED_LAST : fake->end;
        }
        const uint32_t number = queue->taken++;
        const uint32_t length = fake_frame(NULL, queue->id, number, fake->max_length);
        const int64_t time = queue->first_time + number / 3 * queue->step;
        fake_frame(lane_add(lane, time, length, length + (number == 1), WEIR_NO_DIRECTION),
                   queue->id, number, fake->max_length);
    }
    return RECEIVED_SOME;
}

static int descriptor(const struct inlet *inlet, uint32_t queue)
{
    return ((const struct fake_inlet *)inlet)->queues[queue].descriptor;
}

static void shut(struct inlet *inlet, uint32_t queue)
{
    ((struct fake_inlet *)inlet)->queues[queue].is_shut = true;
}

static uint64_t count_drops(struct inlet *inlet, uint32_t queue)
{
    return ((struct fake_inlet *)inlet)->queues[queue].drops;
}

static void close_fake(struct inlet *inlet)
{
    struct fake_inlet *fake = (struct fake_inlet *)inlet;
    for (size_t i = 0; fake->sleeps && i < FAKE_QUEUES; i++)
        close(fake->queues[i].descriptor);
    fake->is_open = false;
}

static weir_status open_fake(struct inlet **inlet, const char *name,
                             const weir_live_options *options, weir_error *error)
{
    (void)options;
    static const struct inlet_ops ops = {receive, descriptor, shut, count_drops, close_fake};
    enum { LINKTYPE_USER0 = 147 };
    if (name[0] - '0' >= FAKE_INLETS)
        return weir_fail(error, WEIR_ERROR_SYSTEM, "no such fake");
    struct fake_inlet *fake = &fake_inlets[name[0] - '0'];
    fake->inlet = (struct inlet){&ops, LINKTYPE_USER0, fake->max_length, fake->inlet.lag, 0};
    for (size_t i = 0; fake->sleeps && i < FAKE_QUEUES; i++)
        fake->queues[i].descriptor = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    fake->is_open = true;
    *inlet = &fake->inlet;
    return WEIR_OK;
}

const struct driver fake_driver = {.open_inlet = open_fake};
