/* Copies bare packets for a writer, as the blocks that a reader of pcapng would have given. */
#ifndef IO_RECORDER_H
#define IO_RECORDER_H

#include "io/source.h"

struct recorder;

/* Also gives that capture's header, which is valid until the first copy. Destroy the recorder even
 * if this fails. */
weir_status recorder_create(struct recorder **recorder, const uint8_t **header, weir_error *error);

/* Puts a copy in place of the block, until the next call. It fails at a time that a record cannot
 * hold. */
weir_status recorder_copy(struct recorder *recorder, const struct block **block, weir_error *error);

/* Accepts NULL. */
void recorder_destroy(struct recorder *recorder);

#endif
