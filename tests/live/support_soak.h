/* The two ends of a soak, which share no code with weir: a sender of numbered frames, and a witness
 * that checks that each frame which comes out is whole, and has not come before. */
#ifndef TESTS_LIVE_SUPPORT_SOAK_H
#define TESTS_LIVE_SUPPORT_SOAK_H

#include "tests/support/check.h"

enum frame_sizes { SHORT_FRAMES, MIXED_FRAMES, JUMBO_FRAMES };

struct sender {
    int socket;
    uint32_t next_number;
    uint64_t sent, copies; /* that the link took */
};

struct sender sender_open(const char *interface);
/* Every tenth is a copy of the one before it. Those that the link refuses are left out. */
void sender_send(struct sender *sender, uint32_t count, enum frame_sizes sizes);
void sender_close(struct sender *sender);

struct witness {
    int socket;          /* or -1 for files */
    struct path pattern; /* for -w */
    unsigned files_read;
    struct bytes seen; /* a bit for each number */
    uint64_t count;
};

struct witness witness_of_link(const char *interface);
struct witness witness_of_files(const char *name);
/* Reads what has come, but not a file that is still being written. Gives `count`. */
uint64_t witness_catch_up(struct witness *witness);
/* Reads the rest, and checks that no more than that many files are left. */
void witness_finish(struct witness *witness, unsigned files_kept);

#endif
