#include "pipeline/analysis/payloads.h"

#include <sys/param.h>

enum { FIRST_STRETCHES = 256 };

/* A part of one payload in one chunk, which was either all retransmitted or all not. */
struct stretch {
    struct label label;
    uint32_t end; /* in the chunk; it begins where the one before it ends */
    bool starts_packet, is_resent;
};

/* A chunk's. There cannot be more than it has bytes. */
struct stretches {
    struct stretch *items;
    uint32_t count, capacity;
};

struct payloads {
    struct figures *figures;
    struct search *search;
    struct search_shape shape;
    struct chunk *open; /* never full; NULL after a failure of the search */
    bool may_pause;     /* the input is a link or a pipe */

    /* The matcher cuts a match at its own borders, so the latest piece may yet grow. */
    struct piece piece;
    uint64_t piece_end;
    uint64_t position; /* of the next chunk to come back */
    uint64_t packet;   /* the payloads that have come back */

    struct stretches stretches[];
};

static void end_piece(struct payloads *payloads)
{
    /* A shorter one matches only with the help of the payloads that happen to lie beside it. */
    if (payloads->piece.length >= MIN_MATCH)
        figures_add_piece(payloads->figures, &payloads->piece);
    payloads->piece = (struct piece){0};
}

/* The part of `match` that lies in `stretch`, which begins at `stretch_begin`. */
static void credit_overlap(struct payloads *payloads, const struct match *match,
                           const struct stretch *stretch, uint32_t stretch_begin)
{
    const uint32_t begin = MAX(match->begin, stretch_begin);
    const uint32_t end = MIN(match->begin + match->length, stretch->end);
    struct piece *piece = &payloads->piece;
    if (piece->packet != payloads->packet || piece->distance != match->distance ||
        payloads->piece_end != payloads->position + begin) {
        end_piece(payloads);
        piece->label = stretch->label;
        piece->packet = payloads->packet;
        piece->distance = match->distance;
    }
    piece->length += end - begin;
    piece->retransmitted_bytes += stretch->is_resent ? end - begin : 0;
    payloads->piece_end = payloads->position + end;
}

static void credit_chunk(struct payloads *payloads, struct chunk *chunk)
{
    struct stretches *stretches = &payloads->stretches[chunk->number];
    const struct match *match = chunk->matches;
    const struct match *end = match + chunk->match_count;
    uint32_t begin = 0;
    for (uint32_t i = 0; i < stretches->count; i++) {
        const struct stretch *stretch = &stretches->items[i];
        payloads->packet += stretch->starts_packet;
        for (; match < end && match->begin < stretch->end; match++) {
            credit_overlap(payloads, match, stretch, begin);
            if (match->begin + match->length > stretch->end)
                break;
        }
        begin = stretch->end;
    }
    payloads->position += chunk->size;
    if (payloads->piece_end < payloads->position)
        end_piece(payloads);
    chunk->size = stretches->count = 0;
}

static weir_status credit_chunks(struct payloads *payloads, bool waits_for_one, weir_error *error)
{
    for (bool wait = waits_for_one;; wait = false) {
        struct chunk *chunk;
        if (search_take_back(payloads->search, wait, &chunk, error))
            return error->status;
        if (!chunk)
            return WEIR_OK;
        credit_chunk(payloads, chunk);
    }
}

static weir_status open_next_chunk(struct payloads *payloads, weir_error *error)
{
    search_submit(payloads->search);
    const weir_status status = credit_chunks(payloads, !search_open_chunk(payloads->search), error);
    payloads->open = search_open_chunk(payloads->search);
    return status;
}

static bool make_room(struct stretches *stretches)
{
    if (stretches->count < stretches->capacity)
        return true;
    const uint32_t capacity = MAX(FIRST_STRETCHES, 2 * stretches->capacity);
    struct stretch *items = reallocarray(stretches->items, capacity, sizeof *items);
    if (items)
        *stretches = (struct stretches){items, stretches->count, capacity};
    return items != NULL;
}

