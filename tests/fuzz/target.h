/* What each fuzz target defines, and what they share. A target checks with cmocka's assertions. */
#ifndef TESTS_FUZZ_TARGET_H
#define TESTS_FUZZ_TARGET_H

#include "tests/support/check.h"

/* What is left of the fuzzer's input. */
struct draw {
    const uint8_t *data;
    size_t size;
};

/* Each target has these two. */
void check_input(struct draw input);
void make_seeds(uint64_t *seed);

/* Adds an input to the corpus: the target's choices, and then the bytes that they apply to. */
void add_seed(const void *choices, size_t choices_size, const void *bytes, size_t size);

/* These give less, or zeros, once the input runs out. */
struct draw draw_bytes(struct draw *input, size_t size);
void draw_into(struct draw *input, void *value, size_t size);
uint32_t draw_number(struct draw *input, size_t size);

/* A copy with no byte to spare, so that a sanitizer sees any overrun. Free it. */
uint8_t *exact_copy(const void *bytes, size_t size);

#endif
