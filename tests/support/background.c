#include "tests/support/background.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_RUNS = 16, MAX_ARGUMENTS = 48 };

static struct background runs[MAX_RUNS];
static size_t run_count;

static struct path own_path(const char *extension)
{
    static unsigned serial;
    char name[32];
    snprintf(name, sizeof name, "background%u.%s", serial++, extension);
    return scratch_path(name);
}

struct background *start_background(struct redirects redirects, const char *const *arguments)
{
    assert_true(run_count < MAX_RUNS);
    struct background *run = &runs[run_count++];
    *run = (struct background){
        .log = own_path("log"), .report = own_path("json"), .metrics = own_path("prom")};
    const char *all[MAX_ARGUMENTS] = {
        arguments[0],      "--stats-json",          run->report.text, "--metrics-file",
        run->metrics.text, "--stats-interval=20ms", "--duration=60s",
    };
    size_t count = 0;
    while (all[count])
        count++;
    while (*++arguments) {
        assert_true(count + 1 < MAX_ARGUMENTS);
        all[count++] = *arguments;
    }
    redirects.err = open(run->log.text, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    run->process = start_command(redirects, all);
    close(redirects.err);
    return run;
}

static bool has_ended(struct background *run)
{
    int status = 0;
    if (run->process && waitpid(run->process, &status, WNOHANG) == run->process) {
        run->process = 0;
        run->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        run->printed = (const char *)read_file(run->log.text).data;
        run->stats = json_load_file(run->report.text, 0, NULL);
    }
    return !run->process;
}

static bool file_holds(const char *path, const char *text)
{
    struct bytes content = read_file(path);
    bool found = strstr((const char *)content.data, text);
    free(content.data);
    return found;
}

bool has_printed(const struct background *run, const char *text)
{
    return file_holds(run->log.text, text);
}

struct background *start_listening(const char *const *arguments)
{
    struct background *run = start_background((struct redirects){0}, arguments);
    wait_until(has_printed(run, "listening on ") || has_ended(run));
    if (!has_printed(run, "listening on "))
        fail_msg("it did not start: %s", run->printed);
    return run;
}

uint64_t sum_samples(const char *page, const char *name, const char *label)
{
    char start[64];
    snprintf(start, sizeof start, "\nweir_%s{", name);
    uint64_t sum = 0;
    for (const char *line = page; (line = strstr(line, start)); line++) {
        size_t length = strcspn(line + 1, "\n") + 1;
        if (memmem(line, length, label, strlen(label)))
            sum += strtoull(memrchr(line, ' ', length), NULL, 10);
    }
    return sum;
}

static void expect_page_adds_up(const char *page)
{
    uint64_t rest = sum_samples(page, "packets_received_total", "") -
                    sum_samples(page, "packets_filtered_total", "") -
                    sum_samples(page, "duplicates_total", "") -
                    sum_samples(page, "drops_total", "cause=\"capture\"") -
                    sum_samples(page, "drops_total", "cause=\"buffer\"");
    static const char *const sinks[] = {"sink=\"tx\"", "sink=\"file\"", "sink=\"none\""};
    size_t found = 0;
    for (size_t at = 0; at < COUNT_OF(sinks); at++) {
        if (!strstr(page, sinks[at]))
            continue;
        uint64_t unsent = at == 0 ? sum_samples(page, "drops_total", "cause=\"transmit\"") : 0;
        assert_int_equal(sum_samples(page, "packets_written_total", sinks[at]) + unsent, rest);
        found++;
    }
    assert_true(found > 0);
}

uint64_t metric(const struct background *run, const char *name, const char *label)
{
    if (!file_exists(run->metrics.text))
        return 0;
    char *page = (char *)read_file(run->metrics.text).data;
    expect_page_adds_up(page);
    uint64_t sum = sum_samples(page, name, label);
    free(page);
    return sum;
}

void wait_for_packets(const struct background *run, uint64_t received)
{
    wait_until(metric(run, "packets_received_total", "") >= received);
}

static bool all_threads_sleep(pid_t process)
{
    char pattern[64];
    snprintf(pattern, sizeof pattern, "/proc/%d/task/*/status", process);
    glob_t threads;
    assert_int_equal(glob(pattern, 0, NULL, &threads), 0);
    bool all = true;
    for (size_t at = 0; at < threads.gl_pathc && all; at++) {
        /* A thread can end meanwhile. */
        FILE *file = fopen(threads.gl_pathv[at], "re");
        char status[256] = "";
        all = file && fread(status, 1, sizeof status - 1, file) > 0 && strstr(status, "State:\tS");
        if (file)
            fclose(file);
    }
    globfree(&threads);
    return all;
}

void signal_stalled(const struct background *run, int signal)
{
    char status[64];
    snprintf(status, sizeof status, "/proc/%d/status", run->process);
    assert_int_equal(kill(run->process, signal), 0);
    char pending[32];
    snprintf(pending, sizeof pending, "ShdPnd:\t%016x", 1U << (signal - 1));
    wait_until(!file_holds(status, pending));
    wait_until(all_threads_sleep(run->process));
}

static uint64_t number_or_0(const json_t *stats, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(stats, key));
}

static void expect_report_adds_up(const json_t *stats)
{
    uint64_t in = stats_number(stats, "packets_in");
    uint64_t kept = in - stats_number(stats, "packets_filtered") - number_or_0(stats, "duplicates");
    if (json_object_get(stats, "packets_received"))
        assert_int_equal(stats_number(stats, "packets_received"),
                         in + stats_number(stats, "capture_drops") +
                             stats_number(stats, "buffer_drops"));
    if (json_object_get(stats, "packets_sent"))
        assert_int_equal(
            stats_number(stats, "packets_sent") + stats_number(stats, "transmit_drops"), kept);
}

const json_t *finish_background(struct background *run, int status)
{
    wait_until(has_ended(run));
    if (run->status != status)
        fail_msg("exit status %d, not %d, after: %s", run->status, status, run->printed);
    expect_no_gpu_fault(run->printed);
    if (json_object_get(run->stats, "packets_in"))
        expect_report_adds_up(run->stats);
    return run->stats;
}

const json_t *stop_background(struct background *run, int signal, int status)
{
    if (run->process)
        assert_int_equal(kill(run->process, signal), 0);
    return finish_background(run, status);
}

int end_backgrounds(void **state)
{
    (void)state;
    while (run_count > 0) {
        struct background *run = &runs[--run_count];
        if (run->process) {
            kill(run->process, SIGKILL);
            waitpid(run->process, NULL, 0);
        }
        free((char *)run->printed);
        json_decref(run->stats);
    }
    return 0;
}

struct bytes drain(int pipe)
{
    struct bytes all = {0};
    bytes_append(&all, "", 0);
    char piece[1 << 16];
    for (ssize_t size; (size = read(pipe, piece, sizeof piece)) > 0;)
        bytes_append(&all, piece, (size_t)size);
    close(pipe);
    return all;
}
