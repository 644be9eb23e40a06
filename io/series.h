/* The numbered files of a rotating output: their names, and the deletion of the oldest. */
#ifndef IO_SERIES_H
#define IO_SERIES_H

#include <stdint.h>

#include <weir/error.h>

struct series;

/* Numbers go on after the highest in the folder. `most_files` counts the open one; 0 keeps all. */
weir_status series_open(struct series **series, const char *path, uint32_t most_files,
                        weir_error *error);

/* The caller frees it. Gives NULL and sets errno on failure. */
char *series_next_name(struct series *series);

/* Takes note of a file that the caller made, has finished, and is about to close. */
weir_status series_add(struct series *series, const char *name, int descriptor, weir_error *error);

/* Deletes those that are too many, unless they are no longer as they were left. */
weir_status series_trim(struct series *series, weir_error *error);

/* Accepts NULL. */
void series_free(struct series *series);

#endif
