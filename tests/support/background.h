/* Commands that run beside a test, which follows them through their metrics. */
#ifndef TESTS_SUPPORT_BACKGROUND_H
#define TESTS_SUPPORT_BACKGROUND_H

#include "tests/support/command.h"
#include "tests/support/net.h"

struct background {
    pid_t process;
    struct path log, report, metrics;

    /* Once it has ended. These last until end_backgrounds. */
    int status;
    const char *printed;
    json_t *stats; /* NULL if it left none */
};

/* Adds --stats-json, --metrics-file, a short --stats-interval, and a --duration that ends a
 * forgotten run. The arguments can replace all but the metrics file. */
struct background *start_background(struct redirects redirects, const char *const *arguments);
/* The same, and waits until it says that it listens. */
struct background *start_listening(const char *const *arguments);

bool has_printed(const struct background *run, const char *text);

/* The sum of the samples of weir_NAME whose labels hold `label`, which may be empty. */
uint64_t sum_samples(const char *page, const char *name, const char *label);
/* The same from the latest metrics, or 0 before the first. It checks that their counters add up. */
uint64_t metric(const struct background *run, const char *name, const char *label);
void wait_for_packets(const struct background *run, uint64_t received);

/* Returns once the command has taken the signal, and done all that it can about it for now. */
void signal_stalled(const struct background *run, int signal);

/* These expect that exit status, and a report that adds up if there is one. */
const json_t *finish_background(struct background *run, int status);
const json_t *stop_background(struct background *run, int signal, int status);

/* A test's teardown. */
int end_backgrounds(void **state);
#define BACKGROUND_TEST(test) cmocka_unit_test_teardown(test, end_backgrounds)

/* Reads a pipe to its end and closes it. Free `data`. */
struct bytes drain(int pipe);

#endif
