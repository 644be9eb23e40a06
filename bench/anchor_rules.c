#include "bench/anchor_rules.h"

#include <stdlib.h>

#include "bench/bench.h"

enum { FILTER_SPARE_BITS = 2 };

const char *anchor_rule_name(enum anchor_rule rule)
{
    static const char *const names[] = {"low bits zero",      "winnowing",     "MAXP",
                                        "filtered winnowing", "filtered MAXP", "every window"};
    return names[rule];
}

static bool is_filtered(enum anchor_rule rule)
{
    return rule == FILTERED_WINNOWING || rule == FILTERED_MAXP;
}

bool anchor_rule_can_give(enum anchor_rule rule, uint32_t select_bits)
{
    return !is_filtered(rule) || select_bits >= ANCHOR_MIN_SELECT_BITS + FILTER_SPARE_BITS;
}

struct selector *selector_create(enum anchor_rule rule, uint32_t select_bits)
{
    struct selector *selector = allocate(1, sizeof *selector);
    selector->rule = rule;
    selector->select_bits = select_bits;
    uint32_t kernel_bits = rule == LOW_BITS_ZERO ? select_bits : 0;
    if (is_filtered(rule))
        kernel_bits = select_bits - FILTER_SPARE_BITS;
    rabin_init_for_anchors(&selector->rabin, kernel_bits);
    /* Where every window passes, rolling beats a fingerprint from scratch for each. */
    selector->kernels = rabin_best_variant(kernel_bits > 0 ? WEIR_ISA_AUTO : WEIR_ISA_SCALAR);
    return selector;
}

static uint32_t list_every_window(struct selector *selector, const uint8_t *bytes, uint32_t size)
{
    const weir_packets slice = {
        .count = 1,
        .data = bytes,
        .offset = &(uint32_t){0},
        .length = &size,
        .keep = &(uint8_t){1},
    };
    struct rabin_cursor cursor = {.packets = &slice};
    const size_t count =
        selector->kernels.scan(&selector->rabin, &cursor, selector->hits, SLICE_SIZE);
    for (size_t i = 0; i < count; i++) {
        selector->offsets[i] = selector->hits[i].offset;
        selector->fingerprints[i] = selector->hits[i].fingerprint;
    }
    return (uint32_t)count;
}

/* The last of the greatest among the candidates from `*next` that lie before `end`, or else the
 * first after them. Moves `*next` past those that it looked at. */
static uint32_t greatest_before(const struct selector *selector, uint32_t count, uint32_t *next,
                                uint32_t end)
{
    uint32_t best = *next;
    uint64_t greatest = selector->fingerprints[best];
    uint32_t i = best + 1;
    for (; i < count && selector->offsets[i] < end; i++) {
        const uint64_t fingerprint = selector->fingerprints[i];
        best = fingerprint >= greatest ? i : best;
        greatest = fingerprint >= greatest ? fingerprint : greatest;
    }
    *next = i;
    return best;
}

/* The first candidate from `next` that is greater than candidate `best`, or `span` or more past it.
 */
static uint32_t next_rival(const struct selector *selector, uint32_t count, uint32_t best,
                           uint32_t next, uint32_t span)
{
    const uint32_t end = selector->offsets[best] + span;
    const uint64_t greatest = selector->fingerprints[best];
    while (next < count && selector->offsets[next] < end &&
           selector->fingerprints[next] <= greatest)
        next++;
    return next;
}

static bool is_within(const struct selector *selector, uint32_t earlier, uint32_t later,
                      uint32_t span)
{
    return selector->offsets[later] - selector->offsets[earlier] < span;
}

/* A tie keeps the anchor that there is, so a run of equal bytes gives one to each `run` windows.
 * The density is 2 / (run + 1). */
static uint32_t winnow(const struct selector *selector, uint32_t count, uint32_t run,
                       uint32_t *chosen)
{
    if (count == 0)
        return 0;
    uint32_t kept = 0;
    uint32_t next = 0;
    uint32_t best = greatest_before(selector, count, &next, run);
    for (;;) {
        chosen[kept++] = best;
        next = next_rival(selector, count, best, next, run);
        if (next == count)
            return kept;
        if (is_within(selector, best, next, run)) {
            best = next++;
            continue;
        }
        next = best + 1;
        best = greatest_before(selector, count, &next, selector->offsets[best] + run + 1);
    }
}

static bool has_greater_before(const struct selector *selector, uint32_t best, uint32_t span)
{
    for (uint32_t i = best; i-- > 0 && is_within(selector, i, best, span);)
        if (selector->fingerprints[i] > selector->fingerprints[best])
            return true;
    return false;
}

/* What a candidate outranks is passed over, and that thins out ties too. The density is
 * 1 / (2 * span - 1). */
static uint32_t keep_maxima(const struct selector *selector, uint32_t count, uint32_t span,
                            uint32_t *chosen)
{
    uint32_t kept = 0;
    for (uint32_t best = 0; best < count;) {
        const uint32_t next = next_rival(selector, count, best, best + 1, span);
        if ((next == count || !is_within(selector, best, next, span)) &&
            !has_greater_before(selector, best, span))
            chosen[kept++] = best;
        best = next;
    }
    return kept;
}

uint32_t select_anchors(struct selector *selector, const uint8_t *bytes, uint32_t size)
{
    const enum anchor_rule rule = selector->rule;
    const uint32_t count =
        selector->rabin.settings.select_bits == 0
            ? list_every_window(selector, bytes, size)
            : selector->kernels.list_anchors(&selector->rabin, bytes, size, selector->offsets,
                                             selector->fingerprints);
    if (rule == LOW_BITS_ZERO || rule == EVERY_WINDOW)
        return count;

    uint32_t chosen[SLICE_SIZE];
    const uint32_t spacing = 1U << selector->select_bits;
    const uint32_t kept = rule == WINNOWING || rule == FILTERED_WINNOWING
                              ? winnow(selector, count, 2 * spacing - 1, chosen)
                              : keep_maxima(selector, count, spacing / 2, chosen);
    for (uint32_t i = 0; i < kept; i++) {
        selector->offsets[i] = selector->offsets[chosen[i]];
        selector->fingerprints[i] = selector->fingerprints[chosen[i]];
    }
    return kept;
}
