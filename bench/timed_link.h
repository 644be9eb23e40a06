/* The two ends of a link with no loss, which take turns at a burst of packets on one core. */
#ifndef BENCH_TIMED_LINK_H
#define BENCH_TIMED_LINK_H

#include "bench/bench.h"

struct timed_link;

/* Seconds on the core, with the feedback. */
struct link_times {
    double encoding, decoding;
};

struct timed_link *timed_link_create(void);
void timed_link_destroy(struct timed_link *link);

/* Compares each packet that comes out. */
struct link_times timed_link_send(struct timed_link *link, const weir_packet *packets,
                                  size_t count);

#endif
