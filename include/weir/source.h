/* Where packets come from. A source is opened, configured, run once and closed. */
#ifndef WEIR_SOURCE_H
#define WEIR_SOURCE_H

#include <stdbool.h>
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

/* For benchmarks and replay. Start from {0}. */
typedef struct weir_loop_options {
    uint64_t passes; /* 0 goes on until stopped */
    /* Nanoseconds from the latest time in one pass to the earliest in the next. 0 is the capture's
     * mean gap; weir_dedup_loop_gap gives one that keeps the passes apart. */
    uint64_t gap;
    uint64_t min_period; /* widens the gap, if need be, so that a pass and its gap last this long */
    bool preloads; /* reads the packets into memory now. Otherwise only regular files can loop */
} weir_loop_options;

/* As weir_source_open_files, but gives the packets several times, with time moving forward. */
weir_status weir_source_open_loop(weir_source **source, const char *const *paths, size_t count,
                                  const char *filter, const weir_loop_options *options,
                                  weir_error *error);

/* From any thread, but not from a signal handler. The run delivers what has been read or received,
 * and returns WEIR_OK. */
void weir_source_stop(weir_source *source);

/* After the run: whether weir_source_stop ended it before the end of the input, or its limit. */
bool weir_source_was_stopped_early(const weir_source *source);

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
