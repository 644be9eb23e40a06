#include "pipeline/analysis/credit.h"

#include <sys/param.h>

struct walk {
    struct figures *figures;
    struct legend legend;
    const struct match_list *list;
    struct crediting *crediting;
};

static void end_piece(const struct walk *walk)
{
    struct crediting *crediting = walk->crediting;
    /* A shorter one matches only with the help of the payloads that happen to lie beside it. */
    if (crediting->piece.length >= MIN_MATCH)
        crediting->first_cache =
            figures_add_piece(walk->figures, &crediting->piece, crediting->first_cache);
    crediting->piece.length = crediting->piece.retransmitted_bytes = 0;
}

static uint32_t resent_bytes(struct legend legend, const struct stretch *stretch, uint32_t begin,
                             uint32_t end)
{
    if (stretch->resending != RESENT_IN_PART)
        return stretch->resending == RESENT_WHOLLY ? end - begin : 0;
    uint32_t bytes = 0;
    for (uint32_t at = begin; at < end; at++)
        bytes += legend.resent[at];
    return bytes;
}

static void credit_overlap(const struct walk *walk, const struct match *match,
                           const struct stretch *stretch, uint32_t stretch_begin)
{
    const uint64_t position = walk->list->block->position;
    const uint32_t begin = MAX(match->begin, stretch_begin);
    const uint32_t end = MIN(match->begin + match->length, stretch->end);
    struct piece *piece = &walk->crediting->piece;
    if (piece->distance != match->distance || walk->crediting->piece_end != position + begin)
        end_piece(walk);
    piece->distance = match->distance;
    piece->length += end - begin;
    piece->retransmitted_bytes += resent_bytes(walk->legend, stretch, begin, end);
    walk->crediting->piece_end = position + end;
}

/* Takes the first match that does not end before the stretch. */
static void credit_stretch(const struct walk *walk, uint32_t number, uint32_t first_match)
{
    const struct stretch *stretch = &walk->legend.stretches[number];
    const uint32_t begin = number > 0 ? stretch[-1].end : 0;
    const struct match *end = walk->list->matches + walk->list->count;
    if (stretch->starts_packet)
        *walk->crediting =
            (struct crediting){.piece.label = stretch->label, .first_cache = CACHE_CLASSES};
    for (const struct match *match = walk->list->matches + first_match;
         match < end && match->begin < stretch->end; match++)
        credit_overlap(walk, match, stretch, begin);
    if (stretch->ends_packet)
        end_piece(walk);
}

static bool is_whole(const struct stretch *stretch)
{
    return stretch->starts_packet && stretch->ends_packet;
}

struct chunk_end credit_inner_packets(struct figures *figures, struct legend legend,
                                      const struct match_list *list)
{
    const struct walk walk = {figures, legend, list, &(struct crediting){.piece_end = 0}};
    const struct match *matches = list->matches;
    for (struct chunk_end at = {0};; at.stretch++) {
        const struct stretch *stretch = &legend.stretches[at.stretch];
        if (at.match < list->count && matches[at.match].begin < stretch->end && is_whole(stretch))
            credit_stretch(&walk, at.stretch, at.match);
        if (stretch->end == block_size(list->block))
            return at;
        while (at.match < list->count &&
               matches[at.match].begin + matches[at.match].length <= stretch->end)
            at.match++;
    }
}

void credit_border_packets(struct figures *figures, struct legend legend,
                           const struct match_list *list, struct chunk_end end,
                           struct crediting *crediting)
{
    const struct walk walk = {figures, legend, list, crediting};
    if (!is_whole(&legend.stretches[0]))
        credit_stretch(&walk, 0, 0);
    if (end.stretch > 0 && !is_whole(&legend.stretches[end.stretch]))
        credit_stretch(&walk, end.stretch, end.match);
}
