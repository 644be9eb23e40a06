/* A BPF expression, compiled once for each link type that it meets. */
#ifndef IO_FILTER_H
#define IO_FILTER_H

#include <stdbool.h>
#include <stdint.h>

#include <weir/error.h>

struct filter;
struct filter_program;

/* Checks the syntax. Destroy the filter even if this fails. */
weir_status filter_create(struct filter **filter, const char *expression, weir_error *error);
void filter_destroy(struct filter *filter);

/* The program lives as long as the filter. Some link headers are in the byte order of the capture,
 * so that counts too. Gives WEIR_ERROR_ARGUMENT if the expression is wrong for this link type. */
weir_status filter_compile(struct filter *filter, uint16_t link_type, bool is_swapped,
                           const struct filter_program **program, weir_error *error);

/* Any number of threads may call this at once. */
bool filter_accepts(const struct filter_program *program, const uint8_t *frame, uint32_t length,
                    uint32_t wire_length);

#endif
