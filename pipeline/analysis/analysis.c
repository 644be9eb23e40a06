/* The sink of a deduplicating run, which counts each packet and passes its payload on. */
#include <pthread.h>
#include <sys/param.h>

#include "pipeline/analysis/outline.h"
#include "pipeline/analysis/payloads.h"
#include "pipeline/dedup/dedup.h"
#include "pipeline/engine.h"
#include "pipeline/match/options.h"
#include "pipeline/stages/dedup.h"

enum { ANALYSIS_SELECT_BITS = 5 };

/* Packets are outlined a group at a time, so that their trips to the flow table overlap. */
enum { GROUP = 32 };

struct weir_analysis {
    struct figures *figures; /* of the latest run, or NULL */
    weir_analysis_report report;
    pthread_mutex_t lock; /* for `totals` */
    weir_tally totals;
};

struct intake {
    weir_analysis *analysis;
    weir_dedup *dedup;
    struct flows flows;
    struct payloads *payloads;
};

static void publish(weir_analysis *analysis, weir_tally totals)
{
    pthread_mutex_lock(&analysis->lock);
    analysis->totals = totals;
    pthread_mutex_unlock(&analysis->lock);
}

/* Cuts the parts to the bytes that were captured, and counts those. */
static uint32_t keep_captured(struct resent *resent, uint32_t captured)
{
    while (resent->count > 0 && resent->parts[resent->count - 1].begin >= captured)
        resent->count--;
    uint32_t bytes = 0;
    for (struct sequence_range *part = resent->parts; part < resent->parts + resent->count;
         part++) {
        part->end = MIN(part->end, captured);
        bytes += part->end - part->begin;
    }
    return bytes;
}

static weir_status take_packet(struct intake *intake, const weir_results *results, uint32_t i,
                               const struct outline *outline, weir_error *error)
{
    const weir_packets *packets = results->packets;
    struct figures *figures = intake->analysis->figures;
    const struct label label = {
        packets->time[i],
        outline->service & ((1U << SERVICE_BITS) - 1),
        (uint8_t)MIN(packets->interface[i], WEIR_ANALYSIS_INTERFACES - 1),
    };
    const uint32_t length = packets->length[i];
    if (results->verdicts[i].is_duplicate) {
        figures_add(figures, label, &(weir_tally){1, length, 1, .duplicate_bytes = length});
        return WEIR_OK;
    }

    const uint32_t size = outline->payload.end - outline->payload.begin;
    const weir_tally part = {1, length, .payload_bytes = size,
                             .overhead_bytes = WEIR_LINK_USUAL_GROWTH,
                             .net_saved_bytes = -WEIR_LINK_USUAL_GROWTH};
    figures_add(figures, label, &part);
    figures->cut_packets += outline->is_cut;

    struct resent resent;
    resent.count = 0;
    if (outline->has_segment)
        flows_carry(&intake->flows, &outline->segment, &resent);
    if (resent.count > 0)
        figures_add(figures, label,
                    &(weir_tally){.retransmitted_segments = 1,
                                  .retransmitted_bytes = keep_captured(&resent, size)});
    const uint8_t *payload = packets->data + packets->offset[i] + outline->payload.begin;
    return payloads_add(intake->payloads, label, payload, size, &resent, error);
}

static void outline_group(const struct intake *intake, const weir_packets *packets, uint32_t first,
                          uint32_t count, struct outline *outlines)
{
    for (uint32_t i = 0; i < count; i++) {
        if (first + i + GROUP < packets->count)
            __builtin_prefetch(packets->data + packets->offset[first + i + GROUP] + 16);
        outline_packet(&outlines[i], packets, first + i, &intake->dedup->secret);
        if (outlines[i].has_segment)
            __builtin_prefetch(flows_chain(&intake->flows, outlines[i].segment.flow));
    }
    for (uint32_t i = 0; i < count; i++)
        if (outlines[i].has_segment)
            __builtin_prefetch(
                &intake->flows.table[*flows_chain(&intake->flows, outlines[i].segment.flow)], 1);
}

