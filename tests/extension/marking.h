/* A user's stage that depends on all that a stage can see, written once for the CPU and the GPU. */
#ifndef TESTS_EXTENSION_MARKING_H
#define TESTS_EXTENSION_MARKING_H

#include <weir/extension.h>

#include "kernels/portable.h"

/* A chain is spelled with a letter for each stage. */
enum {
    DEDUP = 'd',
    FINGERPRINT = 'f',
    MARK = 'm',
    MARK_ON_CPU = 'c',
    MARK_ON_GPU = 'g',
    COUNT_FLOWS = 's', /* with state */
};

struct marking {
    weir_view view;
    const weir_span *payloads;
    uint32_t place;
    char letters[WEIR_MAX_STAGES];
    weir_attachment earlier[WEIR_MAX_STAGES];
};

PORTABLE uint64_t stir(uint64_t mark, uint64_t value)
{
    mark = (mark ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return mark ^ mark >> 29;
}

PORTABLE uint64_t stir_hits(uint64_t mark, weir_attachment attachment, uint32_t packet)
{
    const weir_hit *hits = (const weir_hit *)attachment.items;
    size_t low = 0;
    for (size_t high = attachment.count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (hits[middle].packet < packet)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < attachment.count && hits[low].packet == packet; low++)
        mark = stir(stir(mark, hits[low].fingerprint), hits[low].offset);
    return mark;
}

PORTABLE uint64_t stir_attachment(uint64_t mark, char letter, weir_attachment attachment,
                                  uint32_t i)
{
    mark = stir(mark, attachment.item_size);
    if (letter == FINGERPRINT)
        return stir_hits(mark, attachment, i);
    if (letter != DEDUP)
        return stir(mark, ((const uint64_t *)attachment.items)[i]);
    const weir_verdict *verdict = (const weir_verdict *)attachment.items + i;
    return stir(stir(stir(mark, verdict->kind), verdict->distance), (uint64_t)verdict->gap);
}

/* Attaches a digest, and drops one packet in eight. */
PORTABLE void mark_packet(const struct marking *marking, uint32_t i)
{
    const weir_packets *packets = &marking->view.packets;
    uint64_t *result = (uint64_t *)marking->view.results + i;
    const uint64_t facts[] = {*result,
                              packets->first_number + i,
                              packets->length[i],
                              packets->wire_length[i],
                              (uint64_t)packets->time[i],
                              packets->interface[i],
                              packets->link_type[i],
                              packets->direction[i],
                              packets->keep[i] != 0};
    uint64_t mark = marking->place;
    for (size_t fact = 0; fact < sizeof facts / sizeof *facts; fact++)
        mark = stir(mark, facts[fact]);
    for (uint32_t stage = 0; stage < marking->place; stage++)
        mark = stir_attachment(mark, marking->letters[stage], marking->earlier[stage], i);
    if (packets->keep[i])
        for (uint32_t at = marking->payloads[i].begin; at < marking->payloads[i].end; at++)
            mark = stir(mark + at, packets->data[packets->offset[i] + at]);
    *result = mark;
    if (mark >> 61 == 0)
        marking->view.keep[i] = 0;
}

#ifdef __cplusplus
extern "C" {
#endif

/* With `traps`, the kernel spoils some results and then brings the GPU down. */
weir_status launch_marking(const struct marking *marking, bool traps, weir_error *error);

/* Asks for more memory than any GPU has, and reports that as a launcher would. */
weir_status run_out_of_gpu_memory(weir_error *error);

#ifdef __cplusplus
}
#endif
#endif
