#include "cli/metrics.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "cli/clock.h"
#include "cli/device_use.h"
#include "cli/latency.h"
#include "cli/text.h"

/* Enough to tell the inputs of a live run, but not a thousand files on every line. */
enum { MAX_INPUTS_NAMED = 8 };

struct page {
    FILE *file;
    const struct options *options;
    const char *family; /* of the samples that follow */
};

static void put_escaped(FILE *file, const char *name)
{
    /* A label must be UTF-8. This also leaves no line break to escape. */
    const struct printable printable = printable_text(name);
    for (const char *letter = printable.text; *letter; letter++) {
        if (*letter == '\\' || *letter == '"')
            fputc('\\', file);
        fputc(*letter, file);
    }
}

static void begin_family(struct page *page, const char *name, const char *type, const char *help)
{
    page->family = name;
    fprintf(page->file, "# HELP weir_%s %s\n# TYPE weir_%s %s\n", name, help, name, type);
}

/* A collector refuses equal series from two files, so each names its run's command and inputs. */
static void begin_sample(const struct page *page, const char *label, const char *value)
{
    const struct options *options = page->options;
    fprintf(page->file, "weir_%s{command=\"%s\",input=\"", page->family, options->command->name);
    for (size_t at = 0; at < options->input_count && at < MAX_INPUTS_NAMED; at++) {
        fputs(at > 0 ? " " : "", page->file);
        put_escaped(page->file, options->inputs[at]);
    }
    if (label) {
        fprintf(page->file, "\",%s=\"", label);
        put_escaped(page->file, value);
    }
    fputs("\"} ", page->file);
}

static void put_labelled(const struct page *page, const char *label, const char *value,
                         uint64_t number)
{
    begin_sample(page, label, value);
    fprintf(page->file, "%" PRIu64 "\n", number);
}

static void put_single(struct page *page, const char *name, const char *type, const char *help,
                       uint64_t number)
{
    begin_family(page, name, type, help);
    put_labelled(page, NULL, NULL, number);
}

static void put_counter(struct page *page, const char *name, const char *help, uint64_t number)
{
    put_single(page, name, "counter", help, number);
}

static void put_account(struct page *page, const struct meters *meters, const uint64_t *count)
{
    put_counter(page, "packets_received_total", "Packets that reached the inputs.",
                count[RECEIVED]);
    put_counter(page, "packets_filtered_total", "Packets that the filter rejected.",
                count[FILTERED]);
    put_counter(page, "duplicates_total", "Packets removed or marked as copies.",
                count[DUPLICATES]);

    begin_family(page, "packets_written_total", "counter",
                 "Packets, other than duplicates, that a sink took.");
    bool writes = option_is_set(page->options, OPTION_WRITE);
    if (writes || !meters->transmitter)
        put_labelled(page, "sink", writes ? "file" : "none", count[KEPT]);
    if (meters->transmitter)
        put_labelled(page, "sink", "tx", count[SENT]);

    begin_family(page, "drops_total", "counter", "Packets lost, by cause.");
    put_labelled(page, "cause", "capture", count[CAPTURE_DROPS]);
    put_labelled(page, "cause", "buffer", count[BUFFER_DROPS]);
    put_labelled(page, "cause", "transmit", count[TRANSMIT_DROPS]);

    put_counter(page, "packets_cut_total", "Packets captured with fewer bytes than they had.",
                count[CUT]);
    put_counter(page, "in_bytes_total", "Captured bytes of the packets read.", count[BYTES_IN]);
    if (!meters->transmitter)
        return;
    put_counter(page, "packets_unfit_total",
                "Transmit drops that were too long or too short for the output, or cut.",
                count[UNFIT_DROPS]);
    put_counter(page, "sent_bytes_total", "Bytes of the packets sent.", count[BYTES_SENT]);
}

static void put_savings(struct page *page, const weir_tally *total)
{
    put_counter(page, "analyzed_bytes_total",
                "Captured bytes of the packets that passed the filter.", total->bytes);
    put_counter(page, "duplicate_bytes_total", "Captured bytes of the duplicates.",
                total->duplicate_bytes);
    put_counter(page, "payload_bytes_total", "Payload of the packets that are not duplicates.",
                total->payload_bytes);
    put_counter(page, "retransmitted_bytes_total", "Payload that TCP sent again.",
                total->retransmitted_bytes);
    begin_family(page, "redundant_bytes_total", "counter", "Payload that matches cover, by kind.");
    put_labelled(page, "kind", "retransmitted", total->redundant_retransmitted_bytes);
    put_labelled(page, "kind", "other", total->other_repeated_bytes);
    put_counter(page, "overhead_bytes_total", "Bytes that a packet encoder would add.",
                total->overhead_bytes);
}

