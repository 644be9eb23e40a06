/* An analysis is two jobs side by side: a census of the packets, and a search of their payloads. */
#include <pthread.h>
#include <sys/param.h>

#include "pipeline/analysis/census.h"
#include "pipeline/engine.h"
#include "pipeline/match/options.h"
#include "pipeline/match/placing.h"
#include "pipeline/run.h"

enum { ANALYSIS_SELECT_BITS = 5 };

struct weir_analysis {
    pthread_mutex_t lock; /* for what follows, against weir_analysis_totals */
    struct books *books;  /* of the latest run, or NULL */
    bool is_running;
    weir_analysis_report report;
};

static void start_afresh(weir_analysis *analysis, struct books *books)
{
    pthread_mutex_lock(&analysis->lock);
    books_destroy(analysis->books);
    analysis->books = books;
    analysis->is_running = books != NULL;
    analysis->report = (weir_analysis_report){0};
    pthread_mutex_unlock(&analysis->lock);
}

/* One for each thread of both jobs, unless the input is too short to keep them busy. */
static uint32_t books_for(const struct job *job)
{
    const uint64_t units = units_in(job->source->size);
    return (uint32_t)MIN(2 * job->threads, units ? units : UINT32_MAX);
}

/* The job, with the back end and the batch size that its search is to have. */
static struct job place_search(struct job job, uint32_t select_bits)
{
    if (job.backend != WEIR_BACKEND_AUTO)
        return job;
    /* How much of a capture is payload shows only as it is read, and half is never far wrong. */
    struct job guess = job;
    guess.source = &(weir_source){.size = job.source->size / 2};
    const bool gets_gpu = match_gets_gpu(&guess, select_bits, false);
    job.backend = gets_gpu ? WEIR_BACKEND_HYBRID : WEIR_BACKEND_CPU;
    if (gets_gpu && job.chooses_batch_size)
        job.batch_size = GPU_BATCH_SIZE;
    return job;
}

static weir_status run_both_jobs(struct census *census, struct job job,
                                 const weir_match_options *options, weir_error *error)
{
    const struct job search = place_search(job, options->select_bits);
    if (payloads_open(&census->payloads, census->books, &search, options, error))
        return error->status;
    /* The host parses and copies every packet anyway, so a GPU would spare it little. */
    if (job.backend == WEIR_BACKEND_AUTO)
        job.backend = WEIR_BACKEND_CPU;
    const weir_status status = census_run(census, job, error);
    /* A failed search spoils the figures, which matters more than damage in the input. */
    const uint64_t start = nanoseconds_now();
    const weir_status searched = payloads_close(census->payloads, error);
    counter_add(job.counters, WEIR_RUN_NANOSECONDS, nanoseconds_now() - start);
    return searched != WEIR_OK ? searched : status;
}

static void make_report(weir_analysis *analysis, const struct flows *flows,
                        const weir_match_options *options, struct counters *counters)
{
    weir_analysis_report *report = &analysis->report;
    pthread_mutex_lock(&analysis->lock);
    *report = figures_report(books_merge(analysis->books), options->cache);
    report->flows_evicted = flows_evicted(flows);
    analysis->is_running = false;
    pthread_mutex_unlock(&analysis->lock);
    counter_set(counters, WEIR_PAYLOAD_BYTES, report->total.payload_bytes);
    counter_set(counters, WEIR_MATCHES, report->matches);
    counter_set(counters, WEIR_REDUNDANT_BYTES, report->total.redundant_bytes);
}

weir_status weir_engine_analyze(weir_engine *engine, weir_dedup *dedup,
                                const weir_match_options *options, weir_source *source,
                                weir_analysis *analysis, weir_error *error)
{
    struct job job = {0};
    weir_match_options chosen;
    start_afresh(analysis, NULL);
    if (match_options_choose(&chosen, options, ANALYSIS_SELECT_BITS, error) ||
        source_check_unused(source, BLOCKS_OF_PACKETS, error) ||
        engine_plan_job(engine, source, NULL, &job, error))
        return error->status;

    struct census census = {.dedup = dedup};
    weir_status status;
    if (flows_open(&census.flows, DEFAULT_FLOW_BITS) &&
        (census.books = books_create(books_for(&job)))) {
        start_afresh(analysis, census.books);
        status = run_both_jobs(&census, job, &chosen, error);
        make_report(analysis, &census.flows, &chosen, job.counters);
    } else {
        status = weir_fail_errno(error, "cannot hold the analysis's tables");
    }
    flows_close(&census.flows);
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
    const weir_tally totals =
        analysis->is_running ? books_total(analysis->books) : analysis->report.total;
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
        books_destroy(analysis->books);
    free(analysis);
}
