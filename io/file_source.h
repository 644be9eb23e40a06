/* What a merge asks of the capture reader, beyond the operations of any source. */
#ifndef IO_FILE_SOURCE_H
#define IO_FILE_SOURCE_H

#include "io/filter.h"
#include "io/source.h"

/* A reader whose blocks one thread fills and seals in turn. It borrows `filter`, which may be NULL
 * and which that thread may share among readers. */
weir_status file_source_open_in_turn(weir_source **source, const char *path, struct filter *filter,
                                     weir_error *error);

/* Between blocks, an uncompressed regular file can give up its descriptor. False for any other. */
bool file_source_suspend(weir_source *source);
weir_status file_source_resume(weir_source *source, const char *path, weir_error *error);

#endif
