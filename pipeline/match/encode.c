/* Writes blocks and their matches in the format of io/weir_format.h. */
#include <sys/param.h>

#include "io/byte_source.h"
#include "io/output.h"
#include "io/varint.h"
#include "io/weir_format.h"
#include "pipeline/engine.h"
#include "pipeline/match/options.h"
#include "pipeline/match/run_matches.h"

enum {
    LONG_LITERAL = 1024, /* is written from where it lies; shorter ones are gathered */
    MAX_PARTS_IN_FRAME = 2 * (MAX_FRAME_SIZE / LONG_LITERAL) + 1,
};

/* A block's frames. The bytes that are not the block's own follow the parts. */
struct frames {
    size_t count;
    uint64_t size;
    struct iovec parts[];
};

struct stream_encoder {
    weir_output *output; /* or NULL */
    struct counters *counters;
    uint64_t position, digest;
};

struct pen {
    struct frames *frames;
    uint8_t *begin, *end; /* of the gathered bytes that are not yet a part */
};

static void add_part(struct frames *frames, const uint8_t *bytes, size_t size)
{
    if (size > 0)
        frames->parts[frames->count++] = (struct iovec){(void *)bytes, size};
    frames->size += size;
}

static void end_gathered(struct pen *pen)
{
    add_part(pen->frames, pen->begin, (size_t)(pen->end - pen->begin));
    pen->begin = pen->end;
}

static void add_literals(struct pen *pen, const uint8_t *bytes, uint32_t size)
{
    if (size < LONG_LITERAL) {
        pen->end = mempcpy(pen->end, bytes, size);
        return;
    }
    end_gathered(pen);
    add_part(pen->frames, bytes, size);
}

/* The list must be in place after the header. */
static void put_frame_header(uint8_t *frame, struct frame_header header, uint64_t position)
{
    struct frame_header *stored = (struct frame_header *)frame;
    *stored = (struct frame_header){0, htole32(header.size), htole32(header.list_size),
                                    htole32(header.literal_size), htole64(header.content_check)};
    stored->check = htole64(frame_check(frame, header.list_size, position));
}

/* Takes the matches of the unit at `begin`, and gives the first after them. */
static const struct match *add_frame(struct pen *pen, const struct match_list *list, uint32_t begin,
                                     const struct match *first)
{
    const uint8_t *bytes = block_bytes(list->block);
    const uint32_t end = MIN(begin + MAX_FRAME_SIZE, block_size(list->block));
    struct frame_header header = {
        .size = end - begin,
        .literal_size = end - begin,
        .content_check = list->checks[begin / BYTE_UNIT],
    };
    uint8_t *frame = pen->end;
    uint8_t *out = frame + sizeof header;
    const struct match *last = first;
    uint64_t distance = 0;
    for (uint32_t at = begin; last < list->matches + list->count && last->begin < end; last++) {
        __builtin_prefetch(bytes + at);
        __builtin_prefetch(bytes + last->begin);
        out = varint_put(out, last->begin - at);
        out = varint_put(out, last->length);
        out = varint_put(out, zigzag((int64_t)(last->distance - distance)));
        distance = last->distance;
        at = last->begin + last->length;
        header.literal_size -= last->length;
    }
    header.list_size = (uint32_t)((size_t)(out - frame) - sizeof header);
    put_frame_header(frame, header, list->block->position + begin);
    pen->end = out;

    uint32_t at = begin;
    for (const struct match *match = first; match < last; match++) {
        add_literals(pen, bytes + at, match->begin - at);
        at = match->begin + match->length;
    }
    add_literals(pen, bytes + at, end - at);
    return last;
}

static void render(void *context, const struct match_list *list, void *rendered)
{
    (void)context;
    struct frames *frames = rendered;
    *frames = (struct frames){0};
    const uint32_t size = block_size(list->block);
    uint8_t *gathered = (uint8_t *)(frames->parts + units_in(size) * MAX_PARTS_IN_FRAME);
    struct pen pen = {frames, gathered, gathered};
    const struct match *match = list->matches;
    for (uint32_t begin = 0; begin < size; begin += MAX_FRAME_SIZE)
        match = add_frame(&pen, list, begin, match);
    end_gathered(&pen);
}

static weir_status write_parts(const struct stream_encoder *encoder, const struct iovec *parts,
                               size_t count, uint64_t size, weir_error *error)
{
    if (encoder->output && weir_output_write_parts(encoder->output, parts, count, error))
        return error->status;
    counter_add(encoder->counters, WEIR_OUTPUT_BYTES, size);
    return WEIR_OK;
}

static weir_status deliver(void *context, const struct match_list *list, const void *rendered,
                           weir_error *error)
{
    struct stream_encoder *encoder = context;
    const struct frames *frames = rendered;
    for (size_t unit = 0; unit < units_in(block_size(list->block)); unit++)
        encoder->digest = digest_with(encoder->digest, list->checks[unit]);
    encoder->position += block_size(list->block);
    return write_parts(encoder, frames->parts, frames->count, frames->size, error);
}

static weir_status write_header(const struct stream_encoder *encoder, uint64_t reach,
                                weir_error *error)
{
    struct stream_header header = {.version = htole32(STREAM_VERSION), .reach = htole64(reach)};
    memcpy(header.magic, STREAM_MAGIC, STREAM_MAGIC_SIZE);
    header.check = htole64(stream_header_check(&header));
    return write_parts(encoder, &(struct iovec){&header, sizeof header}, 1, sizeof header, error);
}

static weir_status write_end(const struct stream_encoder *encoder, weir_error *error)
{
    uint8_t frame[sizeof(struct frame_header)];
    put_frame_header(frame, (struct frame_header){.content_check = encoder->digest},
                     encoder->position);
    return write_parts(encoder, &(struct iovec){frame, sizeof frame}, 1, sizeof frame, error);
}

weir_status weir_engine_encode(weir_engine *engine, const weir_match_options *options,
                               weir_source *source, weir_output *output, weir_error *error)
{
    struct job job = {0};
    weir_match_options chosen;
    if (engine_plan_job(engine, source, NULL, &job, error) ||
        match_options_choose(&chosen, options, DEFAULT_SELECT_BITS, error) ||
        source_check_unused(source, BLOCKS_OF_BYTES, error))
        return error->status;
    struct stream_encoder encoder = {.output = output, .counters = job.counters};
    const struct match_sink sink = {
        .context = &encoder,
        .render = render,
        .rendered_per_unit = sizeof(struct frames) + MAX_PARTS_IN_FRAME * sizeof(struct iovec) +
                             sizeof(struct frame_header) + MAX_FRAME_SIZE,
        .deliver = deliver,
        .takes_checks = true,
        .writes = output && !output_discards(output),
    };
    if (write_header(&encoder, match_reach(&chosen, source), error) ||
        run_matches(job, &chosen, &sink, error))
        return error->status;
    return byte_source_is_whole(source) ? write_end(&encoder, error) : WEIR_OK;
}
