/* Each job on each input and back end, beside its limit. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/breadth/inputs.h"
#include "bench/breadth/jobs.h"
#include "bench/breadth/limits.h"
#include "bench/breadth/table.h"
#include "bench/child.h"

enum { MAX_RUNS = 15, SMALL_FILE = 1 << 20 };

/* In seconds. A command is run again until it has taken this long in all. */
#define ENOUGH 0.2

struct trial {
    const struct job *job;
    const struct breadth_input *input;
    double link_rate, reading_rate;
    json_t *first_stats;
};

/* The generator knows its copies, and every run must agree with the first. */
static void check(struct trial *trial, json_t *stats)
{
    static const char *const keys[] = {"packets_in", "duplicates", "fingerprints",
                                       "fingerprints_xor", "payload_bytes"};
    if (!trial->first_stats)
        trial->first_stats = json_incref(stats);
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        const json_t *expected = json_object_get(trial->first_stats, keys[i]);
        if (expected && !json_equal(expected, json_object_get(stats, keys[i])))
            die("%s on %s: runs disagree on %s", trial->job->name, trial->input->name, keys[i]);
    }
    if (json_object_get(stats, "duplicates") && trial->input->knows_duplicates &&
        !trial->job->reads_other_packets)
        require_duplicates(stats_count(stats, "duplicates"), stats_count(stats, "evicted"),
                           trial->input->duplicates);
}

static void remove_files(const char *variable)
{
    child_finish(child_shell("rm -f $%s $%s.*", variable, variable), false);
}

static double time_peer(const char *command)
{
    double seconds[MAX_RUNS];
    size_t runs = 0;
    for (double spent = 0; runs < MAX_RUNS && spent < ENOUGH; spent += seconds[runs++]) {
        seconds[runs] = child_finish(child_shell("%s", command), false);
        remove_files("OUT");
    }
    return median_of(seconds, runs);
}

static void set_limit(const struct trial *trial, struct row *row)
{
    static const struct peer starting = {"starting", "$WEIR --version >/dev/null"};
    const struct peer *peer = trial->input->file_bytes < SMALL_FILE ? &starting : &trial->job->peer;
    const bool is_link = strcmp(row->backend, "cuda") == 0;
    row->limit = peer->name ? peer->name : is_link ? "link" : "reading";
    row->limit_seconds =
        peer->name ? time_peer(peer->command)
                   : (double)row->bytes / (is_link ? trial->link_rate : trial->reading_rate);
}

/* CUDA's start, which `auto` weighs, is left out where the user has asked for a GPU. */
static void measure(struct trial *trial, const char *backend, bool asks_for_gpu)
{
    struct row row = {trial->job->name, trial->input->name, .backend = backend};
    const char *bytes_key = trial->job->bytes_key;
    const bool has_choice = !trial->job->is_for_cpu;
    double seconds[MAX_RUNS];
    size_t runs = 0;
    for (double spent = 0; runs < MAX_RUNS && spent < ENOUGH; runs++) {
        const struct child child =
            child_shell("%s -q --stats-json - %s%s", trial->job->command,
                        has_choice ? "--backend=" : "", has_choice ? backend : "");
        check(trial, child.stats);
        row.bytes = stats_count(child.stats, bytes_key ? bytes_key : "input_bytes");
        row.packets = stats_count(child.stats, "packets_in");
        row.peak_mebibytes = fmax(row.peak_mebibytes, child.peak_mebibytes);
        spent += child.seconds;
        seconds[runs] = child_finish(child, asks_for_gpu);
        remove_files("OUT");
    }
    if (bytes_key && row.bytes != trial->input->file_bytes)
        die("%s on %s gave the wrong size", row.job, row.input);
    row.seconds = median_of(seconds, runs);
    set_limit(trial, &row);
    print_row(&row);
}

static void run_job(struct trial trial)
{
    static const struct {
        const char *name;
        bool asks_for_gpu;
    } backends[] = {{"auto", false}, {"cpu", false}, {"cuda", true}, {"hybrid", true}};
    const bool uses_gpu = trial.link_rate > 0 && !trial.job->is_for_cpu;
    if (trial.job->prepare)
        child_finish(child_shell("%s", trial.job->prepare), false);
    /* With no GPU to call, `auto` is `cpu`. */
    for (size_t i = 0; i < (uses_gpu ? sizeof backends / sizeof *backends : 1); i++)
        if (is_backend_chosen(backends[i].name))
            measure(&trial, backends[i].name, backends[i].asks_for_gpu);
    json_decref(trial.first_stats);
    remove_files("MADE");
}

static void run_jobs(void *link, const struct breadth_input *input)
{
    setenv("IN", input->path, true);
    const double reading_rate = file_reading_rate(input->path, input->file_bytes);
    for (const struct job *job = jobs; job < jobs + job_count; job++)
        if (is_job_chosen(job->name) && is_in_list(job->inputs, input->name))
            run_job((struct trial){job, input, *(double *)link, reading_rate, NULL});
}

void bench_breadth(const char *weir)
{
    setenv("WEIR", weir, true);
    setenv("MADE", scratch_path(SCRATCH_INPUT), true);
    setenv("OUT", scratch_path(SCRATCH_OUTPUT), true);
    double link = link_rate();
    print_heading("The command, on cached files of many kinds");
    print_column_names();
    visit_inputs(weir, usual_input_size(), run_jobs, &link);
}
