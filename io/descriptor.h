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
    bool has_size_limit;
    bool has_bytes; /* some write succeeded, at least in part */
};

static inline bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Takes the result of open or dup. Failure leaves its cause in errno. */
bool descriptor_adopt(struct descriptor *descriptor, int number);

/* Returns 0 or an errno value. A reader that has gone gives EPIPE, and the limit on a file's size
 * EFBIG, with no signal. */
int descriptor_write(struct descriptor *descriptor, const struct iovec *parts, size_t count);

#endif
