/* Compression on the way to a descriptor. The functions return 0 or an errno value. */
#ifndef IO_ENCODER_H
#define IO_ENCODER_H

#include "io/descriptor.h"

struct encoder;

/* Whether the end of `name` asks for compression. */
bool encoder_is_wanted(const char *name);

/* Chooses the format by the end of `name`, and sets NULL if that asks for none. */
int encoder_open(struct encoder **encoder, const char *name);

/* Holds bytes back only from a regular file. */
int encoder_write(struct encoder *encoder, struct descriptor *descriptor, const struct iovec *parts,
                  size_t count);

/* Lets a reader decode everything so far. */
int encoder_flush(struct encoder *encoder, struct descriptor *descriptor);

/* Bytes that are written afterwards begin another member, which decoders join to this one. */
int encoder_finish(struct encoder *encoder, struct descriptor *descriptor);

/* Accepts NULL. */
void encoder_free(struct encoder *encoder);

#endif
