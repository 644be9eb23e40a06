/* What the encoder asks of weir_source_open_bytes and weir_source_open_memory. */
#ifndef IO_BYTE_SOURCE_H
#define IO_BYTE_SOURCE_H

#include "io/source.h"

/* The content check of each unit of the block, taken as it was read. */
const uint64_t *byte_block_checks(const struct block *block);

/* After the run: whether the bytes given are all that there were to give. */
bool byte_source_is_whole(const weir_source *source);

#endif
