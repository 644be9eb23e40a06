/* Writes the chosen packets of each block as a capture.
 *
 * What stays as it is goes out from the block's own memory, a run of records at a time. What
 * changes is made in a buffer. One gathering write then takes both. */
#include <weir/writer.h>

#include <stdlib.h>
#include <sys/uio.h>

#include "io/output.h"
#include "io/recorder.h"
#include "io/retimer.h"
#include "io/rotator.h"
#include "io/source.h"
#include "io/writer_comment.h"
#include "io/writer_pcap.h"

/* The kernel spends longer on one more part of a write than it takes to copy this much. */
enum { MIN_PART = 1024 };

struct weir_writer {
    const weir_source *source;
    weir_output *output;
    weir_selection selection;
    weir_status (*add_block)(weir_writer *writer, const struct block *block,
                             const weir_verdict *verdicts, weir_error *error);
    struct pcap_converter converter; /* its `input` serves every format */
    bool writes_pcap, has_delivered, has_begun, has_failed;
    _Atomic uint64_t packets_written, notes_left_out, files_written;
    struct rotator rotator;    /* in use if it has an output */
    struct retimer retimer;    /* in use if it has a loop */
    struct recorder *recorder; /* for a source that has no records or interfaces of its own */

    /* The next write. A part with no address stands for the next bytes of `encoded`. */
    struct byte_buffer encoded, parts;
    size_t encoded_in_parts;
    uint32_t packets_added;
};

static void add_part(weir_writer *writer, const uint8_t *bytes, size_t size)
{
    if (size > 0)
        byte_buffer_add(&writer->parts, &(struct iovec){(void *)bytes, size}, sizeof(struct iovec));
}

static void end_encoded_part(weir_writer *writer)
{
    add_part(writer, NULL, writer->encoded.size - writer->encoded_in_parts);
    writer->encoded_in_parts = writer->encoded.size;
}

static void add_run(weir_writer *writer, const struct block *block, uint32_t from, uint32_t to)
{
    if (from == to)
        return;
    /* The rotator reads the records, so it needs them in one piece. */
    if (to - from < MIN_PART || writer->rotator.output) {
        byte_buffer_add(&writer->encoded, block->packets.data + from, to - from);
        return;
    }
    end_encoded_part(writer);
    add_part(writer, block->packets.data + from, to - from);
}

static weir_status write_parts(weir_writer *writer, weir_error *error)
{
    struct iovec *parts = (struct iovec *)writer->parts.data;
    const size_t count = writer->parts.size / sizeof *parts;
    uint8_t *encoded = writer->encoded.data;
    for (size_t i = 0; i < count; i++) {
        if (!parts[i].iov_base) {
            parts[i].iov_base = encoded;
            encoded += parts[i].iov_len;
        }
    }
    return weir_output_write_parts(writer->output, parts, count, error);
}

static weir_status flush(weir_writer *writer, weir_error *error)
{
    end_encoded_part(writer);
    if (byte_buffer_check(&writer->encoded, error) || byte_buffer_check(&writer->parts, error))
        return error->status;
    if (writer->rotator.output ? rotator_write(&writer->rotator, &writer->encoded, error)
                               : write_parts(writer, error))
        return error->status;
    writer->has_begun |= writer->parts.size > 0;
    writer->files_written = writer->has_begun + writer->rotator.rotations;
    writer->packets_written += writer->packets_added;
    writer->notes_left_out = writer->converter.notes_left_out;
    writer->encoded.size = writer->encoded_in_parts = writer->parts.size = 0;
    writer->packets_added = 0;
    return WEIR_OK;
}

/* A chain clears a duplicate's `keep`, so only its verdict tells it from a filtered packet. */
static bool is_chosen(weir_selection selection, const weir_packets *packets,
                      const weir_verdict *verdicts, uint32_t i)
{
    if (verdicts[i].is_duplicate)
        return selection != WEIR_SELECT_KEPT;
    return packets->keep[i] && selection != WEIR_SELECT_DUPLICATES;
}

static void add_marked(weir_writer *writer, struct pcapng_block record, uint64_t number,
                       weir_verdict verdict)
{
    char comment[MAX_COMMENT];
    const bool is_renumbered =
        writer->rotator.output || number != writer->packets_written + writer->packets_added;
    print_comment(comment, number, is_renumbered, verdict);
    encode_commented(&writer->encoded, record, comment);
}

