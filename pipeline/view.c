#include "pipeline/view.h"

#include <string.h>

#include "kernels/packet/payload.h"

enum { PACKETS_AHEAD = 16 };

struct piece {
    const void *bytes;
    size_t size;
    const void **on_gpu; /* gets its address there */
};

static bool is_shelved(const weir_batch *batch, enum shelf shelf)
{
    return batch->shelved >> shelf & 1;
}

/* Lays the pieces end to end on the GPU, unless they are there. */
static weir_status shelve(weir_batch *batch, enum shelf shelf, const struct piece *pieces,
                          size_t count, weir_error *error)
{
    struct device *gpu = batch->device;
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += pieces[i].size;
    void *host;
    void *remote;
    if (gpu->ops->reserve(gpu, batch, shelf, size, &host, &remote, error))
        return error->status;
    for (size_t i = 0, at = 0; i < count; at += pieces[i++].size) {
        if (!is_shelved(batch, shelf) && pieces[i].size > 0)
            memcpy((uint8_t *)host + at, pieces[i].bytes, pieces[i].size);
        *pieces[i].on_gpu = (uint8_t *)remote + at;
    }
    if (is_shelved(batch, shelf))
        return WEIR_OK;
    batch->shelved |= 1U << shelf;
    batch->has_queued_work = true;
    return gpu->ops->copy(gpu, batch, shelf, size, TO_DEVICE, error);
}

static weir_status shelve_array(weir_batch *batch, enum shelf shelf, const void **array,
                                size_t size, weir_error *error)
{
    return batch->is_in_cuda_step
               ? shelve(batch, shelf, &(struct piece){*array, size, array}, 1, error)
               : WEIR_OK;
}

/* The widest come first, so that each is aligned. */
static weir_status shelve_columns(weir_batch *batch, weir_packets *packets, weir_error *error)
{
    const size_t count = packets->count;
    const void *on_gpu[7];
    const struct piece columns[] = {
        {packets->time, count * sizeof *packets->time, &on_gpu[0]},
        {block_uploaded_offsets(batch->block), count * sizeof *packets->offset, &on_gpu[1]},
        {packets->length, count * sizeof *packets->length, &on_gpu[2]},
        {packets->wire_length, count * sizeof *packets->wire_length, &on_gpu[3]},
        {packets->interface, count * sizeof *packets->interface, &on_gpu[4]},
        {packets->link_type, count * sizeof *packets->link_type, &on_gpu[5]},
        {packets->direction, count * sizeof *packets->direction, &on_gpu[6]},
    };
    if (shelve(batch, SHELF_COLUMNS, columns, sizeof columns / sizeof *columns, error))
        return error->status;
    packets->time = on_gpu[0];
    packets->offset = on_gpu[1];
    packets->length = on_gpu[2];
    packets->wire_length = on_gpu[3];
    packets->interface = on_gpu[4];
    packets->link_type = on_gpu[5];
    packets->direction = on_gpu[6];
    return WEIR_OK;
}

static size_t results_size(const weir_batch *batch)
{
    return batch->block->packets.count * batch->job->stages[batch->stage].result_size;
}

static weir_status move_to_gpu(weir_batch *batch, weir_view *view, weir_error *error)
{
    struct device *gpu = batch->device;
    const void *results;
    const void *keep;
    const struct piece marks[] = {{view->results, results_size(batch), &results},
                                  {view->keep, view->packets.count, &keep}};
    batch->has_queued_work = true;
    if (gpu->ops->upload(gpu, batch, view, error) || shelve_columns(batch, &view->packets, error) ||
        shelve(batch, SHELF_MARKS, marks, 2, error))
        return error->status;
    view->results = view->results ? (void *)results : NULL;
    view->packets.keep = view->keep = (uint8_t *)keep;
    return WEIR_OK;
}

