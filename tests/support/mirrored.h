/* A capture from `weir generate`, and which of its packets are copies. */
#ifndef TESTS_SUPPORT_MIRRORED_H
#define TESTS_SUPPORT_MIRRORED_H

#include "tests/support/split_pcap.h"

/* A packet each microsecond. The copies are at most 18 us late. */
enum { MIRRORED_PACKETS = 12000 };

struct mirrored {
    struct path all, originals, copies; /* captures */
    struct split_pcap pcap;
    size_t copy_count, routed_count;
    bool is_copy[MIRRORED_PACKETS], is_routed[MIRRORED_PACKETS];
    size_t original_of[MIRRORED_PACKETS];
};

/* A group's setup and teardown, whose state is a struct mirrored. */
int mirrored_setup(void **state);
int mirrored_teardown(void **state);

#endif
