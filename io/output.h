/* What the library's own sinks may ask of an output. */
#ifndef IO_OUTPUT_H
#define IO_OUTPUT_H

#include <weir/output.h>

/* True until it has been given a byte. */
bool output_is_empty(const weir_output *output);

#endif
