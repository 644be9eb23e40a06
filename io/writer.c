/* The capture writer: chooses a way to draft its source's blocks, and writes the drafts. */
#include <weir/writer.h>

#include <stdlib.h>

#include "io/output.h"
#include "io/recorder.h"
#include "io/retimer.h"
#include "io/rotator.h"
#include "io/writer_draft.h"

struct weir_writer {
    weir_output *output;
    struct draft draft;
    draft_way *way;
    bool writes_pcap, has_delivered, has_failed;
    _Atomic uint64_t packets_written, notes_left_out, files_written;
    struct rotator rotator;    /* in use if it has an output */
    struct retimer retimer;    /* in use if it has a loop */
    struct recorder *recorder; /* for a source that has no records or interfaces of its own */
};

static weir_status flush(weir_writer *writer, weir_error *error)
{
    struct draft *draft = &writer->draft;
    if (draft->is_rotated ? rotator_write(&writer->rotator, &draft->out.made, error)
                          : gather_write(&draft->out, writer->output, error))
        return error->status;
    draft->has_begun |= !gather_is_empty(&draft->out);
    gather_clear(&draft->out);
    writer->files_written = draft->has_begun + writer->rotator.rotations;
    writer->packets_written = draft->packets;
    writer->notes_left_out = draft->converter.notes_left_out + writer->rotator.notes_left_out;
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
    if (writer->way(&writer->draft, block, verdicts, error) == WEIR_OK)
        return flush(writer, error);
    /* The packets before one that is refused are written, wherever the batch began. */
    weir_error later;
    if (writer->draft.packets > writer->packets_written && flush(writer, &later))
        *error = later;
    return error->status;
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
    writer->draft.converter.notes_left_out += block->notes_left_out;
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
    const uint8_t *header = writer->draft.source->capture_header;
    if ((!header && recorder_create(&writer->recorder, &header, error)) ||
        capture_start(&writer->draft.converter.input, header, error))
        return error->status;
    const bool reads_pcap = capture_is_pcap(&writer->draft.converter.input);
    writer->writes_pcap = format == WEIR_FORMAT_AS_INPUT ? reads_pcap : format == WEIR_FORMAT_PCAP;
    if (reads_pcap)
        writer->way = writer->writes_pcap ? draft_pcap_copy : draft_pcapng_from_packets;
    else
        writer->way = writer->writes_pcap ? draft_pcap_from_pcapng : draft_pcapng_copy;
    /* The one way that takes its times from the columns alone needs no copy. */
    if (writer->way != draft_pcapng_from_packets)
        writer->retimer.loop = loop_of(writer->draft.source);
    return WEIR_OK;
}

static weir_status prepare_for_live(weir_writer *writer, weir_capture_format format,
                                    weir_error *error)
{
    const struct live_input *inputs = writer->draft.source->live_inputs;
    const size_t count = writer->draft.source->live_input_count;
    writer->writes_pcap = format == WEIR_FORMAT_AS_INPUT ? count == 1 : format == WEIR_FORMAT_PCAP;
    writer->way = writer->writes_pcap ? draft_pcap_from_live : draft_pcapng_from_packets;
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
        if (capture_add_interface(&writer->draft.converter.input, &interface, error))
            return error->status;
    }
    return WEIR_OK;
}

static void free_writer(weir_writer *writer)
{
    retimer_free(&writer->retimer);
    recorder_destroy(writer->recorder);
    rotator_free(&writer->rotator);
    gather_free(&writer->draft.out);
    free(writer->draft.converter.input.interfaces);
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
    const bool rotates = output_rotation(output);
    /* The rotator reads the records, so it needs them in one piece. */
    *opened = (weir_writer){
        .output = output,
        .draft = {source, selection, .out.copies_all = rotates, .is_rotated = rotates},
    };
    if (rotates)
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
    if (writer->has_delivered && !writer->draft.has_begun && !writer->has_failed) {
        draft_empty_capture(&writer->draft, writer->writes_pcap);
        status = flush(writer, error);
    }
    if (status == WEIR_OK)
        status = output_end_stream(writer->output, error);
    free_writer(writer);
    return status;
}
