/* Redundancy elimination for whole streams: repeated byte ranges become references, and back. */
#ifndef WEIR_CODEC_H
#define WEIR_CODEC_H

#include <weir/engine.h>
#include <weir/output.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WEIR_MIN_CACHE (UINT64_C(64) << 10)
#define WEIR_DEFAULT_CACHE (UINT64_C(1) << 30)
#define WEIR_MAX_CACHE (UINT64_C(256) << 30)

/* How repeats are looked for. Start from {0}, which gives the defaults. */
typedef struct weir_match_options {
    uint64_t cache; /* how far back a repeat can be; memory is taken only as used */
    /* 4 to 8: one window in 2^select_bits is indexed. 7 to encode, 6 on a link, 5 to analyze. */
    uint32_t select_bits;
} weir_match_options;

/* Refuses a value as weir_engine_set does. */
weir_status weir_match_options_check(const weir_match_options *options, weir_error *error);

typedef enum weir_byte_content {
    WEIR_BYTES_CAPTURE, /* pcap or pcapng, whole or not; decompressed if need be */
    WEIR_BYTES_RAW,     /* anything, as it is */
} weir_byte_content;

/* A source for weir_engine_encode alone. The path "-" is standard input. */
weir_status weir_source_open_bytes(weir_source **source, const char *path,
                                   weir_byte_content content, weir_error *error);

/* The same for the caller's memory, which is read in place. For CUDA it is pinned during the run,
 * unless it is already. */
weir_status weir_source_open_memory(weir_source **source, const void *bytes, size_t size,
                                    weir_error *error);

/* Writes the encoded stream. With a NULL output it only counts; NULL options are the defaults.
 * If the input fails, or a file is stopped early, the stream lacks its end: it decodes up to there,
 * and then gives an error. */
weir_status weir_engine_encode(weir_engine *engine, const weir_match_options *options,
                               weir_source *source, weir_output *output, weir_error *error);

/* A source for weir_engine_decode alone; the file may be compressed. It reads the header, and
 * refuses a stream whose cache is over `memory`. 0 stands for what the machine has free. */
weir_status weir_source_open_encoded(weir_source **source, const char *path, uint64_t memory,
                                     weir_error *error);

/* Writes the original bytes, each only once it is checked. With a NULL output it only checks.
 * Bytes that are compressed already are not compressed again for the output's name.
 * If frames prove to be another stream's, which only the end shows, a file that the output created
 * is emptied. It uses the CPU, whatever the back end. */
weir_status weir_engine_decode(weir_engine *engine, weir_source *source, weir_output *output,
                               weir_error *error);

#ifdef __cplusplus
}
#endif
#endif
