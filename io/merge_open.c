/* Checks the inputs of a merge, and chooses the form of its records. */
#include <stdlib.h>

#include "io/merge.h"

enum {
    /* Later files are closed once they are checked, and opened again when they are due. */
    FILES_KEPT_OPEN = 8,

    PCAP_DIALECT_SIZE = 8, /* the magic number and the version */
    PCAP_SNAP_LENGTH_AT = 16,
    PCAP_LINK_AT = 20,
};

static weir_status add_input(struct merge *merge, const char *path, weir_error *error)
{
    struct merge_order *order = &merge->order;
    const size_t index = order->input_count++;
    struct merge_input *input = &order->inputs[index];
    struct merge_file *file = &input->file;
    if (merge_file_open(file, &merge->reading, path, error) ||
        capture_start(&input->pcapng.capture, file->header, error))
        return error->status;
    if (index == 0)
        pcapng_merge_start(&order->pcapng, input->pcapng.capture.is_swapped);
    if (index >= FILES_KEPT_OPEN)
        file->chunk_size = merge->reading.small_chunk;
    input->is_placed = true;
    order->heap.turns[order->heap.size++] = (struct turn){WEIR_NO_TIME, input};
    /* Waiting for a stream's first packet is left to the run, which can be interrupted. Only one
     * thread may wait, since each must first finish the batches that it has filled. */
    merge->source.is_sequential |= file->is_stream;
    if (file->is_stream)
        return WEIR_OK;

    merge_input_survey(input, &order->pcapng);
    order->heap.turns[index].time = merge_input_due_time(input);
    if (file->failure.status == WEIR_ERROR_SYSTEM) {
        *error = file->failure;
        return error->status;
    }
    if (index >= FILES_KEPT_OPEN)
        merge_file_put_away(file);
    else
        merge_input_enter(input);
    return WEIR_OK;
}

static bool is_like_pcap(const struct merge_input *input, const uint8_t *header)
{
    const uint8_t *own = input->file.header;
    return capture_is_pcap(&input->pcapng.capture) && memcmp(own, header, PCAP_DIALECT_SIZE) == 0 &&
           memcmp(own + PCAP_LINK_AT, header + PCAP_LINK_AT, 4) == 0;
}

/* Readers take 0 for their own limit. */
static uint32_t snap_length_in(const uint8_t *header, bool is_swapped)
{
    const uint32_t length = load_32(header + PCAP_SNAP_LENGTH_AT, is_swapped);
    return length == 0 ? CAPTURE_USUAL_SNAP_LENGTH : length;
}

static void choose_header(struct merge *merge)
{
    struct merge_order *order = &merge->order;
    const bool is_swapped = order->pcapng.first_section.is_swapped;
    uint8_t *header = memcpy(merge->header, order->inputs[0].file.header, CAPTURE_HEADER_SIZE);
    for (size_t i = 0; i < order->input_count; i++) {
        const uint8_t *own = order->inputs[i].file.header;
        order->makes_pcapng |= !is_like_pcap(&order->inputs[i], header);
        if (snap_length_in(own, is_swapped) > snap_length_in(header, is_swapped))
            memcpy(header + PCAP_SNAP_LENGTH_AT, own + PCAP_SNAP_LENGTH_AT, 4);
    }
    if (order->makes_pcapng)
        memcpy(header, order->pcapng.first_section.data, CAPTURE_HEADER_SIZE);
    merge->source.capture_header = header;
}

static uint64_t total_size(const struct merge_order *order)
{
    uint64_t size = 0;
    for (size_t i = 0; i < order->input_count; i++) {
        if (order->inputs[i].file.size == 0)
            return 0;
        size += order->inputs[i].file.size;
    }
    return size;
}

static weir_status open_merge(struct merge *merge, const char *const *paths, size_t count,
                              const char *filter, weir_error *error)
{
    struct merge_order *order = &merge->order;
    merge_reading_start(&merge->reading, count);
    TAILQ_INIT(&merge->unplanned);
    order->source = &merge->source;
    order->inputs = calloc(count, sizeof *order->inputs);
    order->heap.turns = calloc(count, sizeof *order->heap.turns);
    if (!order->inputs || !order->heap.turns)
        return weir_fail_errno(error, "cannot merge %zu inputs", count);
    if (filter && filter_create(&merge->reading.filter, filter, error))
        return error->status;
    for (size_t i = 0; i < count; i++)
        if (add_input(merge, paths[i], error))
            return error->status;
    if (byte_buffer_check(&order->pcapng.first_section, error))
        return error->status;
    choose_header(merge);
    merge->source.size = total_size(order);
    return WEIR_OK;
}

void merge_close(weir_source *source)
{
    struct merge *merge = (struct merge *)source;
    struct merge_order *order = &merge->order;
    for (size_t i = 0; i < order->input_count; i++) {
        chunk_destroy(order->inputs[i].chunk);
        merge_file_close(&order->inputs[i].file);
        pcapng_member_free(&order->inputs[i].pcapng);
    }
    pcapng_merge_free(&order->pcapng);
    merge_reading_free(&merge->reading);
    free(order->heap.turns);
    free(order->inputs);
    free(merge);
}

weir_status weir_source_open_files(weir_source **source, const char *const *paths, size_t count,
                                   const char *filter, weir_error *error)
{
    *source = NULL;
    if (count == 0)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "there is no input");
    if (count == 1)
        return weir_source_open_file(source, paths[0], filter, error);
    size_t standard_inputs = 0;
    for (size_t i = 0; i < count; i++)
        standard_inputs += strcmp(paths[i], "-") == 0;
    if (standard_inputs > 1)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "standard input can be read only once");

    struct merge *merge = malloc(sizeof *merge);
    if (!merge)
        return weir_fail_errno(error, "cannot merge %zu inputs", count);
    *merge = (struct merge){.source = {.ops = &merge_ops, .stops_at_limit = true}};
    weir_status status = open_merge(merge, paths, count, filter, error);
    if (status == WEIR_OK)
        *source = &merge->source;
    else
        merge_close(&merge->source);
    return status;
}
