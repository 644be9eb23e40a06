/* What the library's own sinks may ask of an output. */
#ifndef IO_OUTPUT_H
#define IO_OUTPUT_H

#include <weir/output.h>

/* True until it has been given a byte. */
bool output_is_empty(const weir_output *output);

/* Whether bytes go uncompressed to a device such as /dev/null, and so cost no time. */
bool output_discards(const weir_output *output);

/* Before the first write: if the bytes to come are compressed already, the name is not obeyed. */
void output_compress_only_once(weir_output *output, const uint8_t *first_bytes, size_t size);

/* Writes all that a compressor holds back, so that closing cannot find the disk full. */
weir_status output_end_stream(weir_output *output, weir_error *error);

/* Empties a file that it created, and gives true. Any other keeps what it was given. */
bool output_take_back(weir_output *output);

/* NULL unless it rotates. */
const weir_rotation *output_rotation(const weir_output *output);

/* Ends this file and begins the next. */
weir_status output_rotate(weir_output *output, weir_error *error);

#endif
