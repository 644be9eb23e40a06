/* What the encoder asks of weir_source_open_bytes and weir_source_open_memory. */
#ifndef IO_BYTE_SOURCE_H
#define IO_BYTE_SOURCE_H

#include "io/source.h"

/* All of the input, if the source is from weir_source_open_memory; otherwise NULL. */
const uint8_t *byte_source_memory(const weir_source *source);

/* After the run: whether the bytes given are all that there were to give. */
bool byte_source_is_whole(const weir_source *source);

#endif
