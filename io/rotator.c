/* It reads the writer's bytes back as a capture, so sizes are exact whatever was converted or
 * marked on the way. */
#include "io/rotator.h"

#include <stdlib.h>
#include <sys/param.h>

#include "io/clock.h"
#include "io/output.h"

/* A packet that is earlier than its file by more than this, and than a period, follows a change of
 * clock or a wrong time. Otherwise it is merely out of order. */
#define MAX_STEP_BACK ((uint64_t)(60 * NANOSECONDS))

enum { MAX_NOTES = 16 << 20 }; /* in bytes, that a file repeats */

/* Periods lie end to end from the first time. Says whether this time has left the current one. */
static bool enter_period(struct rotator *rotator, uint64_t period, int64_t time)
{
    if (period == 0 || time == WEIR_NO_TIME)
        return false;
    if (!rotator->has_period)
        rotator->period_begin = time;
    rotator->has_period = true;
    const uint64_t ahead = (uint64_t)time - (uint64_t)rotator->period_begin;
    const bool is_earlier = time < rotator->period_begin;
    if (is_earlier ? -ahead <= MAX(period, MAX_STEP_BACK) : ahead < period)
        return false;
    rotator->period_begin = is_earlier ? time : (int64_t)((uint64_t)time - ahead % period);
    return true;
}

static weir_status put(struct rotator *rotator, const uint8_t *bytes, size_t size,
                       weir_error *error)
{
    rotator->file_size += size;
    return weir_output_write(rotator->output, bytes, size, error);
}

static bool is_note(struct pcapng_block block)
{
    return block.type == DECRYPTION_SECRETS || block.type == NAME_RESOLUTION;
}

/* A note's type is a small number, so it shows the byte order. */
static struct pcapng_block note_at(const struct rotator *rotator, size_t at)
{
    const uint8_t *bytes = rotator->notes.data + at;
    return pcapng_block_at(bytes, load_32(bytes, false) > DECRYPTION_SECRETS);
}

/* Notes take at most half of a file, or the output could grow with the square of the input. */
static void forget_oldest_notes(struct rotator *rotator)
{
    struct byte_buffer *notes = &rotator->notes;
    const uint64_t half = output_rotation(rotator->output)->size / 2;
    size_t at = 0;
    for (; notes->size - at > (half > 0 && half < MAX_NOTES ? half : MAX_NOTES);
         rotator->notes_left_out++)
        at += note_at(rotator, at).size;
    if (at > 0)
        memmove(notes->data, notes->data + at, notes->size - at);
    notes->size -= at;
}

/* Among the records from `at` to `end`. */
static void remember_notes(struct rotator *rotator, const uint8_t *data, uint32_t at, uint32_t end)
{
    while (at < end && !capture_is_pcap(&rotator->capture)) {
        const struct pcapng_block block = pcapng_block_at(data + at, rotator->capture.is_swapped);
        if (is_note(block))
            byte_buffer_add(&rotator->notes, block.bytes, block.size);
        at += block.size;
    }
}

static weir_status repeat_notes(struct rotator *rotator, weir_error *error)
{
    forget_oldest_notes(rotator);
    struct byte_buffer copies = {.is_swapped = rotator->capture.is_swapped};
    for (size_t at = 0; at < rotator->notes.size; at += note_at(rotator, at).size)
        rotator->notes_left_out += !encode_block(&copies, note_at(rotator, at));
    const bool has_failed = byte_buffer_check(&rotator->notes, error) ||
                            byte_buffer_check(&copies, error) ||
                            put(rotator, copies.data, copies.size, error);
    byte_buffer_free(&copies);
    return has_failed ? error->status : WEIR_OK;
}

static weir_status start_next_file(struct rotator *rotator, weir_error *error)
{
    if (byte_buffer_check(&rotator->preamble, error) || output_rotate(rotator->output, error))
        return error->status;
    rotator->rotations++;
    rotator->file_size = 0;
    rotator->has_packet = false;
    if (put(rotator, rotator->preamble.data, rotator->preamble.size, error))
        return error->status;
    return repeat_notes(rotator, error);
}