/* The bytes must fit in the open chunk. `stretch` gets its end here. */
static weir_status add_stretch(struct payloads *payloads, struct stretch stretch,
                               const uint8_t *bytes, uint32_t size, weir_error *error)
{
    struct chunk *chunk = payloads->open;
    struct stretches *stretches = &payloads->stretches[chunk->number];
    if (!make_room(stretches))
        return weir_fail_errno(error, "cannot hold a batch's payloads");
    memcpy(chunk->bytes + chunk->size, bytes, size);
    stretch.end = chunk->size += size;
    stretches->items[stretches->count++] = stretch;
    return chunk->size == payloads->shape.chunk_size ? open_next_chunk(payloads, error) : WEIR_OK;
}

static weir_status append(struct payloads *payloads, struct label label, const uint8_t *bytes,
                          struct sequence_range part, bool is_resent, weir_error *error)
{
    for (uint32_t at = part.begin; at < part.end;) {
        const uint32_t size = MIN(part.end - at, payloads->shape.chunk_size - payloads->open->size);
        const struct stretch stretch = {label, .starts_packet = at == 0, .is_resent = is_resent};
        if (add_stretch(payloads, stretch, bytes + at, size, error))
            return error->status;
        at += size;
    }
    return WEIR_OK;
}

/* Submits the open chunk's whole units, and moves the rest to the next. The matcher's borders
 * then lie where they would in a full chunk, so no repeat is cut. The index may double at another
 * place, which moves a few bytes. */
static weir_status submit_early(struct payloads *payloads, weir_error *error)
{
    struct chunk *chunk = payloads->open;
    struct stretches *stretches = &payloads->stretches[chunk->number];
    const uint32_t count = stretches->count;
    uint32_t begin = chunk->size -= chunk->size % BYTE_UNIT;
    while (stretches->count > 1 && stretches->items[stretches->count - 2].end >= begin)
        stretches->count--;
    const uint32_t last_kept = stretches->count - 1;
    if (open_next_chunk(payloads, error))
        return error->status;

    for (uint32_t i = last_kept; i < count; begin = stretches->items[i++].end) {
        struct stretch rest = stretches->items[i];
        rest.starts_packet &= i > last_kept;
        if (rest.end > begin &&
            add_stretch(payloads, rest, chunk->bytes + begin, rest.end - begin, error))
            return error->status;
    }
    return WEIR_OK;
}

weir_status payloads_collect(struct payloads *payloads, weir_error *error)
{
    if (credit_chunks(payloads, false, error))
        return error->status;
    /* On a slow link, a GPU's long chunk would hold the running figures back. */
    if (payloads->may_pause && payloads->open && payloads->open->size >= BYTE_UNIT &&
        search_is_idle(payloads->search))
        return submit_early(payloads, error);
    return WEIR_OK;
}

weir_status payloads_add(struct payloads *payloads, struct label label, const uint8_t *bytes,
                         uint32_t size, const struct resent *resent, weir_error *error)
{
    /* No match fits in it. Side by side, such payloads would only make false ones. */
    if (size < MIN_MATCH)
        return WEIR_OK;
    struct sequence_range fresh = {0, size};
    for (uint32_t i = 0; i < resent->count; i++) {
        const struct sequence_range before = {fresh.begin, resent->parts[i].begin};
        if (append(payloads, label, bytes, before, false, error) ||
            append(payloads, label, bytes, resent->parts[i], true, error))
            return error->status;
        fresh.begin = resent->parts[i].end;
    }
    return append(payloads, label, bytes, fresh, false, error);
}

weir_status payloads_open(struct payloads **payloads, struct figures *figures,
                          const struct job *job, const weir_match_options *options,
                          weir_error *error)
{
    const struct search_shape shape = search_shape_for(job);
    struct payloads *opened =
        calloc(1, sizeof *opened + shape.chunk_count * sizeof(struct stretches));
    if (!opened)
        return weir_fail_errno(error, "cannot start looking for repeats");
    if (search_start(&opened->search, job, options, error)) {
        free(opened);
        return error->status;
    }
    opened->figures = figures;
    opened->shape = shape;
    opened->may_pause = job->source->size == 0;
    opened->open = search_open_chunk(opened->search);
    *payloads = opened;
    return WEIR_OK;
}

weir_status payloads_close(struct payloads *payloads, weir_error *error)
{
    search_finish(payloads->search);
    const weir_status status = credit_chunks(payloads, false, error);
    end_piece(payloads);
    search_destroy(payloads->search);
    for (uint32_t i = 0; i < payloads->shape.chunk_count; i++)
        free(payloads->stretches[i].items);
    free(payloads);
    return status;
}
