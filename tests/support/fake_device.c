#include "tests/support/fake_device.h"

#include <unistd.h>

#include "pipeline/device/cpu.h"
#include "tests/support/check.h"

static weir_status pin(struct device *device, void *memory, size_t size, weir_error *error)
{
    struct fake_device *fake = (struct fake_device *)device;
    if (fake->fails_to_pin)
        return weir_fail(error, WEIR_ERROR_DEVICE, "the fake cannot pin");
    fake->pinned = memory;
    fake->pinned_size = size;
    return WEIR_OK;
}

static void unpin(struct device *device, void *memory)
{
    struct fake_device *fake = (struct fake_device *)device;
    if (memory != fake->pinned || fake->running != 0)
        fake->was_misused = true;
    fake->pinned = NULL;
}

static void take_time(struct fake_device *fake, struct fake_stream *stream)
{
    unsigned running = ++fake->running;
    unsigned most = fake->most_running;
    while (running > most && !atomic_compare_exchange_weak(&fake->most_running, &most, running))
        continue;
    if (random_between(&stream->seed, 0, 3) == 0)
        usleep(random_between(&stream->seed, 1, 500));
    fake->running--;
}

static void give_hits(const struct fake_device *fake, struct fake_stream *stream,
                      struct batch *batch)
{
    const weir_packets *packets = &batch->block->packets;
    batch->hit_count = 0;
    while (stream->packet < packets->count && batch->hit_count < fake->hits_in_a_part) {
        if (stream->hit == packets->length[stream->packet] % FAKE_HIT_MODULUS) {
            stream->packet++;
            stream->hit = 0;
            continue;
        }
        batch->hits[batch->hit_count++] =
            (weir_hit){packets->length[stream->packet], stream->packet, stream->hit++};
    }
    batch->has_more = stream->packet < packets->count;
}

static weir_status fail_if_due(const struct fake_device *fake, const weir_packets *packets,
                               weir_error *error)
{
    if (fake->failing_packet - packets->first_number < packets->count)
        return weir_fail(error, WEIR_ERROR_DEVICE, "the fake failed");
    return WEIR_OK;
}

static weir_status run(struct device *device, uint32_t index, struct batch *batch,
                       weir_error *error)
{
    struct fake_device *fake = (struct fake_device *)device;
    struct fake_stream *stream = &fake->streams[index];
    const weir_packets *packets = &batch->block->packets;
    if (atomic_exchange(&stream->is_busy, true) ||
        (uintptr_t)batch->hits - (uintptr_t)fake->pinned >= fake->pinned_size)
        fake->was_misused = true;
    if (batch->part == 0) {
        stream->batches++;
        stream->packet = stream->hit = 0;
    }
    take_time(fake, stream);
    give_hits(fake, stream, batch);
    stream->is_busy = false;
    return fail_if_due(fake, packets, error);
}

static weir_status sight(struct device *device, uint32_t index, const struct block *block,
                         const weir_dedup *dedup, weir_error *error)
{
    struct fake_device *fake = (struct fake_device *)device;
    take_time(fake, &fake->streams[index]);
    if (fail_if_due(fake, &block->packets, error))
        return error->status;
    return cpu_sight(device, index, block, dedup, error);
}

void fake_device_init(struct fake_device *fake, uint32_t streams, bool runs_in_place)
{
    static const struct device_ops ops = {
        .pin = pin, .unpin = unpin, .fingerprint = run, .sight = sight};
    *fake = (struct fake_device){.device = {&ops, streams, runs_in_place}, .hits_in_a_part = 1000};
    for (uint32_t i = 0; i < streams; i++)
        fake->streams[i].seed = i;
}