static weir_status copy_pcap(weir_writer *writer, const struct block *block,
                             const weir_verdict *verdicts, weir_error *error)
{
    (void)error;
    const weir_packets packets = block->packets;
    const weir_selection selection = writer->selection;
    const uint32_t header_size = writer->converter.input.record_header_size;
    if (!writer->has_begun)
        byte_buffer_add(&writer->encoded, writer->source->capture_header, CAPTURE_HEADER_SIZE);
    uint32_t run = block->data_begin;
    writer->packets_added = packets.count;
    for (uint32_t i = 0; i < packets.count; i++) {
        if (is_chosen(selection, &packets, verdicts, i))
            continue;
        add_run(writer, block, run, packets.offset[i] - header_size);
        run = packets.offset[i] + packets.length[i];
        writer->packets_added--;
    }
    add_run(writer, block, run, block->data_end);
    return WEIR_OK;
}

/* Among the blocks from `at` to `end`, which are not packets, marks each section's length as
 * unknown. Gives where the run that began at `run` now begins. */
static uint32_t forget_section_lengths(weir_writer *writer, const struct block *block, uint32_t run,
                                       uint32_t at, uint32_t end)
{
    enum { SECTION_LENGTH_AT = 16 };
    bool *is_swapped = &writer->converter.input.is_swapped;
    while (at < end) {
        const struct pcapng_block other = pcapng_block_at(block->packets.data + at, *is_swapped);
        *is_swapped = other.is_swapped;
        if (other.type == SECTION_HEADER) {
            add_run(writer, block, run, at + SECTION_LENGTH_AT);
            byte_buffer_add(&writer->encoded, &(int64_t){-1}, sizeof(int64_t));
            run = at + SECTION_LENGTH_AT + (uint32_t)sizeof(int64_t);
        }
        at += other.size;
    }
    return run;
}

static weir_status copy_pcapng(weir_writer *writer, const struct block *block,
                               const weir_verdict *verdicts, weir_error *error)
{
    (void)error;
    const weir_packets packets = block->packets;
    const weir_selection selection = writer->selection;
    uint32_t run = block->data_begin;
    uint32_t at = run;
    for (uint32_t i = 0; i < packets.count; i++) {
        const uint32_t begin = pcapng_packet_begin(&packets, i);
        if (at != begin)
            run = forget_section_lengths(writer, block, run, at, begin);
        const struct pcapng_block record = pcapng_packet_block(&packets, i);
        at = begin + record.size;

        const bool is_written = is_chosen(selection, &packets, verdicts, i);
        const bool is_marked = selection == WEIR_SELECT_ALL_MARKED && verdicts[i].is_duplicate &&
                               record.type != SIMPLE_PACKET;
        writer->packets_added += is_written;
        if (is_written && !is_marked)
            continue;
        add_run(writer, block, run, begin);
        run = at;
        if (is_written)
            add_marked(writer, record, packets.first_number + i, verdicts[i]);
    }
    run = forget_section_lengths(writer, block, run, at, block->data_end);
    add_run(writer, block, run, block->data_end);
    return WEIR_OK;
}

/* A new capture keeps the input's byte order, since some link headers are in it. */
static void add_section(weir_writer *writer)
{
    writer->encoded.is_swapped = writer->converter.input.is_swapped;
    encode_block_end(&writer->encoded, encode_section_start(&writer->encoded));
}

