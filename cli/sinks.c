#include "cli/sinks.h"

#include <string.h>
#include <sys/param.h>

#include "cli/failure.h"

/* The transmitter and the outputs that were asked for, served as one. */
struct sinks {
    weir_sink each[OUTPUT_COUNT + 1];
    size_t count;
    weir_sink hits;                    /* also among `each`; the only one that renders */
    weir_writer *writer[OUTPUT_COUNT]; /* by output; NULL but for a capture */
};

weir_capture_format capture_format_of(const struct options *options)
{
    return option_text(options, OPTION_FORMAT)
               ? (weir_capture_format)option_number(options, OPTION_FORMAT)
               : WEIR_FORMAT_AS_INPUT;
}

/* A live input has no format to keep, so there a name can ask for pcapng. */
static weir_capture_format format_of_output(const struct options *options, enum output_id id)
{
    const char *path = option_text(options, output_options[id]);
    const char *slash = strrchr(path, '/');
    const bool is_asked = output_is_live(options, id) && !option_text(options, OPTION_FORMAT) &&
                          strcasestr(slash ? slash : path, ".pcapng");
    return is_asked ? WEIR_FORMAT_PCAPNG : capture_format_of(options);
}

weir_status check_mark(const struct options *options, weir_error *error)
{
    if (!option_number(options, OPTION_MARK))
        return WEIR_OK;
    if (!option_text(options, OPTION_WRITE))
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "--mark needs a capture to write: -w FILE");
    if (capture_format_of(options) == WEIR_FORMAT_PCAP)
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "--mark writes pcapng comments, which --format pcap cannot hold");
    return WEIR_OK;
}

static weir_status add_capture(struct sinks *sinks, const struct reading *reading,
                               enum output_id id, weir_selection selection, weir_error *error)
{
    weir_output *output = reading->outputs.file[id];
    if (!output)
        return WEIR_OK;
    weir_status status = weir_writer_open(&sinks->writer[id], reading->source, output,
                                          format_of_output(reading->options, id), selection, error);
    if (status == WEIR_OK)
        sinks->each[sinks->count++] = weir_writer_sink(sinks->writer[id]);
    return status;
}

static weir_status open_sinks(struct sinks *sinks, const struct reading *reading, weir_error *error)
{
    weir_selection staying =
        option_number(reading->options, OPTION_MARK) ? WEIR_SELECT_ALL_MARKED : WEIR_SELECT_KEPT;
    /* First, so that a packet does not wait for a disk. */
    if (reading->transmitter)
        sinks->each[sinks->count++] = weir_transmitter_sink(reading->transmitter);
    if (add_capture(sinks, reading, OUTPUT_DATA, staying, error) != WEIR_OK ||
        add_capture(sinks, reading, OUTPUT_DUPS, WEIR_SELECT_DUPLICATES, error) != WEIR_OK)
        return error->status;
    if (reading->outputs.file[OUTPUT_EXPLAIN])
        sinks->each[sinks->count++] = weir_explain_sink(reading->outputs.file[OUTPUT_EXPLAIN]);
    if (reading->outputs.file[OUTPUT_FINGERPRINTS])
        sinks->each[sinks->count++] = sinks->hits =
            weir_hit_sink(reading->outputs.file[OUTPUT_FINGERPRINTS],
                          (weir_hit_format)option_number(reading->options, OPTION_HIT_FORMAT));
    return WEIR_OK;
}

static size_t render_hits(void *context, const weir_results *results, void *out)
{
    const struct sinks *sinks = context;
    return sinks->hits.render(sinks->hits.context, results, out);
}

static weir_status deliver_to_each(void *context, const weir_results *results, const void *rendered,
                                   size_t rendered_size, weir_error *error)
{
    const struct sinks *sinks = context;
    for (const weir_sink *sink = sinks->each; sink < sinks->each + sinks->count; sink++)
        if (sink->deliver(sink->context, results, rendered, rendered_size, error) != WEIR_OK)
            return error->status;
    return WEIR_OK;
}

static weir_status close_sinks(struct sinks *sinks, struct written *written, weir_status status,
                               weir_error *error)
{
    for (enum output_id id = 0; id < OUTPUT_COUNT; id++) {
        if (!sinks->writer[id])
            continue;
        /* Both captures lack the same blocks, so a sum would count those twice. */
        const uint64_t notes = weir_writer_count(sinks->writer[id], WEIR_NOTES_LEFT_OUT);
        written->notes_left_out = MAX(written->notes_left_out, notes);
        written->files += weir_writer_count(sinks->writer[id], WEIR_FILES_WRITTEN);
        weir_error closing;
        if (weir_writer_close(sinks->writer[id], &closing) != WEIR_OK)
            status = first_failure(status, error, &closing);
    }
    return status;
}

weir_status run_into_sinks(const struct reading *reading, sink_filler *fill,
                           struct written *written, weir_error *error)
{
    struct sinks sinks = {0};
    weir_status status = open_sinks(&sinks, reading, error);
    const weir_sink all = {
        .context = &sinks,
        .deliver = deliver_to_each,
        .render = sinks.hits.render ? render_hits : NULL,
        .bytes_per_hit = sinks.hits.bytes_per_hit,
    };
    if (status == WEIR_OK)
        status = fill(reading, sinks.count > 0 ? &all : NULL, error);
    return close_sinks(&sinks, written, status, error);
}