static void put_findings(struct page *page, const struct meters *meters)
{
    if (meters->finds_fingerprints)
        put_counter(page, "fingerprints_total", "Selected windows.",
                    weir_engine_counter(meters->engine, WEIR_FINGERPRINTS));
    if (meters->analysis) {
        const weir_tally total = weir_analysis_totals(meters->analysis);
        put_savings(page, &total);
    }
    if (!meters->dedup)
        return;
    put_counter(page, "ambiguous_total", "Repeats that may be the sender's own.",
                weir_dedup_count_kind(meters->dedup, WEIR_KIND_AMBIGUOUS));
    put_counter(page, "late_total", "Copies that came after the window, and were kept.",
                weir_dedup_count_kind(meters->dedup, WEIR_KIND_LATE));
    put_counter(page, "evicted_total", "Packets that the memory limit pushed out of the window.",
                weir_dedup_count(meters->dedup, WEIR_EVICTED));
}

static void put_latency(struct page *page, const weir_engine *engine)
{
    begin_family(page, "latency_seconds", "gauge",
                 "From arrival to the end of delivery, over the whole run.");
    for (size_t at = 0; at < PERCENTILE_COUNT; at++) {
        begin_sample(page, "percentile", percentiles[at].name);
        fprintf(page->file, "%.9f\n",
                seconds_of(weir_engine_latency(engine, percentiles[at].share)));
    }
}

static void put_devices(struct page *page, const weir_engine *engine)
{
    const struct device_uses uses = device_uses_of(engine);
    const struct device_use *const end = uses.each + uses.count;
    begin_family(page, "batches_total", "counter", "Batches that a device took.");
    for (const struct device_use *device = uses.each; device < end; device++)
        put_labelled(page, "device", device->name, device->taken);
    begin_family(page, "batches_redone_total", "counter",
                 "Batches that failed on a device, and were given to another.");
    for (const struct device_use *device = uses.each; device < end; device++)
        put_labelled(page, "device", device->name, device->redone);
    begin_family(page, "device_failed", "gauge", "1 once a device has been given up.");
    for (const struct device_use *device = uses.each; device < end; device++)
        put_labelled(page, "device", device->name, device->fault != NULL);
}

static void put_page(FILE *file, const struct metrics *metrics, const struct account *account,
                     bool is_running)
{
    struct page page = {.file = file, .options = metrics->options};
    put_single(&page, "running", "gauge", "1 until the run has ended.", is_running);
    put_single(&page, "start_time_seconds", "gauge", "When the run began, since 1970.",
               (uint64_t)metrics->start);
    put_account(&page, metrics->meters, account->count);
    put_findings(&page, metrics->meters);
    put_latency(&page, metrics->meters->engine);
    put_devices(&page, metrics->meters->engine);
}

static weir_status replace_file(const struct metrics *metrics, const struct account *account,
                                bool is_running, weir_error *error)
{
    /* Collectors read only *.prom. Unlike mkstemp's, this file gets the usual permissions. */
    const char *path = option_text(metrics->options, OPTION_METRICS_FILE);
    uint32_t salt = 0;
    if (getrandom(&salt, sizeof salt, GRND_NONBLOCK) < 0)
        salt = (uint32_t)getpid();
    char draft[PATH_MAX + 16];
    snprintf(draft, sizeof draft, "%.*s.%08" PRIx32, PATH_MAX, path, salt);
    FILE *file = fopen(draft, "wxe");
    if (!file)
        return weir_fail_errno(error, "cannot update %s", path);

    put_page(file, metrics, account, is_running);
    bool is_written = !ferror(file);
    if (fclose(file) == 0 && is_written && rename(draft, path) == 0)
        return WEIR_OK;
    weir_fail_errno(error, "cannot update %s", path);
    unlink(draft);
    return error->status;
}

void write_metrics(struct metrics *metrics, const struct account *account, bool is_running)
{
    weir_error error;
    bool has_failed = replace_file(metrics, account, is_running, &error) != WEIR_OK;
    if (has_failed && !metrics->is_failing)
        print_error(&error);
    metrics->is_failing = has_failed;
}
