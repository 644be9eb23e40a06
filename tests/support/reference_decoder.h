/* A plain decoder, written from docs/encoded-format.md. It shares nothing with the library. */
#ifndef TESTS_SUPPORT_REFERENCE_DECODER_H
#define TESTS_SUPPORT_REFERENCE_DECODER_H

#include "tests/support/check.h"

struct reference {
    bool is_valid;
    struct bytes content; /* of the good frames before any fault; free its `data` */
    uint64_t reach, matches, matched_bytes;
};

struct reference reference_decode(struct bytes stream);

#endif
