/* Runs the weir command: the program that WEIR names, or build/weir. */
#ifndef TESTS_SUPPORT_COMMAND_H
#define TESTS_SUPPORT_COMMAND_H

#include <sys/types.h>

#include <jansson.h>

#include "tests/support/check.h"

#define SAMPLE_TRACE "traces/sample.pcap"

/* A NULL-ended argument list, without the program's name. */
#define ARGS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Descriptors for the command. Where one is 0, input is empty and output is collected. An input
 * of -1 is closed. */
struct redirects {
    int in, out, err;
};

/* What it points to lasts until the next command finishes. */
struct outcome {
    int status; /* 128 and the number, after a signal */
    const char *out, *err;
    size_t out_size;
};

/* One command at a time. */
pid_t start_command(struct redirects redirects, const char *const *arguments);
struct outcome finish_command(pid_t process);
struct outcome run_command(const char *const *arguments);

/* Where the GPU fails, the results are right all the same, so only this line shows it. */
void expect_no_gpu_fault(const char *printed);

/* Expects exit status 0, and no such fault. */
struct outcome run_ok(const char *const *arguments);

/* Expects `status`, and on stderr a single line that holds `cause`. */
void expect_failure(struct outcome outcome, int status, const char *cause);

/* Skips the test unless `weir devices` has this one, such as "cuda 0", as usable. */
void require_device(const char *listed_as);

bool file_exists(const char *path);
void expect_content(const char *path, const char *content);
void expect_same_content(const char *path, const char *expected_path);

/* Writes the scratch file `name`, with all but the last `cut` bytes of `path`. */
struct path copy_to_scratch(const char *name, const char *path, size_t cut);

/* The report of `--stats-json -`, which lasts until the next call. */
const json_t *stats_of(struct outcome outcome);
uint64_t stats_number(const json_t *stats, const char *key);
const char *stats_text(const json_t *stats, const char *key);
uint64_t stats_xor(const json_t *stats);

#endif
