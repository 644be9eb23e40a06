/* An analysis in --stats-json. The total and every row of a table have the same keys. */
#include "cli/analysis/findings.h"
#include "cli/analysis/savings.h"
#include "cli/dedup_findings.h"

static void report_signed(json_t *object, const char *key, int64_t number)
{
    json_object_set_new(object, key, json_integer(number));
}

static json_t *report_tally(json_t *object, const weir_tally *tally)
{
    report_number(object, "packets", tally->packets);
    report_number(object, "bytes", tally->bytes);
    report_number(object, "duplicates", tally->duplicate_packets);
    report_number(object, "duplicate_bytes", tally->duplicate_bytes);
    report_number(object, "payload_bytes", tally->payload_bytes);
    report_number(object, "retransmitted_segments", tally->retransmitted_segments);
    report_number(object, "retransmitted_bytes", tally->retransmitted_bytes);
    report_number(object, "redundant_bytes", tally->redundant_bytes);
    report_number(object, "redundant_retransmitted_bytes", tally->redundant_retransmitted_bytes);
    report_number(object, "other_repeated_bytes", tally->other_repeated_bytes);
    report_number(object, "overhead_bytes", tally->overhead_bytes);
    report_signed(object, "net_saved_bytes", tally->net_saved_bytes);
    report_signed(object, "total_saved_bytes", bytes_saved(tally));
    return object;
}

static json_t *add_table(json_t *object, const char *key)
{
    json_t *table = json_array();
    return json_object_set_new(object, key, table) == 0 ? table : NULL;
}

static json_t *add_row(json_t *table)
{
    json_t *row = json_object();
    return json_array_append_new(table, row) == 0 ? row : NULL;
}

static void list_inputs(json_t *table, const struct options *options)
{
    for (size_t at = 0; at < options->input_count; at++)
        json_array_append_new(table, json_string(printable_text(options->inputs[at]).text));
}

static void list_caches(json_t *table, const weir_analysis_report *found)
{
    for (size_t at = 0; at < found->cache_count; at++) {
        json_t *row = add_row(table);
        report_number(row, "cache", found->caches[at].cache);
        report_number(row, "redundant_bytes", found->caches[at].redundant_bytes);
        report_signed(row, "net_saved_bytes", found->caches[at].net_saved_bytes);
        report_signed(row, "total_saved_bytes", bytes_saved_with_cache(found, at));
    }
}

static void list_lengths(json_t *table, const weir_analysis_report *found)
{
    for (size_t at = 0; at < found->length_count; at++) {
        json_t *row = add_row(table);
        report_number(row, "min_length", found->lengths[at].min_length);
        report_number(row, "max_length", found->lengths[at].max_length);
        report_number(row, "matches", found->lengths[at].matches);
        report_number(row, "bytes", found->lengths[at].bytes);
    }
}

static void list_services(json_t *table, const weir_analysis_report *found)
{
    for (size_t at = 0; at < found->service_count; at++) {
        json_t *row = add_row(table);
        json_object_set_new(row, "name", json_string(found->services[at].name));
        report_tally(row, &found->services[at].tally);
    }
}

static void list_interfaces(json_t *table, const weir_analysis_report *found,
                            const struct options *options)
{
    for (size_t at = 0; at < found->interface_count; at++) {
        const weir_interface_tally *interface = &found->interfaces[at];
        json_t *row = add_row(table);
        report_number(row, "interface", interface->interface);
        json_object_set_new(row, "name",
                            json_string(interface_name(options, interface->interface).text));
        report_tally(row, &interface->tally);
    }
}

static void list_bins(json_t *table, const weir_analysis_report *found)
{
    for (size_t at = 0; at < found->bin_count; at++) {
        json_t *row = add_row(table);
        report_number(row, "start_ns", (uint64_t)found->first_bin_time + at * found->bin_width);
        report_tally(row, &found->bins[at]);
    }
}

void report_analysis(const struct reading *reading, json_t *report)
{
    /* The table of ports can be large. */
    if (!reading->outputs.file[OUTPUT_REPORT])
        return;
    const weir_analysis_report *found = weir_analysis_get_report(reading->meters.analysis);
    list_inputs(add_table(report, "inputs"), reading->options);
    report_duplicates(reading->meters.dedup, report);
    report_tally(report, &found->total);
    report_number(report, "matches", found->matches);
    report_number(report, "cut_payloads", found->cut_packets);
    report_number(report, "flows_evicted", found->flows_evicted);
    report_number(report, "reference_cost", found->reference_cost);
    report_number(report, "first_reference_cost", found->first_reference_cost);
    report_number(report, "packet_cost", found->packet_cost);
    if (found->cache_count > 0)
        report_number(report, "cache", found->caches[found->cache_count - 1].cache);
    list_caches(add_table(report, "by_cache"), found);
    list_lengths(add_table(report, "match_lengths"), found);
    list_services(add_table(report, "by_port"), found);
    list_interfaces(add_table(report, "by_interface"), found, reading->options);
    report_number(report, "period_ns", found->bin_width);
    list_bins(add_table(report, "by_time"), found);
    json_object_set_new(report, "untimed", report_tally(json_object(), &found->untimed));
}
