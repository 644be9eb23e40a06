/* Runs a source on a thread of its own, and keeps a note of each packet. */
#ifndef TESTS_SUPPORT_NET_LISTENER_H
#define TESTS_SUPPORT_NET_LISTENER_H

#include <pthread.h>
#include <stdatomic.h>

#include <weir/weir.h>

#include "tests/support/captures.h"
#include "tests/support/net.h"

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

struct heard {
    struct packet_facts facts;
    uint64_t fingerprints_xor;
    weir_verdict verdict;
    bool keep;
};

enum listener_job { FINDS_COPIES, FINDS_FINGERPRINTS, ONLY_COUNTS };

struct listener {
    weir_source *source;
    weir_engine *engine;
    weir_dedup *dedup;
    weir_transmitter *transmitter;
    enum listener_job job;
    pthread_t thread;
    atomic_bool is_stalled; /* the sink waits while this is set */
    atomic_bool has_ended;

    /* To be read once it has ended. */
    struct bytes notes;
    const struct heard *heard;
    size_t count;
    weir_status status;
    weir_error error;
};

/* `options` may be NULL. Its window is a minute, so that a busy machine changes no verdict. */
struct listener *listener_open(const char *const *names, const weir_live_options *options);
struct listener *listener_open_file(const char *path, const char *filter);
void listener_send_to(struct listener *listener, const char *output);
struct listener *listener_start(struct listener *listener, enum listener_job job);
/* All three steps, for one that finds copies and sends the rest on. */
struct listener *listener_start_stage(const char *input, const char *output, uint64_t max_delay);

/* Waits for the run to end by itself. */
void listener_join(struct listener *listener);
/* Stops the source, and expects the run to succeed. */
void listener_stop(struct listener *listener);
void listener_free(struct listener *listener);

uint64_t listener_packets(const struct listener *listener);
uint64_t listener_drops(const struct listener *listener);

/* It heard the frames of that capture, whole and in order, and no others. */
void assert_heard_capture(const struct listener *listener, const char *path);

/* Gives the message of an opening that must fail, which lasts until the next call. */
const char *refusal_of_input(const char *name, const weir_live_options *options);

#endif
