/* Runs a capture through the pipeline, and keeps all that reaches the sink. */
#ifndef TESTS_SUPPORT_COLLECT_H
#define TESTS_SUPPORT_COLLECT_H

#include "pipeline/job.h"
#include "tests/support/captures.h"

struct numbered_hit {
    uint64_t packet, offset, fingerprint;
};

struct collection {
    struct bytes packets; /* of struct packet_facts */
    struct bytes keep;
    struct bytes hits; /* of struct numbered_hit */
    uint32_t most_parts;
    bool was_out_of_order;
    weir_status status;
    weir_error error;
    uint64_t counter[COUNTERS];
};

struct collect_options {
    struct device *device; /* or NULL for the scalar kernel, with the default fingerprints */
    uint32_t threads;
    size_t batch_size;
    const char *filter;
    const uint64_t *limit;
    bool only_counts; /* the hits */
};

/* A failure to open the file also gives a collection, with its status. */
struct collection collect(const char *path, struct collect_options options);
void collection_free(struct collection *collection);

/* The sink that `collect` uses. */
weir_sink collecting_sink(struct collection *collection);

/* Threads and a batch size, from tiny to larger than most test files. */
struct collect_options random_shape(uint64_t *seed);

/* The collection holds exactly the capture's first `count` packets. */
void assert_first_packets(const struct collection *collection, const struct built_capture *capture,
                          size_t count);

void assert_bytes_equal(struct bytes a, struct bytes b);

#endif
