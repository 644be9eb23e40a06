/* Feeds of every style, which give a sample's packets. */
#ifndef TESTS_EXTENSION_SUPPORT_FEED_H
#define TESTS_EXTENSION_SUPPORT_FEED_H

#include <semaphore.h>

#include "tests/extension/support.h"
#include "tests/support/collect.h"

enum style {
    STORE,
    LENT_STORE,
    SHORT_STORE,
    FLEETING_STORE,
    STREAM,
    LENT_STREAM,
    FLEETING_STREAM,
    WAITING_STREAM,
    STYLES
};

enum { FEW = 3 };

struct giver {
    const struct sample *sample;
    enum style style;
    size_t end;             /* of the packets that it gives */
    weir_status end_status; /* that it then returns */
    bool waits_at_end;
    uint64_t seed, given;
    sem_t interrupted;
};

/* Behind the latest feed. */
extern struct giver giver;

weir_feed feed_of(const struct sample *sample, enum style style);
struct collection forward_feed(weir_feed feed, uint64_t batch_size);

/* It holds the sample's first `count` packets, and is freed. */
void assert_fed_first(struct collection *found, const struct sample *sample, size_t count);

#endif