static weir_status convert_to_pcapng(weir_writer *writer, const struct block *block,
                                     const weir_verdict *verdicts, weir_error *error)
{
    const weir_packets *packets = &block->packets;
    const struct capture *input = &writer->converter.input;
    if (!writer->has_begun) {
        const struct live_input *live = writer->source->live_inputs;
        add_section(writer);
        for (uint32_t id = 0; id < input->interface_count; id++)
            encode_interface(&writer->encoded, &input->interfaces[id], live ? live[id].name : NULL);
    }
    struct byte_buffer plain = {.is_swapped = writer->encoded.is_swapped};
    for (uint32_t i = 0; i < packets->count; i++) {
        if (!is_chosen(writer->selection, packets, verdicts, i))
            continue;
        const bool is_marked =
            writer->selection == WEIR_SELECT_ALL_MARKED && verdicts[i].is_duplicate;
        writer->packets_added++;
        plain.size = 0;
        const uint16_t id = packets->interface[i];
        encode_enhanced_packet(is_marked ? &plain : &writer->encoded, &input->interfaces[id], id,
                               packets, i);
        if (plain.size > 0)
            add_marked(writer, pcapng_block_at(plain.data, plain.is_swapped),
                       packets->first_number + i, verdicts[i]);
    }
    weir_status status = byte_buffer_check(&plain, error);
    byte_buffer_free(&plain);
    return status;
}

static weir_status convert_to_pcap(weir_writer *writer, const struct block *block,
                                   const weir_verdict *verdicts, weir_error *error)
{
    const weir_packets *packets = &block->packets;
    struct pcap_converter *converter = &writer->converter;
    uint32_t i = 0;
    for (uint32_t at = block->data_begin; at < block->data_end;) {
        const struct pcapng_block record =
            pcapng_block_at(packets->data + at, converter->input.is_swapped);
        weir_status status = WEIR_OK;
        if (i == packets->count || at != pcapng_packet_begin(packets, i)) {
            status = pcap_convert_other(converter, record, error);
        } else if (is_chosen(writer->selection, packets, verdicts, i++)) {
            status = pcap_convert_packet(converter, &writer->encoded, packets, i - 1, error);
            writer->packets_added++;
        }
        if (status != WEIR_OK)
            return status;
        at += record.size;
    }
    return WEIR_OK;
}

static weir_status encode_live_pcap(weir_writer *writer, const struct block *block,
                                    const weir_verdict *verdicts, weir_error *error)
{
    (void)error;
    const weir_packets packets = block->packets;
    const struct interface *interface = writer->converter.input.interfaces;
    if (!writer->has_begun)
        encode_pcap_header(&writer->encoded, interface);
    for (uint32_t i = 0; i < packets.count; i++) {
        if (is_chosen(writer->selection, &packets, verdicts, i)) {
            encode_pcap_packet(&writer->encoded, interface, &packets, i);
            writer->packets_added++;
        }
    }
    return WEIR_OK;
}

static weir_status add_and_flush(weir_writer *writer, const struct block *block,
                                 const weir_verdict *verdicts, weir_error *error)
{
    if (!verdicts && block->packets.count > 0)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "a capture writer needs verdicts");
    if (writer->retimer.loop) {
        if (retimer_copy(&writer->retimer, block, error))
            return error->status;
        block = &writer->retimer.copy;
    }
    if (writer->recorder && recorder_copy(writer->recorder, &block, error))
        return error->status;
    return writer->add_block(writer, block, verdicts, error) ? error->status : flush(writer, error);
}

static weir_status deliver(void *context, const weir_results *results, const void *rendered,
                           size_t rendered_size, weir_error *error)
{
    (void)rendered;
    (void)rendered_size;
    weir_writer *writer = context;
    if (results->part > 0)
        return WEIR_OK;
    const struct block *block = (const struct block *)results->packets;
    writer->converter.notes_left_out += block->notes_left_out;
    const weir_status status = add_and_flush(writer, block, results->verdicts, error);
    writer->has_delivered = true;
    writer->has_failed |= status != WEIR_OK;
    return status;
}

weir_sink weir_writer_sink(weir_writer *writer)
{
    return (weir_sink){.context = writer, .deliver = deliver};
}

static weir_status prepare_for_capture(weir_writer *writer, weir_capture_format format,
                                       weir_error *error)
{
    const uint8_t *header = writer->source->capture_header;
    if ((!header && recorder_create(&writer->recorder, &header, error)) ||
        capture_start(&writer->converter.input, header, error))
        return error->status;
    const bool reads_pcap = capture_is_pcap(&writer->converter.input);
    writer->writes_pcap = format == WEIR_FORMAT_AS_INPUT ? reads_pcap : format == WEIR_FORMAT_PCAP;
    if (reads_pcap)
        writer->add_block = writer->writes_pcap ? copy_pcap : convert_to_pcapng;
    else
        writer->add_block = writer->writes_pcap ? convert_to_pcap : copy_pcapng;
    /* The one way that takes its times from the columns alone needs no copy. */
    if (writer->add_block != convert_to_pcapng)
        writer->retimer.loop = loop_of(writer->source);
    return WEIR_OK;
}

