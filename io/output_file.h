/* The file behind an output: which one is opened, and when it is replaced or removed. */
#ifndef IO_OUTPUT_FILE_H
#define IO_OUTPUT_FILE_H

#include <weir/output.h>

#include "io/descriptor.h"
#include "io/series.h"

/* Start from zeros and a descriptor of -1, and free it whatever fails. */
struct output_file {
    struct descriptor descriptor;
    char *path;         /* where the bytes go */
    char *replaced;     /* the file that `path` replaces when complete, or NULL */
    bool created;       /* `path` is a file that this output made */
    bool has_old_bytes; /* which go at the first write, so that a failed start costs nothing */
};

weir_status output_file_open(struct output_file *output, const char *path,
                             const weir_output_options *options, weir_error *error);

bool output_file_can_rotate(const char *path);

/* Closes the file that is open, if any, and makes the next of the series. */
weir_status output_file_open_next(struct output_file *output, struct series *series,
                                  weir_error *error);

/* Fails, and removes a file that was just made, if a name in use leads to it. */
weir_status output_file_check_new(struct output_file *output, const char *const *in_use,
                                  weir_error *error);

/* Before each write. Gives 0 or an errno value. */
int output_file_drop_old_bytes(struct output_file *output);

/* A complete file replaces the old one, unless a write has failed. An incomplete one that is new
 * and empty is removed. */
weir_status output_file_close(struct output_file *output, bool complete, bool has_gap,
                              weir_error *error);

void output_file_free(struct output_file *output);

#endif
