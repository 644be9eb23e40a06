/* The input of fuzz_capture.c: these choices, and then files with a border between them. */
#ifndef TESTS_FUZZ_CAPTURE_SEEDS_H
#define TESTS_FUZZ_CAPTURE_SEEDS_H

#include "io/pcapng.h"
#include "tests/fuzz/target.h"

#define FILE_BORDER "NEXTFILE"

/* The first of these stands for a run of zeros, which makes a record longer than a block. */
#define LONG_RUN "MANYZERO"
enum { LONG_RUN_SIZE = 300000 };

struct capture_choices {
    uint8_t size; /* of blocks, compressed members and rotated files */
    uint8_t limit, extra;
    uint8_t format : 2, selection : 2, drop_every : 2;
    bool fills_ahead : 1, filters : 1, keeps_closing_lengths : 1;
};

#endif
