/* Runs captures through the capture writer, under made-up verdicts. */
#ifndef TESTS_SUPPORT_REWRITE_H
#define TESTS_SUPPORT_REWRITE_H

#include <weir/writer.h>

#include "tests/support/collect.h"

struct rewrite_options {
    struct collect_options shape; /* without a device */
    weir_capture_format format;
    weir_selection selection;
    weir_rotation rotation; /* with it, the files are "rewritten.*", and `file` is empty */
    uint32_t drop_every;    /* about one packet in this many is a duplicate; 0 for none */
    /* Optional. Called on any thread after each block, with the packets so far. */
    void (*progress)(void *context, weir_source *source, size_t packets);
    void *context;
    bool fills_ahead; /* of the seal, as a second thread would */
};

struct rewritten {
    struct collection seen; /* the packets that the source gave, and how the run ended */
    struct bytes directions;
    struct path path;
    struct bytes file;
    uint64_t source_size, packets_written, notes_left_out;
};

/* Keeps every packet in the input's format, with random threads and batches. */
struct rewrite_options plain_rewrite(uint64_t *seed);

weir_verdict made_up_verdict(uint32_t drop_every, uint64_t number);

/* Writes the scratch file "rewritten". A failure to open also gives a result, with its status. */
struct rewritten rewrite_all(const char *const *paths, size_t count,
                             struct rewrite_options options);
struct rewritten rewrite(const char *path, struct rewrite_options options);
/* Closes the source. */
struct rewritten rewrite_source(weir_source *source, struct rewrite_options options);
void rewritten_free(struct rewritten *result);

/* What an engine with several threads delivers of the source, and how that run ended. */
struct collection forward_all(weir_source *source, uint64_t batch_size);

size_t count_facts(struct bytes packets);
const struct packet_facts *facts_in(struct bytes packets);

/* The capture reads whole, as these packets on any interfaces. */
void assert_holds(const char *path, struct bytes packets);

size_t count_text(struct bytes bytes, const char *text);

/* What a Wireshark tool prints for `arguments` and the file; free its `data`. The tool must
 * succeed. Call need_wireshark first, which skips the test without it. */
struct bytes wireshark_says(const char *arguments, const char *path);
void need_wireshark(void);

#endif
