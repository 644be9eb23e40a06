/* What the decoder asks of weir_source_open_encoded. */
#ifndef IO_ENCODED_SOURCE_H
#define IO_ENCODED_SOURCE_H

#include "io/source.h"

enum { MAX_FRAMES_IN_BLOCK = 256 };

/* Its sizes are within the format's limits, but nothing else is known until it is loaded. */
struct encoded_frame {
    uint64_t offset;   /* in the input */
    uint64_t position; /* the decoded bytes before it */
    uint64_t content_check;
    uint32_t size, list_size, literal_size;
    uint8_t *list; /* in the block, after the frame's header and before its literals */
};

/* The frames follow each other. The stream's end is the source's affair, and is not among them. */
struct encoded_block {
    struct block block;
    uint32_t frame_count;
    uint32_t decoded_size;
    struct encoded_frame frames[MAX_FRAMES_IN_BLOCK];
};

/* The most that a block decodes to. */
size_t encoded_block_capacity(size_t batch_size);

uint64_t encoded_source_reach(const weir_source *source);

/* On many threads at once: reads what the fill left out, and checks the header and the list. */
weir_status encoded_frame_load(const weir_source *source, const struct encoded_frame *frame,
                               weir_error *error);

/* Fails with WEIR_ERROR_DAMAGED, the input's name and the frame's offset. */
weir_status encoded_frame_refuse(const weir_source *source, const struct encoded_frame *frame,
                                 const char *cause, weir_error *error);

/* After a run that met damage: whether sound frames of another stream are among this one's, so that
 * any bytes may have been wrong. If so, `error` says it. `has_bad_frame` is whether the run ended
 * at a frame that the decoder refused. */
bool encoded_source_is_mixed(weir_source *source, bool has_bad_frame, weir_error *error);

#endif
