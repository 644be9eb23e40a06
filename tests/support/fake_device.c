#include "tests/support/fake_device.h"

#include <string.h>
#include <unistd.h>

#include "pipeline/device/cpu.h"
#include "tests/support/check.h"

static _Thread_local const struct device *current_gpu;

static weir_status adopt_thread(struct device *device, weir_error *error)
{
    (void)error;
    if (current_gpu)
        ((struct fake_device *)device)->was_misused = true;
    current_gpu = device;
    return WEIR_OK;
}

static weir_status pin(struct device *device, void *memory, size_t size, weir_error *error)
{
    (void)memory, (void)size;
    struct fake_device *fake = (struct fake_device *)device;
    if (fake->fails_to_pin)
        return weir_fail(error, WEIR_ERROR_DEVICE, "the fake cannot pin");
    fake->pinned++;
    return WEIR_OK;
}

static bool is_pinned(struct device *device, const void *memory)
{
    return (uintptr_t)memory < ((struct fake_device *)device)->pinned_below;
}

static void unpin(struct device *device, void *memory)
{
    (void)memory;
    struct fake_device *fake = (struct fake_device *)device;
    if (fake->pinned-- == 0 || fake->running != 0)
        fake->was_misused = true;
}

static struct fake_stream *stream_of(struct device *device, const weir_batch *batch)
{
    struct fake_device *fake = (struct fake_device *)device;
    if (device->streams > 0 && current_gpu != device)
        fake->was_misused = true;
    return &fake->streams[batch->stream];
}

static void take_time(struct fake_device *fake, struct fake_stream *stream, uint64_t seed)
{
    if (atomic_exchange(&stream->is_busy, true) && fake->device.streams > 0)
        fake->was_misused = true;
    unsigned running = ++fake->running;
    unsigned most = fake->most_running;
    while (running > most && !atomic_compare_exchange_weak(&fake->most_running, &most, running))
        continue;
    if (random_between(&seed, 0, 3) == 0)
        usleep(random_between(&seed, 1, 500));
    if (fake->delay > 0)
        usleep(fake->delay);
    fake->running--;
    stream->is_busy = false;
}

static void take_batch(struct device *device, weir_batch *batch)
{
    struct fake_device *fake = (struct fake_device *)device;
    struct fake_stream *stream = stream_of(device, batch);
    if (device->streams == 0)
        return;
    if (batch->is_uploaded) {
        if (stream->held != batch->sequence + 1)
            fake->was_misused = true;
        return;
    }
    batch->is_uploaded = true;
    stream->held = batch->sequence + 1;
    stream->batches++;
    fake->uploads++;
}

static weir_status wait_for(struct device *device, weir_batch *batch, weir_error *error)
{
    struct fake_device *fake = (struct fake_device *)device;
    const weir_packets *packets = &batch->block->packets;
    const uint64_t step = ++fake->steps;
    take_time(fake, stream_of(device, batch), step);
    if (fake->failing_packet - packets->first_number < packets->count ||
        (fake->failing_step > 0 && step >= fake->failing_step))
        return weir_fail(error, WEIR_ERROR_DEVICE, "the fake failed");
    return WEIR_OK;
}

static void give_hits(const struct fake_device *fake, weir_batch *batch)
{
    const weir_packets *packets = &batch->block->packets;
    struct rabin_cursor *cursor = &batch->cursor;
    if (!batch->resumes)
        *cursor = (struct rabin_cursor){0};
    batch->hit_count = 0;
    while (cursor->next_packet < packets->count && batch->hit_count < fake->hits_in_a_part) {
        const uint32_t length = packets->length[cursor->next_packet];
        if (cursor->at == length % FAKE_HIT_MODULUS || !packets->keep[cursor->next_packet]) {
            cursor->next_packet++;
            cursor->at = 0;
            continue;
        }
        batch->hits[batch->hit_count++] = (weir_hit){length, cursor->next_packet, cursor->at++};
    }
    batch->has_more = cursor->next_packet < packets->count;
}

/* What it leaves in a batch that fails is rubbish. */
static weir_status fingerprint(struct device *device, weir_batch *batch, weir_error *error)
{
    struct fake_device *fake = (struct fake_device *)device;
    if (device->streams > 0 && batch->resumes && !batch->is_uploaded)
        fake->was_misused = true;
    take_batch(device, batch);
    give_hits(fake, batch);
    if (wait_for(device, batch, error) == WEIR_OK)
        return WEIR_OK;
    memset(batch->hits, 0xee, batch->hit_count * sizeof *batch->hits);
    memset(&batch->cursor, 0xee, sizeof batch->cursor);
    return error->status;
}

static weir_status sight(struct device *device, weir_batch *batch, const weir_dedup *dedup,
                         weir_error *error)
{
    take_batch(device, batch);
    return wait_for(device, batch, error) ? error->status : cpu_sight(device, batch, dedup, error);
}

static weir_status upload(struct device *device, weir_batch *batch, weir_view *view,
                          weir_error *error)
{
    (void)error;
    take_batch(device, batch);
    view->stream = (struct CUstream_st *)stream_of(device, batch);
    return WEIR_OK;
}

static weir_status reserve(struct device *device, weir_batch *batch, enum shelf number, size_t size,
                           void **host, void **remote, weir_error *error)
{
    struct fake_shelf *shelf = &stream_of(device, batch)->shelves[number];
    if (size > shelf->size) {
        free(shelf->host);
        free(shelf->remote);
        *shelf = (struct fake_shelf){malloc(size), malloc(size), size};
    }
    *host = shelf->host;
    *remote = shelf->remote;
    return *host && *remote ? WEIR_OK : weir_fail_errno(error, "the fake has no memory");
}

static weir_status copy(struct device *device, weir_batch *batch, enum shelf number, size_t size,
                        enum copy_way way, weir_error *error)
{
    (void)error;
    const struct fake_shelf *shelf = &stream_of(device, batch)->shelves[number];
    if (way == TO_HOST)
        memcpy(shelf->host, shelf->remote, size);
    else
        memcpy(shelf->remote, shelf->host, size);
    return WEIR_OK;
}

static void close_fake(struct device *device)
{
    for (uint32_t i = 0; i < device->streams * SHELVES; i++) {
        struct fake_shelf *shelf =
            &((struct fake_device *)device)->streams[i / SHELVES].shelves[i % SHELVES];
        free(shelf->host);
        free(shelf->remote);
    }
}

void fake_device_init(struct fake_device *fake, uint32_t streams)
{
    static const struct device_ops ops = {
        .adopt_thread = adopt_thread,
        .pin = pin,
        .unpin = unpin,
        .is_pinned = is_pinned,
        .fingerprint = fingerprint,
        .sight = sight,
        .upload = upload,
        .reserve = reserve,
        .copy = copy,
        .wait = wait_for,
        .close = close_fake,
    };
    *fake = (struct fake_device){.device = {&ops, "fake", streams}, .hits_in_a_part = 1000};
}