weir_status weir_batch_view(weir_batch *batch, weir_view *view, weir_error *error)
{
    const bool has_run = batch->phase != PHASE_ADMIT;
    *view = (weir_view){
        .packets = batch->block->packets,
        .keep = has_run && batch->phase != PHASE_COMMIT ? batch->rooms[ROOM_KEEP].memory : NULL,
        .results = has_run && results_size(batch) > 0 ? batch_stage_memory(batch) : NULL,
    };
    return batch->is_in_cuda_step ? move_to_gpu(batch, view, error) : WEIR_OK;
}

static weir_status fetch_marks(weir_batch *batch, weir_error *error)
{
    struct device *gpu = batch->device;
    const size_t size = results_size(batch);
    const size_t count = batch->block->packets.count;
    void *host;
    void *remote;
    if (gpu->ops->reserve(gpu, batch, SHELF_MARKS, size + count, &host, &remote, error) ||
        gpu->ops->copy(gpu, batch, SHELF_MARKS, size + count, TO_HOST, error) ||
        gpu->ops->wait(gpu, batch, error))
        return error->status;
    if (size > 0)
        memcpy(batch_stage_memory(batch), host, size);
    memcpy(batch->rooms[ROOM_KEEP].memory, (uint8_t *)host + size, count);
    return WEIR_OK;
}

weir_status view_collect(weir_batch *batch, weir_status status, weir_error *error)
{
    struct device *gpu = batch->device;
    const bool has_marks = is_shelved(batch, SHELF_MARKS);
    const bool has_queued_work = batch->has_queued_work;
    batch->shelved &= ~(1U << SHELF_MARKS);
    batch->has_queued_work = false;
    if (!has_queued_work)
        return status;
    if (status == WEIR_OK)
        return has_marks ? fetch_marks(batch, error) : gpu->ops->wait(gpu, batch, error);
    /* The upload must end before the batch's memory is used again. */
    weir_error later;
    gpu->ops->wait(gpu, batch, &later);
    return status;
}

static weir_status refuse(const char *call, const char *step, weir_error *error)
{
    return weir_fail(error, WEIR_ERROR_ARGUMENT, "%s cannot be called in %s", call, step);
}

weir_status weir_batch_payloads(weir_batch *batch, const weir_span **payloads, weir_error *error)
{
    if (batch->phase == PHASE_ADMIT || batch->phase == PHASE_SETTLE)
        return refuse(__func__, "admit or settle", error);
    const weir_packets *packets = &batch->block->packets;
    weir_span *spans = batch_reserve(batch, ROOM_PAYLOADS, 0, sizeof *spans);
    if (!spans)
        return weir_fail_errno(error, "cannot hold the bounds of a batch's payloads");
    for (uint32_t i = 0; !batch->has_payloads && i < packets->count; i++) {
        if (i + PACKETS_AHEAD < packets->count)
            __builtin_prefetch(packets->data + packets->offset[i + PACKETS_AHEAD] + 12);
        const struct span span =
            packet_payload(packets->data + packets->offset[i], packets->length[i],
                           link_kind_of(packets->link_type[i]));
        spans[i] = (weir_span){span.begin, span.end};
    }
    batch->has_payloads = true;

    const void *array = spans;
    const weir_status status =
        shelve_array(batch, SHELF_PAYLOADS, &array, packets->count * sizeof *spans, error);
    *payloads = array;
    return status;
}

weir_status weir_batch_attachment(weir_batch *batch, size_t stage, weir_attachment *attachment,
                                  weir_error *error)
{
    if (batch->phase == PHASE_ADMIT)
        return refuse(__func__, "admit", error);
    if (stage >= batch->stage)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "stage %zu does not come before %s", stage,
                         batch->job->stages[batch->stage].name);
    *attachment = batch->attachments[stage];
    if (attachment->count == 0)
        return WEIR_OK;
    return shelve_array(batch, (enum shelf)(SHELF_ATTACHMENTS + stage), &attachment->items,
                        attachment->count * attachment->item_size, error);
}