/* Goes over what was walked from `at`. Writes up to each packet that must start a file, and moves
 * `written` on to it. */
static weir_status cut_among(struct rotator *rotator, const struct walk *walk, uint32_t at,
                             uint32_t *written, weir_error *error)
{
    const weir_packets packets = columns_view(&walk->columns, walk->data, 0, walk->count);
    const weir_rotation rotation = *output_rotation(rotator->output);
    const uint64_t period = rotator->is_live ? 0 : rotation.time;
    const uint64_t most = rotation.size ? rotation.size : UINT64_MAX;
    for (uint32_t i = 0; i < packets.count; i++) {
        const uint32_t begin = capture_record_begin(&rotator->capture, &packets, i);
        remember_notes(rotator, walk->data, at, begin);
        at = capture_record_end(&rotator->capture, &packets, i);
        const bool is_due = enter_period(rotator, period, packets.time[i]) ||
                            rotator->file_size + (at - *written) > most;
        if (is_due && rotator->has_packet) {
            if (put(rotator, packets.data + *written, begin - *written, error) ||
                start_next_file(rotator, error))
                return error->status;
            *written = begin;
        }
        rotator->has_packet = true;
    }
    remember_notes(rotator, walk->data, at, walk->at);
    if (rotator->notes.size > 2 * (size_t)MAX_NOTES)
        forget_oldest_notes(rotator);
    return WEIR_OK;
}

static weir_status take_definition(struct rotator *rotator, struct walk *walk, weir_error *error)
{
    const struct pcapng_block block =
        pcapng_block_at(walk->data + walk->at, rotator->capture.is_swapped);
    if (block.type == SECTION_HEADER)
        rotator->preamble.size = 0;
    byte_buffer_add(&rotator->preamble, block.bytes, block.size);
    return rotator->capture.format->define(&rotator->capture, walk, error);
}

static weir_status start_walk(struct rotator *rotator, const struct byte_buffer *records,
                              struct walk *walk, weir_error *error)
{
    const size_t most = records->size / CAPTURE_MIN_PACKET_RECORD;
    rotator->columns.size = 0;
    uint8_t *columns = byte_buffer_extend(&rotator->columns, most * COLUMNS_BYTES_PER_PACKET);
    if (!columns)
        return byte_buffer_check(&rotator->columns, error);
    *walk = (struct walk){records->data, .end = (uint32_t)records->size,
                          .columns = columns_in(columns, most)};
    if (rotator->capture.format)
        return WEIR_OK;
    if (capture_start(&rotator->capture, records->data, error))
        return error->status;
    if (capture_is_pcap(&rotator->capture)) {
        byte_buffer_add(&rotator->preamble, records->data, CAPTURE_HEADER_SIZE);
        walk->at = CAPTURE_HEADER_SIZE;
    }
    return WEIR_OK;
}

weir_status rotator_write(struct rotator *rotator, const struct byte_buffer *records,
                          weir_error *error)
{
    if (byte_buffer_check(records, error))
        return error->status;
    /* A file with no packet stays open, or an idle link would push out the files that have some. */
    if (rotator->is_live &&
        enter_period(rotator, output_rotation(rotator->output)->time, (int64_t)nanoseconds_now()) &&
        rotator->has_packet && start_next_file(rotator, error))
        return error->status;
    if (records->size == 0)
        return put(rotator, NULL, 0, error);

    struct walk walk = {0};
    if (start_walk(rotator, records, &walk, error))
        return error->status;
    for (uint32_t written = 0;; walk.count = 0) {
        const uint32_t from = walk.at;
        const enum walk_stop stop = rotator->capture.format->walk(&rotator->capture, &walk, error);
        if (stop == WALK_FAILED || cut_among(rotator, &walk, from, &written, error))
            return error->status;
        if (stop == WALK_AT_END)
            return put(rotator, records->data + written, records->size - written, error);
        if (take_definition(rotator, &walk, error))
            return error->status;
    }
}

void rotator_free(struct rotator *rotator)
{
    free(rotator->capture.interfaces);
    byte_buffer_free(&rotator->preamble);
    byte_buffer_free(&rotator->notes);
    byte_buffer_free(&rotator->columns);
}