static weir_status prepare_for_live(weir_writer *writer, weir_capture_format format,
                                    weir_error *error)
{
    const struct live_input *inputs = writer->source->live_inputs;
    const size_t count = writer->source->live_input_count;
    writer->writes_pcap = format == WEIR_FORMAT_AS_INPUT ? count == 1 : format == WEIR_FORMAT_PCAP;
    writer->add_block = writer->writes_pcap ? encode_live_pcap : convert_to_pcapng;
    for (size_t i = 0; i < count; i++) {
        if (writer->writes_pcap && inputs[i].link_type != inputs[0].link_type)
            return weir_fail(error, WEIR_ERROR_ARGUMENT,
                             "pcap cannot hold both %s and %s, whose link types differ; "
                             "write pcapng instead",
                             inputs[0].name, inputs[i].name);
        const struct interface interface = {
            .link_type = inputs[i].link_type,
            .time_resolution = 9,
            .fcs_bytes = UNKNOWN_FCS,
            .snap_length = CAPTURE_USUAL_SNAP_LENGTH,
            .tick_nanoseconds = 1,
        };
        if (capture_add_interface(&writer->converter.input, &interface, error))
            return error->status;
    }
    return WEIR_OK;
}

static void free_writer(weir_writer *writer)
{
    retimer_free(&writer->retimer);
    recorder_destroy(writer->recorder);
    rotator_free(&writer->rotator);
    byte_buffer_free(&writer->encoded);
    byte_buffer_free(&writer->parts);
    free(writer->converter.input.interfaces);
    free(writer);
}

weir_status weir_writer_open(weir_writer **writer, const weir_source *source, weir_output *output,
                             weir_capture_format format, weir_selection selection,
                             weir_error *error)
{
    *writer = NULL;
    if ((unsigned)format > WEIR_FORMAT_AS_INPUT || (unsigned)selection > WEIR_SELECT_ALL_MARKED)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "no such capture format or selection");
    if (format == WEIR_FORMAT_PCAP && selection == WEIR_SELECT_ALL_MARKED)
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "marking needs pcapng, since pcap has no comments");
    if (selection == WEIR_SELECT_ALL_MARKED)
        format = WEIR_FORMAT_PCAPNG;
    if (source->gives != BLOCKS_OF_PACKETS)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "the source is not a capture");

    weir_writer *opened = malloc(sizeof *opened);
    if (!opened)
        return weir_fail_errno(error, "cannot write %s", weir_output_path(output));
    *opened = (weir_writer){.source = source, .output = output, .selection = selection};
    if (output_rotation(output))
        opened->rotator = (struct rotator){.output = output, .is_live = source->live_inputs};
    if (source->live_inputs ? prepare_for_live(opened, format, error)
                            : prepare_for_capture(opened, format, error)) {
        free_writer(opened);
        return error->status;
    }
    *writer = opened;
    return WEIR_OK;
}

uint64_t weir_writer_count(const weir_writer *writer, weir_writer_counter counter)
{
    if (counter == WEIR_PACKETS_WRITTEN)
        return writer->packets_written;
    if (counter == WEIR_FILES_WRITTEN)
        return writer->files_written;
    return counter == WEIR_NOTES_LEFT_OUT ? writer->notes_left_out : 0;
}

weir_status weir_writer_close(weir_writer *writer, weir_error *error)
{
    if (!writer)
        return WEIR_OK;
    /* Only pcapng input can leave the output with no header. A run that was refused, or that never
     * began, leaves no byte. */
    weir_status status = WEIR_OK;
    if (writer->has_delivered && !writer->has_begun && !writer->has_failed) {
        if (writer->writes_pcap)
            pcap_convert_nothing(&writer->converter, &writer->encoded);
        else
            add_section(writer);
        status = flush(writer, error);
    }
    if (status == WEIR_OK)
        status = output_end_stream(writer->output, error);
    free_writer(writer);
    return status;
}
