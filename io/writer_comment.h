/* The pcapng comment that marks a duplicate. */
#ifndef IO_WRITER_COMMENT_H
#define IO_WRITER_COMMENT_H

#include <weir/verdict.h>

enum { MAX_COMMENT = 256 };

/* `is_renumbered` says that the input's numbers are not those of the file being written. */
void print_comment(char comment[MAX_COMMENT], uint64_t number, bool is_renumbered,
                   weir_verdict verdict);

#endif
