#include "bench/anchor_search.h"

#include <stdlib.h>

#include "io/memory.h"
#include "io/varint.h"
#include "io/weir_format.h"
#include "pipeline/match/matcher.h"

enum { MAX_SEGMENTS = 16 };

struct search {
    struct selector *selector;
    const struct held_bytes *input;
    struct index_shape shape;
    struct index_bucket *buckets;
    uint8_t *segments[MAX_SEGMENTS]; /* the input serves as its own cache */
    struct lead leads[SLICE_SIZE];
    struct match matches[MAX_FRAME_SIZE / MIN_MATCH];
    uint64_t anchors;
};

static struct index_bucket *bucket_of(const struct search *search, uint64_t key)
{
    return &search->buckets[index_bucket_of(search->shape, search->shape.max_bits, key)];
}

static void search_slice(struct search *search, const struct cover *cover, uint32_t begin,
                         struct match_list *list)
{
    struct selector *selector = search->selector;
    const uint32_t count =
        select_anchors(selector, cover->bytes + begin, smaller(SLICE_SIZE, cover->size - begin));
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t key = index_key(search->shape, selector->fingerprints[i]);
        const uint32_t offset = begin + selector->offsets[i];
        search->leads[i] = (struct lead){
            index_exchange(bucket_of(search, key), key, cover->position + offset),
            offset,
            i,
        };
    }
    struct match *matches = list->matches + list->count;
    match_list_add(list, matches, cover_slice(cover, begin, search->leads, count, matches));
    search->anchors += count;
}

static uint64_t size_of_references(const struct match_list *list)
{
    uint64_t size = 0;
    struct match last = {0};
    for (const struct match *match = list->matches; match < list->matches + list->count; match++) {
        uint8_t reference[3 * VARINT_MAX_SIZE];
        uint8_t *end = varint_put(reference, match->begin - last.begin - last.length);
        end = varint_put(end, match->length);
        end = varint_put(end, zigzag((int64_t)(match->distance - last.distance)));
        size += (uint64_t)(end - reference);
        last = *match;
    }
    return size;
}

static struct match_list search_frame(struct search *search, uint64_t position)
{
    const struct held_bytes *input = search->input;
    const struct cover cover = {
        .bytes = input->bytes + position,
        .size = smaller(MAX_FRAME_SIZE, input->size - position),
        .position = position,
        .place = position,
        .history = position,
        .segments = search->segments,
        .ring_size = input->size,
        .reach = input->size,
    };
    struct match_list list = {.matches = search->matches};
    for (uint32_t begin = 0; begin < cover.size; begin += SLICE_SIZE)
        search_slice(search, &cover, begin, &list);
    return list;
}

struct findings search_input(struct selector *selector, const struct held_bytes *input)
{
    if (input->size > MAX_SEGMENTS * SEGMENT_SIZE)
        die("an input of %zu bytes is too large for an index of every window", input->size);
    const struct index_shape shape = index_shape_for(input->size, selector->select_bits);
    const size_t index_size = sizeof(struct index_bucket) << shape.max_bits;
    struct search *search = allocate(1, sizeof *search);
    search->buckets = (struct index_bucket *)memory_map_huge(index_size);
    if (!search->buckets)
        die("out of memory");
    search->selector = selector;
    search->input = input;
    search->shape = shape;
    for (size_t i = 0; i < segments_in(input->size); i++)
        search->segments[i] = input->bytes + i * SEGMENT_SIZE;

    struct match_tally tally = {.input = input};
    uint64_t references = 0;
    for (uint64_t position = 0; position < input->size; position += MAX_FRAME_SIZE) {
        const struct match_list list = search_frame(search, position);
        tally_matches(&tally, position, list.matches, list.count);
        references += size_of_references(&list);
    }
    const struct findings findings = {search->anchors, tally.matched, tally.matched - references};
    memory_unmap(search->buckets, index_size);
    free(search);
    return findings;
}
