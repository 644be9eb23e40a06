/* Copies a loop's blocks for a writer, with the columns' times in the records. */
#ifndef IO_RETIMER_H
#define IO_RETIMER_H

#include "io/loop.h"

/* Start with the loop set and the rest zero. */
struct retimer {
    const struct loop *loop;
    struct capture capture;
    uint64_t sections;
    struct byte_buffer records, offsets;
    struct block copy;
};

/* Sets `copy`, until the next call. It fails at a time that a record cannot hold. */
weir_status retimer_copy(struct retimer *retimer, const struct block *block, weir_error *error);

void retimer_free(struct retimer *retimer);

#endif
