#include "cli/chain_findings.h"

#include <stdio.h>

#include "cli/dedup_findings.h"
#include "cli/fingerprint.h"
#include "cli/text.h"

static uint64_t packets_admitted(const weir_engine *engine)
{
    return weir_engine_counter(engine, WEIR_PACKETS_IN) -
           weir_engine_counter(engine, WEIR_PACKETS_FILTERED);
}

static uint64_t packets_left(const struct reading *reading)
{
    return packets_admitted(reading->engine) - reading->account.count[DUPLICATES];
}

static uint64_t packets_out(const struct reading *reading)
{
    return option_is_set(reading->options, OPTION_MARK) ? packets_admitted(reading->engine)
                                                        : packets_left(reading);
}

static const char *fate_of_kept(const struct reading *reading)
{
    if (option_text(reading->options, OPTION_WRITE))
        return "out";
    return reading->transmitter ? "to send" : "would stay";
}

static void print_totals(const struct reading *reading, const weir_dedup *dedup)
{
    const weir_engine *engine = reading->engine;
    const uint64_t filtered = weir_engine_counter(engine, WEIR_PACKETS_FILTERED);
    fprintf(stderr,
            "%s in, %s: ", count_of(weir_engine_counter(engine, WEIR_PACKETS_IN), "packet").text,
            size_of(weir_engine_counter(engine, WEIR_BYTES_IN)).text);
    if (filtered > 0)
        fprintf(stderr, "%s filtered out, ", number_of(filtered).text);
    fprintf(stderr, "%s %s", number_of(packets_out(reading)).text, fate_of_kept(reading));
    if (dedup) {
        const uint64_t duplicates = weir_dedup_count(dedup, WEIR_DUPLICATES);
        fprintf(stderr, ", %s %s(%s)", count_of(duplicates, "duplicate").text,
                option_is_set(reading->options, OPTION_MARK) ? "marked among them " : "",
                share_of(duplicates, packets_admitted(engine)).text);
    }
    fputc('\n', stderr);
}

static void print_fingerprints(const struct reading *reading, bool is_first)
{
    const weir_engine *engine = reading->engine;
    fprintf(stderr, "%s in %s of %s\n",
            count_of(weir_engine_counter(engine, WEIR_FINGERPRINTS), "fingerprint").text,
            size_of(weir_engine_counter(engine, WEIR_PAYLOAD_BYTES)).text,
            count_of(is_first ? packets_admitted(engine) : packets_left(reading), "packet").text);
}

static void print_notes_left_out(const struct options *options, uint64_t count)
{
    fprintf(stderr, "%s left out: ", count_of(count, "pcapng note").text);
    if (capture_format_of(options) == WEIR_FORMAT_PCAP) {
        fputs("pcap has no comments, names, statistics or secrets\n", stderr);
        return;
    }
    const bool merges = options->input_count > 1;
    if (rotates(options))
        fprintf(stderr, "a rotated file repeats only the latest secrets and names%s",
                merges ? "; " : "\n");
    if (merges || !rotates(options))
        fputs("a merge drops custom blocks that forbid copying, and statistics of no interface\n",
              stderr);
}

static void print_written(const struct options *options, const struct written *written)
{
    if (written->notes_left_out > 0)
        print_notes_left_out(options, written->notes_left_out);
    if (rotates(options))
        fprintf(stderr, "%s written\n", count_of(written->files, "file").text);
}

void print_chain(const struct reading *reading)
{
    const struct chain *chain = reading->context;
    print_totals(reading, chain->dedup);
    if (chain->dedup)
        print_duplicates(chain->dedup);
    if (chain->stages.ids & FINGERPRINT)
        print_fingerprints(reading, chain->stages.each[0]->id == FINGERPRINT);
    print_written(reading->options, &chain->written);
}

static json_t *names_json(const struct stage_list *stages)
{
    json_t *names = json_array();
    for (size_t at = 0; at < stages->count; at++)
        json_array_append_new(names, json_string(stages->each[at]->name));
    return names;
}

void report_chain(const struct reading *reading, json_t *report)
{
    const struct chain *chain = reading->context;
    if (reading->options->command->id == RUN)
        json_object_set_new(report, "stages", names_json(&chain->stages));
    report_number(report, "packets_out", packets_out(reading));
    if (chain->dedup)
        report_duplicates(chain->dedup, report);
    if (chain->stages.ids & FINGERPRINT)
        report_fingerprints(reading->engine, report);
    report_number(report, "notes_left_out", chain->written.notes_left_out);
    if (rotates(reading->options))
        report_number(report, "files_written", chain->written.files);
}
