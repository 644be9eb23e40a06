/* Chains of the stages that marking.h spells, and what they should give. */
#ifndef TESTS_EXTENSION_SUPPORT_CHAIN_H
#define TESTS_EXTENSION_SUPPORT_CHAIN_H

#include <stdatomic.h>

#include "tests/extension/marking.h"
#include "tests/extension/support.h"

/* For the whole input, as if it were one batch. */
struct outcome {
    const char *letters;
    struct bytes keep;
    struct bytes attached[WEIR_MAX_STAGES];
    struct bytes hits, verdicts; /* as the sink gets them beside the attachments */
};

/* Takes the whole sample through one stage after another, on this thread. */
struct outcome outcome_expected(const struct sample *sample, const char *letters);
/* Fills an outcome that has only its letters. */
weir_sink outcome_sink(struct outcome *outcome);
void assert_outcome(const struct outcome *found, const struct outcome *expected);
void outcome_free(struct outcome *outcome);

enum gpu_fault { NO_FAULT, TRAP, OUT_OF_MEMORY };

struct chain_link {
    struct chain *chain;
    uint32_t place;
    /* For COUNT_FLOWS. */
    uint32_t shards;
    uint64_t counts[INTERFACES];
    uint64_t admitted, committed;
};

struct chain {
    const char *letters;
    size_t count;
    weir_stage stages[WEIR_MAX_STAGES];
    struct chain_link links[WEIR_MAX_STAGES];
    weir_dedup *dedup;

    /* The launch of that number, from 1, has the fault. Until then the CPU leaves work for it. */
    enum gpu_fault fault;
    uint64_t faulty_launch;
    _Atomic uint64_t launches;
};

void chain_open(struct chain *chain, const char *letters);
void chain_close(struct chain *chain);

/* Runs it, and checks all that the sink gets, and the counters. Closes the source. */
void chain_check(struct chain *chain, weir_engine *engine, weir_source *source,
                 const struct outcome *expected);

#endif
