/* Captures for DPDK's ports, and runs that keep all that they deliver. */
#ifndef TESTS_DPDK_SUPPORT_H
#define TESTS_DPDK_SUPPORT_H

#include <pthread.h>
#include <stdatomic.h>

#include <weir/weir.h>

#include "tests/support/collect.h"
#include "tests/support/judge.h"
#include "tests/support/same_frames.h"

enum { JUMBO = 9000 };

/* UDP frames with no tag, one tag or two, up to `longest` bytes. Some are copies, whatever their
 * timing. They are 1 us apart, and the first is as long as it can be. */
struct path make_capture(const char *name, uint64_t seed, uint32_t count, uint32_t longest);

struct text {
    char text[2048];
};
struct text text_of(const char *format, ...) __attribute__((format(printf, 1, 2)));

weir_live_options live_options(void);
weir_source *open_file(const char *path);
weir_source *open_live(const char *name, weir_live_options options);
weir_transmitter *open_transmitter(const weir_source *source, const char *name,
                                   weir_dpdk_options dpdk);
void expect_no_input(const char *name, weir_live_options options, weir_status status,
                     const char *cause);
void expect_no_output(const weir_source *source, const char *name, const char *cause);

enum task { FINGERPRINT, DEDUPLICATE };

/* Set the first fields, and leave the rest zero. */
struct run {
    weir_source *source;
    weir_backend backend;
    enum task task;
    weir_transmitter *transmitter; /* or NULL */

    struct collection seen;
    struct bytes verdicts;
    atomic_size_t delivered;
    atomic_bool has_ended;
    weir_engine *engine;
    weir_dedup *dedup;
    pthread_t thread;
};

/* On another thread. */
void run_start(struct run *run);
/* Waits for it to end by itself, and gives its status. */
weir_status run_join(struct run *run);
/* Stops it once it has delivered `count` packets, and expects success. */
void run_stop_after(struct run *run, size_t count);
/* Starts it and expects success. */
void run_whole(struct run *run);
/* Also closes the transmitter and the source. */
void run_free(struct run *run);

enum timing { SAME_TIMES, ANY_TIMES };

/* The run saw what the same task sees in the file: packets, choices, hits and verdicts. */
void expect_like_file(struct run *run, const char *path, const char *filter, enum timing timing);

/* The scratch capture of what deduplication keeps. */
struct path without_copies(const char *path);

#endif
