/* The frames of tests/support/traffic.h, whose names clash with the parser's. */
#ifndef TESTS_FUZZ_RANDOM_FRAMES_H
#define TESTS_FUZZ_RANDOM_FRAMES_H

#include <weir/packets.h>

void for_each_random_frame(uint64_t *seed, void (*visit)(const weir_packet *packet));

#endif
