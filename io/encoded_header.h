/* The start of an encoded stream. */
#ifndef IO_ENCODED_HEADER_H
#define IO_ENCODED_HEADER_H

#include "io/input.h"

/* Reads the header and gives its reach. `memory` is as for weir_source_open_encoded. */
weir_status encoded_header_read(struct input *input, uint64_t memory, uint64_t *reach,
                                weir_error *error);

#endif
