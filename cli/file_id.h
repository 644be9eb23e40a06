/* Tells whether two names lead to one file, even a file that is yet to be made. */
#ifndef CLI_FILE_ID_H
#define CLI_FILE_ID_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

/* A file that does not exist is known by its folder and its name there. */
struct file_id {
    mode_t type; /* the S_IFMT bits, or 0 if the path leads nowhere */
    dev_t device;
    ino_t inode;
    char new_name[NAME_MAX + 1];
};

/* The path "-" stands for the descriptor `standard`. */
struct file_id identify_file(const char *path, int standard);

bool is_one_file(const struct file_id *a, const struct file_id *b);

#endif
