/* One input of a merge: a position in its chunks, and a look at what lies ahead. */
#ifndef IO_MERGE_INPUT_H
#define IO_MERGE_INPUT_H

#include "io/merge_pcapng.h"
#include "io/merge_reading.h"

struct merge_input {
    struct chunk *chunk; /* which has the next record; NULL between chunks */
    uint32_t at, packet; /* the next record and the next packet, in that chunk */
    bool is_placed;      /* its turn in the heap is that of its next packet */
    bool is_due;
    /* Of the chunk's block. Among many inputs, each pointer to follow is a miss in the cache. */
    uint32_t data_end;
    weir_packets packets;
    struct pcapng_member pcapng;
    struct merge_file file;
};

static inline uint32_t record_end(const struct merge_input *input, uint32_t packet)
{
    return capture_record_end(&input->pcapng.capture, &input->packets, packet);
}

static inline bool is_at_packet(const struct merge_input *input)
{
    const weir_packets *packets = &input->packets;
    return input->packet < packets->count &&
           input->at == capture_record_begin(&input->pcapng.capture, packets, input->packet);
}

static inline bool jumps_ahead(const struct merge_input *input, int64_t time, int64_t from)
{
    return is_ahead_by_over(time, from, input->file.is_stream ? STREAM_MAX_JUMP : FILE_MAX_JUMP);
}

/* Between chunks: enters the next, if there is one. False if it is still to be read. */
bool merge_input_enter(struct merge_input *input);

/* The rest read as far as they must look. */

/* Takes note of the sections and interfaces before the first packet. */
void merge_input_survey(struct merge_input *input, struct pcapng_merge *pcapng);

/* The time of the next packet, or WEIR_NO_TIME. */
int64_t merge_input_next_time(struct merge_input *input);

/* When the next packet is due: at its time, or if that is wrong, at that of one after it. */
int64_t merge_input_due_time(struct merge_input *input);

#endif
