/* What became of every packet of a run. The summary, the report and the metrics all show this. */
#ifndef CLI_ACCOUNT_H
#define CLI_ACCOUNT_H

#include <jansson.h>

#include <weir/analysis.h>
#include <weir/transmit.h>

#include "cli/commands.h"

/* RECEIVED is the sum of the five after it. With a transmitter, KEPT is SENT and TRANSMIT_DROPS. */
enum figure {
    RECEIVED,
    KEPT,
    FILTERED,
    DUPLICATES,
    CAPTURE_DROPS,
    BUFFER_DROPS,

    SENT,
    TRANSMIT_DROPS,
    UNFIT_DROPS, /* among the transmit drops, as is the next */
    STOPPED_DROPS,

    CUT,
    BYTES_IN,
    BYTES_SENT,
    FIGURE_COUNT
};

struct account {
    uint64_t count[FIGURE_COUNT];
};

/* The parts of a run that count. All but the engine and the source may be NULL. */
struct meters {
    const weir_engine *engine;
    const weir_source *source;
    const weir_dedup *dedup;
    const weir_analysis *analysis;
    const weir_transmitter *transmitter;
    bool is_live, finds_fingerprints;
    enum command_id command;
};

/* The bytes that a run's speed is measured in: those of packets, or of a stream when not encoded.
 */
uint64_t bytes_processed(const struct meters *meters);

/* Any thread may bring its own account up to date during the run. Start from {0}. The figures
 * always add up and never fall, but leave out some packets that are on their way. */
void account_update(struct account *account, const struct meters *meters);

/* Once the run has returned. */
struct account account_close(const struct meters *meters);

uint64_t account_drops(const struct account *account);

/* "12 received = 9 kept + 1 filtered + 2 duplicates + ..." */
struct sum {
    char text[320];
};
struct sum sum_of(const struct account *account, const struct meters *meters);

/* Unless `count` is 0, says that so many packets were `what`. Not even -q hides it. */
void print_loss(uint64_t count, const char *what);
/* A line for each kind of loss that there was. */
void print_losses(const struct account *account);
void report_account(const struct account *account, const struct meters *meters, json_t *report);

#endif
