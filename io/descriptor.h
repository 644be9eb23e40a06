/* Writes to a file descriptor that end only when everything is written or the system refuses. */
#ifndef IO_DESCRIPTOR_H
#define IO_DESCRIPTOR_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>
#include <sys/uio.h>

struct descriptor {
    int number;
    struct stat file;
    bool has_bytes; /* some write succeeded, at least in part */
};

/* Returns 0 or an errno value. A reader that has gone gives EPIPE, and no signal. */
int descriptor_write(struct descriptor *descriptor, const struct iovec *parts, size_t count);

#endif
