/* Output files that never destroy an earlier one, and the sink that writes hits to them. */
#ifndef WEIR_OUTPUT_H
#define WEIR_OUTPUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#include <weir/error.h>
#include <weir/sink.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct weir_output weir_output;

/* The path "-" is standard output. Pipes, devices and new files are written directly. Where a
 * regular file exists, the bytes go to PATH.partial (or PATH.2.partial, and so on, if that is
 * taken), which replaces it when closed complete.
 * A path that ends in .gz, .zst, .lz4, .xz or .bz2, in any letter case, is compressed.
 * `in_use` is a NULL-ended list of paths that must survive ("-" is standard input), or NULL:
 * writing over one of them, by any name or link, is refused with WEIR_ERROR_ARGUMENT. */
weir_status weir_output_open(weir_output **output, const char *path, const char *const *in_use,
                             weir_error *error);

/* When a capture writer starts another file. All zero is no rotation. */
typedef struct weir_rotation {
    uint64_t size;  /* before compression: a file ends before the packet that would pass it */
    uint64_t time;  /* the nanoseconds that a file covers: packet time, or the clock's if live */
    uint32_t files; /* the most that are kept of this output's own, the open one included; 0: all */
} weir_rotation;

/* Start from {0}. */
typedef struct weir_output_options {
    const char *const *in_use; /* as above */
    /* For a run with no known end. PATH itself is written as it goes, and an existing regular file
     * is refused with WEIR_ERROR_ARGUMENT unless `overwrite` is set. */
    bool live;
    bool overwrite;
    /* Only for a capture writer. out.pcap.zst stands for out.000001.pcap.zst and so on. Numbers go
     * on after the highest in the folder, so no file is replaced. A pipe, a device or "-"
     * is refused with WEIR_ERROR_ARGUMENT. */
    weir_rotation rotation;
} weir_output_options;

weir_status weir_output_open_with(weir_output **output, const char *path,
                                  const weir_output_options *options, weir_error *error);

/* Writes everything at once; only a compressed regular file has a buffer. A live output empties it
 * at a write, if only of 0 bytes, twice a second. After a failure, no more bytes are accepted. */
weir_status weir_output_write(weir_output *output, const void *bytes, size_t size,
                              weir_error *error);

/* The same for any number of pieces, in order. */
weir_status weir_output_write_parts(weir_output *output, const struct iovec *parts, size_t count,
                                    weir_error *error);

/* Where the bytes are while the output is open, and where they stay if it is closed incomplete.
 * The text is valid until the output rotates. */
const char *weir_output_path(const weir_output *output);

/* Writes all that a complete close would, but renames nothing, so that several outputs can be
 * finished before any replaces a file. It can be repeated. Accepts NULL. */
weir_status weir_output_finish(weir_output *output, weir_error *error);

/* Ends a compressed stream, complete or not. Frees the output, whatever it returns. Accepts NULL.
 */
weir_status weir_output_close(weir_output *output, bool complete, weir_error *error);

typedef enum weir_hit_format { WEIR_HITS_TEXT, WEIR_HITS_BINARY } weir_hit_format;

/* A sink that writes each hit to `output`; docs/formats.md gives the layouts. */
weir_sink weir_hit_sink(weir_output *output, weir_hit_format format);

#ifdef __cplusplus
}
#endif
#endif
