#include "io/merge_input.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "io/file_source.h"
#include "io/memory.h"

enum { MAX_CHUNKS = 64, STREAM_WITNESSES = 3, FILE_WITNESSES = 9 };

static void note_descriptor(struct merge_input *input, bool is_held)
{
    if (input->is_stream)
        return;
    input->reading->open_count += (size_t)is_held - (size_t)input->holds_descriptor;
    input->holds_descriptor = is_held;
}

static void close_reader(struct merge_input *input)
{
    weir_source_close(input->reader);
    input->reader = NULL;
    note_descriptor(input, false);
}

weir_status merge_input_open(struct merge_input *input, struct merge_reading *reading,
                             const char *path, weir_error *error)
{
    struct stat file = {0};
    input->reading = reading;
    input->is_stream = strcmp(path, "-") == 0 || stat(path, &file) != 0 || !S_ISREG(file.st_mode);
    input->device = file.st_dev;
    input->inode = file.st_ino;
    input->path = strdup(path);
    if (!input->path)
        return weir_fail_errno(error, "cannot open %s", path);
    if (file_source_open_in_turn(&input->reader, path, reading->filter, error))
        return error->status;
    note_descriptor(input, true);
    input->ops = input->reader->ops;
    input->size = input->reader->size;
    memcpy(input->header, input->reader->capture_header, sizeof input->header);
    return WEIR_OK;
}

/* The output's format was chosen for the file that was first opened. */
static weir_status reopen(struct merge_input *input, weir_error *error)
{
    struct stat file;
    if (stat(input->path, &file) != 0)
        return weir_fail_errno(error, "cannot open %s again", input->path);
    if (file.st_dev == input->device && file.st_ino == input->inode) {
        if (input->reader ? input_resume(file_source_input(input->reader), error)
                          : file_source_open_in_turn(&input->reader, input->path,
                                                     input->reading->filter, error))
            return error->status;
        note_descriptor(input, true);
        if (memcmp(input->header, input->reader->capture_header, sizeof input->header) == 0)
            return WEIR_OK;
    }
    return weir_fail(error, WEIR_ERROR_DAMAGED, "%s: the file was replaced during the merge",
                     input->path);
}

static void destroy_chunk(struct merge_input *input, struct chunk *chunk)
{
    if (chunk->block)
        input->ops->destroy_block(chunk->block);
    memory_unmap(chunk->buffer, input->ops->buffer_size(input->reading->chunk_size));
    free(chunk);
    input->chunk_count--;
}

static struct chunk *create_chunk(struct merge_input *input)
{
    const size_t size = input->reading->chunk_size;
    struct chunk *chunk = calloc(1, sizeof *chunk);
    if (chunk) {
        input->chunk_count++;
        chunk->buffer = memory_map(input->ops->buffer_size(size));
        chunk->block = chunk->buffer ? input->ops->create_block(chunk->buffer, size) : NULL;
        if (chunk->block)
            return chunk;
    }
    weir_fail_errno(&input->failure, "cannot read %s", input->path);
    input->has_ended = true;
    if (chunk)
        destroy_chunk(input, chunk);
    return NULL;
}

/* Reads until the chunk has a record, or the input ends. */
static void read_chunk(struct merge_input *input, struct chunk *chunk)
{
    struct block *block = chunk->block;
    weir_error error;
    weir_status status = WEIR_OK;
    uint64_t input_bytes = 0;
    *block = (struct block){0};
    if (!input->is_stream && !input->holds_descriptor)
        status = reopen(input, &error);
    while (status == WEIR_OK && !block->is_last && block->data_begin == block->data_end) {
        input->ops->release(block);
        input->ops->fill(input->reader, block, input->sequence++);
        status = input->ops->seal(input->reader, block, &error);
        input_bytes += block->input_bytes;
    }
    block->input_bytes = input_bytes;
    if (status != WEIR_OK)
        input->failure = error;
    input->has_ended = block->is_last || status != WEIR_OK;

    if (input->is_stream)
        return;
    if (input->has_ended) {
        close_reader(input);
    } else if (input->reading->open_count > input->reading->open_budget) {
        input_suspend(file_source_input(input->reader));
        note_descriptor(input, false);
    }
}

static void enter_first_chunk(struct merge_input *input)
{
    input->at = input->first->block->data_begin;
    input->packet = 0;
}

struct chunk *merge_input_peek(struct merge_input *input, struct chunk *chunk)
{
    struct chunk **link = chunk ? &chunk->next : &input->first;
    if (*link || input->has_ended || input->chunk_count == MAX_CHUNKS)
        return *link;
    *link = create_chunk(input);
    if (!*link)
        return NULL;
    read_chunk(input, *link);
    if (!chunk)
        enter_first_chunk(input);
    return *link;
}

bool merge_input_advance(struct merge_input *input)
{
    struct chunk *used = input->first;
    if (!used)
        return merge_input_peek(input, NULL);
    /* Records were counted as they were taken, which leaves a pcap file's header. */
    const struct block *block = used->block;
    input->reading->bytes_taken += block->input_bytes - (block->data_end - block->data_begin);
    if (used->next) {
        input->first = used->next;
        destroy_chunk(input, used);
    } else if (input->has_ended) {
        return false;
    } else {
        read_chunk(input, used);
    }
    enter_first_chunk(input);
    return true;
}

/* A place among the packets that have not been taken. */
struct lookout {
    struct chunk *chunk;
    uint32_t packet;
};

static struct lookout start_looking(struct merge_input *input)
{
    struct chunk *first = merge_input_peek(input, NULL);
    return (struct lookout){first, input->packet};
}

static bool look_further(struct merge_input *input, struct lookout *lookout, int64_t *time)
{
    while (lookout->chunk && lookout->packet == lookout->chunk->block->packets.count)
        *lookout = (struct lookout){merge_input_peek(input, lookout->chunk), 0};
    if (lookout->chunk)
        *time = lookout->chunk->block->packets.time[lookout->packet++];
    return lookout->chunk;
}

int64_t merge_input_next_time(struct merge_input *input)
{
    struct lookout lookout = start_looking(input);
    int64_t time = WEIR_NO_TIME;
    look_further(input, &lookout, &time);
    return time;
}

/* One later packet cannot tell a time that is ahead from its own being behind, so several vote. */
int64_t merge_input_due_time(struct merge_input *input)
{
    struct lookout lookout = start_looking(input);
    int64_t time;
    if (!look_further(input, &lookout, &time))
        return WEIR_NO_TIME;
    const int half = (input->is_stream ? STREAM_WITNESSES : FILE_WITNESSES) / 2;
    int against = 0;
    int in_favour = 0;
    int64_t instead = time;
    int64_t later;
    while (against <= half && in_favour <= half && time != WEIR_NO_TIME &&
           look_further(input, &lookout, &later)) {
        if (later == WEIR_NO_TIME)
            continue;
        if (!jumps_ahead(input, time, later))
            in_favour++;
        else if (against++ == 0)
            instead = later;
    }
    return against > in_favour ? instead : time;
}

void merge_input_put_away(struct merge_input *input)
{
    while (input->first) {
        struct chunk *chunk = input->first;
        input->first = chunk->next;
        destroy_chunk(input, chunk);
    }
    if (input->is_stream)
        return;
    close_reader(input);
    input->sequence = 0;
    input->has_ended = false;
    input->failure.status = WEIR_OK;
}

void merge_input_close(struct merge_input *input)
{
    merge_input_put_away(input);
    close_reader(input);
    free(input->path);
}
