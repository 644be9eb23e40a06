/* The bytes of a file, pipe or standard input, decompressed if their first bytes say so. */
#ifndef IO_INPUT_H
#define IO_INPUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <weir/error.h>

struct input;

/* The path "-" is standard input. Waits for the first four bytes, or the end.
 * Its messages name the input. */
weir_status input_open(struct input **input, const char *path, weir_error *error);

/* The same, but nothing is decompressed. */
weir_status input_open_raw(struct input **input, const char *path, weir_error *error);

/* Before the first read: a decompressor may use every core, and the memory that takes. */
void input_allow_threads(struct input *input);

/* Between reads, a regular file that was opened by name can give up its descriptor. Whether the
 * name still leads to that file is for the caller to check. */
void input_suspend(struct input *input);
weir_status input_resume(struct input *input, weir_error *error);

/* The path, or "standard input". */
const char *input_name(const struct input *input);

/* True for an uncompressed regular file, which many threads can read at once in any order.
 * Any other input takes one read at a time, each starting where the last ended. */
bool input_is_seekable(const struct input *input);

/* True for all but regular files. */
bool input_may_wait(const struct input *input);

/* A seekable input's size when it was opened; otherwise 0. */
uint64_t input_size(const struct input *input);

struct input_read {
    size_t size; /* good bytes; set on failure too */
    bool ended;  /* nothing follows them */
};

/* Reads up to `capacity` bytes from `offset`, which only a seekable input looks at. It gives fewer
 * only at the end, on failure, or when it has some and a pipe has no more ready.
 * A file that ends before input_size(), and a cut or corrupt compressed stream, are
 * WEIR_ERROR_DAMAGED. Messages give the cause alone: the caller adds the name and the offset. */
weir_status input_read(struct input *input, uint64_t offset, uint8_t *bytes, size_t capacity,
                       struct input_read *read, weir_error *error);

/* The same, but it waits out a pipe's pauses. */
weir_status input_read_fully(struct input *input, uint64_t offset, uint8_t *bytes, size_t capacity,
                             struct input_read *read, weir_error *error);

/* Fails with the input's name, the offset and the cause, which must not lie in `error`. */
weir_status input_fail(const struct input *input, uint64_t offset, weir_status status,
                       const char *cause, weir_error *error);

/* From any thread: a read that waits on a pipe, now or later, returns as if the input had ended.
 * A compressed stream that is left unfinished this way is not an error. */
void input_interrupt(struct input *input);

/* For the reading thread: whether it was that which ended the input. */
bool input_was_interrupted(const struct input *input);

/* Accepts NULL. */
void input_close(struct input *input);

#endif
