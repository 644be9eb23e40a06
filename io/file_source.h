/* What a merge and a loop ask of the capture reader, beyond the operations of any source. */
#ifndef IO_FILE_SOURCE_H
#define IO_FILE_SOURCE_H

#include "io/filter.h"
#include "io/input.h"
#include "io/source.h"

/* A reader whose blocks one thread fills and seals in turn. It borrows `filter`, which may be NULL
 * and which that thread may share among readers. */
weir_status file_source_open_in_turn(weir_source **source, const char *path, struct filter *filter,
                                     weir_error *error);

/* Between seals of a plain file: the next block to be sealed is its first again. */
void file_source_rewind(weir_source *source);

struct input *file_source_input(weir_source *source);

#endif
