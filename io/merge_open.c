/* Checks the inputs of a merge, and chooses the form of its records. */
#include <stdlib.h>
#include <sys/resource.h>

#include "io/memory.h"
#include "io/merge.h"

enum {
    /* The inputs share this much for their chunks, so that a thousand can overlap in time. */
    CHUNK_MEMORY = 32 << 20,
    MIN_CHUNK = 16 << 10,
    MAX_CHUNK = 128 << 10,
    /* Later files are closed once they are checked, and opened again when they are due. */
    FILES_KEPT_OPEN = 8,

    PCAP_DIALECT_SIZE = 8, /* the magic number and the version */
    PCAP_SNAP_LENGTH_AT = 16,
    PCAP_LINK_AT = 20,
};

static void plan_reading(struct merge_reading *reading, size_t count)
{
    size_t size = whole_pages(CHUNK_MEMORY / count);
    size = size < MIN_CHUNK ? MIN_CHUNK : size;
    reading->chunk_size = size > MAX_CHUNK ? MAX_CHUNK : size;
    /* The rest is left to the program, and to pipes, which cannot give their descriptors up. */
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    reading->open_budget = limit.rlim_cur / 4;
}

void merge_survey(struct merge *merge, struct member *member)
{
    if (capture_is_pcap(&member->pcapng.capture)) {
        pcapng_merge_survey_pcap(&merge->pcapng, &member->pcapng);
        return;
    }
    for (struct chunk *chunk = NULL; (chunk = merge_input_peek(&member->input, chunk));) {
        const struct block *block = chunk->block;
        const bool has_packet = block->packets.count > 0;
        const uint32_t end = has_packet ? pcapng_packet_begin(&block->packets, 0) : block->data_end;
        for (uint32_t at = block->data_begin; at < end;) {
            const struct pcapng_block other =
                pcapng_block_at(block->packets.data + at, member->pcapng.capture.is_swapped);
            pcapng_merge_survey(&merge->pcapng, &member->pcapng, other);
            at += other.size;
        }
        if (has_packet)
            return;
    }
}

static weir_status add_member(struct merge *merge, const char *path, weir_error *error)
{
    const size_t index = merge->member_count++;
    struct member *member = &merge->members[index];
    struct merge_input *input = &member->input;
    if (merge_input_open(input, &merge->reading, path, error) ||
        capture_start(&member->pcapng.capture, input->header, error))
        return error->status;
    if (index == 0)
        pcapng_merge_start(&merge->pcapng, member->pcapng.capture.is_swapped);
    member->is_placed = true;
    merge->heap[merge->heap_size++] = (struct turn){WEIR_NO_TIME, member};
    /* Waiting for a stream's first packet is left to the run, which can be interrupted. */
    if (input->is_stream)
        return WEIR_OK;

    merge_survey(merge, member);
    merge->heap[index].time = merge_input_due_time(input);
    if (input->failure.status == WEIR_ERROR_SYSTEM) {
        *error = input->failure;
        return error->status;
    }
    if (index >= FILES_KEPT_OPEN)
        merge_input_put_away(input);
    return WEIR_OK;
}

static bool is_like_pcap(const struct member *member, const uint8_t *header)
{
    const uint8_t *own = member->input.header;
    return capture_is_pcap(&member->pcapng.capture) &&
           memcmp(own, header, PCAP_DIALECT_SIZE) == 0 &&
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
    const bool is_swapped = merge->pcapng.first_section.is_swapped;
    uint8_t *header = memcpy(merge->header, merge->members[0].input.header, CAPTURE_HEADER_SIZE);
    for (size_t i = 0; i < merge->member_count; i++) {
        const uint8_t *own = merge->members[i].input.header;
        merge->makes_pcapng |= !is_like_pcap(&merge->members[i], header);
        if (snap_length_in(own, is_swapped) > snap_length_in(header, is_swapped))
            memcpy(header + PCAP_SNAP_LENGTH_AT, own + PCAP_SNAP_LENGTH_AT, 4);
    }
    if (merge->makes_pcapng)
        memcpy(header, merge->pcapng.first_section.data, CAPTURE_HEADER_SIZE);
    merge->source.capture_header = header;
}

static uint64_t total_size(const struct merge *merge)
{
    uint64_t size = 0;
    for (size_t i = 0; i < merge->member_count; i++) {
        if (merge->members[i].input.size == 0)
            return 0;
        size += merge->members[i].input.size;
    }
    return size;
}

static weir_status open_merge(struct merge *merge, const char *const *paths, size_t count,
                              const char *filter, weir_error *error)
{
    merge->members = calloc(count, sizeof *merge->members);
    merge->heap = calloc(count, sizeof *merge->heap);
    if (!merge->members || !merge->heap)
        return weir_fail_errno(error, "cannot merge %zu inputs", count);
    if (filter && filter_create(&merge->reading.filter, filter, error))
        return error->status;
    plan_reading(&merge->reading, count);
    for (size_t i = 0; i < count; i++)
        if (add_member(merge, paths[i], error))
            return error->status;
    if (byte_buffer_check(&merge->pcapng.first_section, error))
        return error->status;
    choose_header(merge);
    merge->source.size = total_size(merge);
    return WEIR_OK;
}

void merge_close(weir_source *source)
{
    struct merge *merge = (struct merge *)source;
    for (size_t i = 0; i < merge->member_count; i++) {
        merge_input_close(&merge->members[i].input);
        pcapng_member_free(&merge->members[i].pcapng);
    }
    pcapng_merge_free(&merge->pcapng);
    filter_destroy(merge->reading.filter);
    free(merge->heap);
    free(merge->members);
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
    *merge = (struct merge){
        .source = {.ops = &merge_ops, .is_sequential = true, .stops_at_limit = true}};
    weir_status status = open_merge(merge, paths, count, filter, error);
    if (status == WEIR_OK)
        *source = &merge->source;
    else
        merge_close(&merge->source);
    return status;
}
