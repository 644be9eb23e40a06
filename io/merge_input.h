/* One input of a merge: a position in the reader's blocks, and a look at what lies ahead. */
#ifndef IO_MERGE_INPUT_H
#define IO_MERGE_INPUT_H

#include <sys/types.h>

#include "io/capture.h"
#include "io/source.h"

/* What the inputs share. */
struct merge_reading {
    struct filter *filter; /* or NULL */
    size_t chunk_size;
    size_t open_count, open_budget; /* of descriptors that regular files hold */
    uint64_t bytes_taken;
};

/* One of the reader's blocks. */
struct chunk {
    struct chunk *next;
    struct block *block;
    uint8_t *buffer;
};

struct merge_input {
    struct chunk *first;
    uint32_t at, packet; /* the next record and the next packet, in the first chunk */
    bool has_ended;      /* no chunk will be added */
    bool is_stream;      /* it may pause, and cannot be opened again, so its reader always stays */
    bool holds_descriptor;

    struct merge_reading *reading;
    weir_source *reader; /* NULL until it is due, and after its end */
    const struct source_ops *ops;
    uint64_t sequence;
    uint32_t chunk_count;

    char *path;
    dev_t device;
    ino_t inode;
    uint64_t size;
    uint8_t header[CAPTURE_HEADER_SIZE];
    weir_error failure; /* why it ended, unless the status is WEIR_OK */
};

/* Reads the header, into a zeroed input. Close it even if this fails. */
weir_status merge_input_open(struct merge_input *input, struct merge_reading *reading,
                             const char *path, weir_error *error);
void merge_input_close(struct merge_input *input);

/* Gives back the memory, and a file's descriptor. A file is then read again from its start. */
void merge_input_put_away(struct merge_input *input);

/* The chunk after `chunk`, or the first after NULL, which is read if need be.
 * Gives NULL at the end, and where looking further ahead would hold too much. */
struct chunk *merge_input_peek(struct merge_input *input, struct chunk *chunk);

static inline bool merge_input_has_record(const struct merge_input *input)
{
    return input->first && input->at < input->first->block->data_end;
}

/* Moves on from a chunk with no record left. False at the end. */
bool merge_input_advance(struct merge_input *input);

/* The time of the next packet, or WEIR_NO_TIME. */
int64_t merge_input_next_time(struct merge_input *input);

/* A packet more than this far ahead of those after it is taken to have a wrong time. For a file
 * that is within the default window, so that the wait misses no copy. A stream must be waited for.
 */
#define FILE_MAX_JUMP (NANOSECONDS / 50)
#define STREAM_MAX_JUMP (24 * 3600 * NANOSECONDS)

static inline bool jumps_ahead(const struct merge_input *input, int64_t time, int64_t from)
{
    return time > from &&
           (uint64_t)time - (uint64_t)from > (input->is_stream ? STREAM_MAX_JUMP : FILE_MAX_JUMP);
}

/* When the next packet is due: at its time, or if that is wrong, at that of one after it. */
int64_t merge_input_due_time(struct merge_input *input);

#endif
