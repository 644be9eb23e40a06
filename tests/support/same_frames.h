/* That two pcap files hold the same frames in the same order, whatever their times. */
#ifndef TESTS_SUPPORT_SAME_FRAMES_H
#define TESTS_SUPPORT_SAME_FRAMES_H

#include "tests/support/split_pcap.h"

static inline void expect_same_frames(const char *path, const char *expected_path)
{
    struct split_pcap found = split_pcap(path);
    struct split_pcap expected = split_pcap(expected_path);
    assert_int_equal(found.count, expected.count);
    for (size_t at = 0; at < found.count; at++) {
        assert_int_equal(found.records[at].length, expected.records[at].length);
        assert_memory_equal(found.records[at].frame, expected.records[at].frame,
                            found.records[at].length);
    }
    split_pcap_free(&found);
    split_pcap_free(&expected);
}

#endif
