#include "io/merge_input.h"

bool merge_input_enter(struct merge_input *input)
{
    if (!merge_file_take(&input->file, &input->chunk))
        return false;
    if (input->chunk) {
        const struct block *block = input->chunk->block;
        input->packets = block->packets;
        input->data_end = block->data_end;
        input->at = block->data_begin;
        input->packet = 0;
    }
    return true;
}

static struct chunk *peek(struct merge_input *input, struct chunk *chunk)
{
    return merge_file_peek(&input->file, chunk == input->chunk ? NULL : chunk);
}

void merge_input_survey(struct merge_input *input, struct pcapng_merge *pcapng)
{
    if (capture_is_pcap(&input->pcapng.capture)) {
        pcapng_merge_survey_pcap(pcapng, &input->pcapng);
        return;
    }
    for (struct chunk *chunk = NULL; (chunk = peek(input, chunk));) {
        const struct block *block = chunk->block;
        const bool has_packet = block->packets.count > 0;
        const uint32_t end = has_packet ? pcapng_packet_begin(&block->packets, 0) : block->data_end;
        for (uint32_t at = block->data_begin; at < end;) {
            const struct pcapng_block other =
                pcapng_block_at(block->packets.data + at, input->pcapng.capture.is_swapped);
            pcapng_merge_survey(pcapng, &input->pcapng, other);
            at += other.size;
        }
        if (has_packet)
            return;
    }
}

/* A place among the packets that have not been taken. */
struct lookout {
    struct chunk *chunk;
    uint32_t packet;
};

static struct lookout start_looking(struct merge_input *input)
{
    return input->chunk ? (struct lookout){input->chunk, input->packet}
                        : (struct lookout){peek(input, NULL), 0};
}

static bool look_further(struct merge_input *input, struct lookout *lookout, int64_t *time)
{
    while (lookout->chunk && lookout->packet == lookout->chunk->block->packets.count)
        *lookout = (struct lookout){peek(input, lookout->chunk), 0};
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
    const int half = (input->file.is_stream ? STREAM_WITNESSES : FILE_WITNESSES) / 2;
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