static weir_status deliver(void *context, const weir_results *results, const void *rendered,
                           size_t rendered_size, weir_error *error)
{
    (void)rendered, (void)rendered_size;
    struct intake *intake = context;
    const weir_packets *packets = results->packets;
    for (uint32_t first = 0; first < packets->count; first += GROUP) {
        struct outline outlines[GROUP];
        const uint32_t count = MIN(GROUP, packets->count - first);
        outline_group(intake, packets, first, count, outlines);
        for (uint32_t i = 0; i < count; i++)
            if (packets->keep[first + i] &&
                take_packet(intake, results, first + i, &outlines[i], error))
                return error->status;
    }
    const weir_status status = payloads_collect(intake->payloads, error);
    publish(intake->analysis, figures_total(intake->analysis->figures));
    return status;
}

static weir_status run_both_jobs(struct intake *intake, const struct job *job,
                                 const weir_match_options *options, weir_error *error)
{
    if (payloads_open(&intake->payloads, intake->analysis->figures, job, options, error))
        return error->status;
    const weir_status status = run_dedup(*job, intake->dedup, error);
    /* A failed search spoils the figures, which matters more than damage in the input. */
    const uint64_t start = nanoseconds_now();
    const weir_status searched = payloads_close(intake->payloads, error);
    counter_add(job->counters, WEIR_RUN_NANOSECONDS, nanoseconds_now() - start);
    return searched != WEIR_OK ? searched : status;
}

static void make_report(weir_analysis *analysis, const struct flows *flows,
                        const weir_match_options *options, struct counters *counters)
{
    weir_analysis_report *report = &analysis->report;
    *report = figures_report(analysis->figures, options->cache);
    report->flows_evicted = flows->evicted;
    publish(analysis, report->total);
    counter_set(counters, WEIR_PAYLOAD_BYTES, report->total.payload_bytes);
    counter_set(counters, WEIR_MATCHES, report->matches);
    counter_set(counters, WEIR_REDUNDANT_BYTES, report->total.redundant_bytes);
}

static void start_afresh(weir_analysis *analysis)
{
    figures_destroy(analysis->figures);
    analysis->figures = NULL;
    analysis->report = (weir_analysis_report){0};
    publish(analysis, (weir_tally){0});
}

weir_status weir_engine_analyze(weir_engine *engine, weir_dedup *dedup,
                                const weir_match_options *options, weir_source *source,
                                weir_analysis *analysis, weir_error *error)
{
    struct intake intake = {analysis, .dedup = dedup};
    const weir_sink sink = {&intake, .deliver = deliver};
    struct job job = {0};
    weir_match_options chosen;
    start_afresh(analysis);
    if (match_options_choose(&chosen, options, ANALYSIS_SELECT_BITS, error) ||
        source_check_unused(source, BLOCKS_OF_PACKETS, error) ||
        engine_plan_job(engine, source, &sink, &job, error))
        return error->status;

    /* One thread follows the flows, and that bounds the run with or without a GPU. */
    if (job.backend == WEIR_BACKEND_AUTO)
        job.backend = WEIR_BACKEND_CPU;

    weir_status status;
    if (flows_open(&intake.flows, DEFAULT_FLOW_BITS) && (analysis->figures = figures_create())) {
        status = run_both_jobs(&intake, &job, &chosen, error);
        make_report(analysis, &intake.flows, &chosen, job.counters);
    } else {
        status = weir_fail_errno(error, "cannot hold the analysis's tables");
    }
    flows_close(&intake.flows);
    return status;
}

weir_status weir_analysis_create(weir_analysis **analysis, weir_error *error)
{
    *analysis = malloc(sizeof **analysis);
    if (!*analysis)
        return weir_fail_errno(error, "cannot create an analysis");
    **analysis = (weir_analysis){.lock = PTHREAD_MUTEX_INITIALIZER};
    return WEIR_OK;
}

weir_tally weir_analysis_totals(const weir_analysis *analysis)
{
    pthread_mutex_t *lock = (pthread_mutex_t *)&analysis->lock;
    pthread_mutex_lock(lock);
    const weir_tally totals = analysis->totals;
    pthread_mutex_unlock(lock);
    return totals;
}

const weir_analysis_report *weir_analysis_get_report(const weir_analysis *analysis)
{
    return &analysis->report;
}

void weir_analysis_destroy(weir_analysis *analysis)
{
    if (analysis)
        figures_destroy(analysis->figures);
    free(analysis);
}
