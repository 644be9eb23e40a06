/* The time that each kind of step has taken, in fixed memory. */
#ifndef PIPELINE_TIMELINE_SUMS_H
#define PIPELINE_TIMELINE_SUMS_H

#include "pipeline/timeline/label.h"
#include "pipeline/timeline/timeline.h"

enum { MAX_SUMS = 192, SUM_SLOTS = 256 };

struct sum {
    enum step_kind kind;
    uint32_t shard, width;
    char name[LABEL_SIZE]; /* as it was given, but clipped */
    uint64_t nanoseconds;
};

struct sums {
    uint32_t count;
    uint32_t latest;          /* to be found */
    uint8_t slots[SUM_SLOTS]; /* by hash: 1 more than a sum's index, or 0 */
    struct sum sums[MAX_SUMS];
};

/* Call it first. It touches little of the memory. */
void sums_clear(struct sums *sums);

/* Adds the sum if it is new. When there are too many, new ones share the name "other". */
struct sum *sums_find(struct sums *sums, const struct step *step);

/* Unless it `keeps_shards`, those of a stage become one sum. */
void sums_merge(struct sums *into, const struct sums *from, bool keeps_shards);

uint64_t sums_total(const struct sums *sums);
/* NULL if there is none. */
const struct sum *sums_largest(const struct sums *sums);

struct label step_label(enum step_kind kind, const char *name);

#endif
