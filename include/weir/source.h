/* Where packets come from. A source is opened, configured, run once and closed. */
#ifndef WEIR_SOURCE_H
#define WEIR_SOURCE_H

#include <stddef.h>
#include <stdint.h>

#include <weir/error.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct weir_source weir_source;

/* Opens a pcap or pcapng capture, compressed or not. The path "-" is standard input. `filter` is a
 * BPF expression in tcpdump's syntax, or NULL. On a pipe this waits for the file header. */
weir_status weir_source_open_file(weir_source **source, const char *path, const char *filter,
                                  weir_error *error);

/* The same for one or more captures, whose packets are merged by time. Each keeps its own order. */
weir_status weir_source_open_files(weir_source **source, const char *const *paths, size_t count,
                                   const char *filter, weir_error *error);

/* Ends the input after `count` packets have passed the filter. */
void weir_source_set_limit(weir_source *source, uint64_t count);

/* The bytes that WEIR_INPUT_BYTES will reach, or 0 if unknown (pipes and compressed files). */
uint64_t weir_source_size(const weir_source *source);

/* Accepts NULL. */
void weir_source_close(weir_source *source);

#ifdef __cplusplus
}
#endif
#endif
