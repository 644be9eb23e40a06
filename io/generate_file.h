/* What the kinds of synthetic capture share: seeded choices, and writing the chosen packets out. */
#ifndef IO_GENERATE_FILE_H
#define IO_GENERATE_FILE_H

#include "io/generate_record.h"

struct trace_dice {
    uint64_t key, throws;
};

static inline struct trace_dice trace_dice_of(uint64_t seed)
{
    return (struct trace_dice){.key = trace_random(seed, 0)};
}

/* `bound` is at most 2^32. */
static inline uint32_t trace_below(struct trace_dice *dice, uint64_t bound)
{
    return (uint32_t)((trace_random(dice->key, dice->throws++) >> 32) * bound >> 32);
}

/* Scaling by a power of two is exact, so no machine rounds this differently. */
static inline bool trace_happens(struct trace_dice *dice, double chance)
{
    return trace_below(dice, UINT64_C(1) << 32) < chance * 0x1p32;
}

/* The options that every kind has, as in weir_trace_options. */
struct trace_plan {
    uint64_t seed, packets, file_bytes, rate;
    double repeats;
    weir_payload_kind payload;
};

/* The rule that `share` breaks, or NULL. */
const char *trace_broken_share(double share);

/* Fails if the plan is out of range, or with `broken_rule` unless that is NULL. */
weir_status trace_check(const struct trace_plan *plan, const char *broken_rule, weir_error *error);

enum trace_novelty { TRACE_NEW, TRACE_REPEAT, TRACE_DUPLICATE, TRACE_NO_MEMORY };

/* Describes the packet at `offset` in the file. `packet` comes zeroed but for its scheduled time.
 */
typedef enum trace_novelty trace_chooser(void *context, uint64_t offset,
                                         struct trace_packet *packet);

/* `totals` starts at zero, and covers the writes that succeeded. */
weir_status trace_write(const struct trace_plan *plan, trace_chooser *choose, void *context,
                        weir_output *output, weir_trace_totals *totals, weir_error *error);

#endif
