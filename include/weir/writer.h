/* Sinks for deduplication: captures, and the explanation of each drop. */
#ifndef WEIR_WRITER_H
#define WEIR_WRITER_H

#include <weir/output.h>
#include <weir/source.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct weir_writer weir_writer;

typedef enum weir_capture_format {
    WEIR_FORMAT_PCAP,
    WEIR_FORMAT_PCAPNG,
    WEIR_FORMAT_AS_INPUT, /* pcapng for WEIR_SELECT_ALL_MARKED */
} weir_capture_format;

/* Packets that the filter rejected are never written. */
typedef enum weir_selection {
    WEIR_SELECT_KEPT,
    WEIR_SELECT_DUPLICATES,
    WEIR_SELECT_ALL_MARKED, /* duplicates get a pcapng comment */
} weir_selection;

/* Writes packets of `source` as its run delivers them. The source and the output must outlive the
 * writer. For a live source WEIR_FORMAT_AS_INPUT is nanosecond pcap if there is one input, and
 * otherwise pcapng. For a feed it is pcapng. */
weir_status weir_writer_open(weir_writer **writer, const weir_source *source, weir_output *output,
                             weir_capture_format format, weir_selection selection,
                             weir_error *error);

/* For weir_engine_dedup. It fails at a packet that the format cannot hold. */
weir_sink weir_writer_sink(weir_writer *writer);

typedef enum weir_writer_counter {
    WEIR_PACKETS_WRITTEN,
    WEIR_NOTES_LEFT_OUT, /* comments, names, statistics and secrets that a file had no place for */
    WEIR_FILES_WRITTEN,  /* begun, those that rotation has since deleted included */
} weir_writer_counter;

/* Any thread may call this. */
uint64_t weir_writer_count(const weir_writer *writer, weir_writer_counter counter);

/* Ends the capture and any compressed stream, and frees the writer whatever it returns. Accepts
 * NULL. */
weir_status weir_writer_close(weir_writer *writer, weir_error *error);

/* For weir_engine_dedup. Writes a line for each duplicate; docs/duplicates.md gives the columns. */
weir_sink weir_explain_sink(weir_output *output);

#ifdef __cplusplus
}
#endif
#endif
