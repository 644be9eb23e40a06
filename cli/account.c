#include "cli/account.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "cli/report.h"
#include "cli/text.h"

static uint64_t excess(uint64_t value, uint64_t other)
{
    return value > other ? value - other : 0;
}

uint64_t bytes_processed(const struct meters *meters)
{
    if (meters->command == DECODE)
        return weir_engine_counter(meters->engine, WEIR_OUTPUT_BYTES);
    return weir_engine_counter(meters->engine,
                               meters->command == ENCODE ? WEIR_INPUT_BYTES : WEIR_BYTES_IN);
}

/* Gives the packets that the engine has delivered. KEPT and RECEIVED are left to the caller. */
static uint64_t read_meters(uint64_t *count, const struct meters *meters)
{
    /* The engine counts a batch in several steps. */
    uint64_t delivered = 0;
    do {
        delivered = weir_engine_counter(meters->engine, WEIR_PACKETS_IN);
        count[BYTES_IN] = bytes_processed(meters);
        count[FILTERED] = weir_engine_counter(meters->engine, WEIR_PACKETS_FILTERED);
    } while (delivered != weir_engine_counter(meters->engine, WEIR_PACKETS_IN));

    count[CAPTURE_DROPS] = weir_source_count(meters->source, WEIR_CAPTURE_DROPS);
    count[BUFFER_DROPS] = weir_source_count(meters->source, WEIR_BUFFER_DROPS);
    count[CUT] = weir_source_count(meters->source, WEIR_PACKETS_CUT);
    if (meters->dedup)
        count[DUPLICATES] = weir_dedup_count(meters->dedup, WEIR_DUPLICATES);
    if (meters->transmitter) {
        count[SENT] = weir_transmitter_count(meters->transmitter, WEIR_PACKETS_SENT);
        count[BYTES_SENT] = weir_transmitter_count(meters->transmitter, WEIR_BYTES_SENT);
        count[UNFIT_DROPS] = weir_transmitter_count(meters->transmitter, WEIR_UNFIT_DROPS);
        count[STOPPED_DROPS] = weir_transmitter_count(meters->transmitter, WEIR_STOPPED_DROPS);
        count[TRANSMIT_DROPS] = weir_transmitter_count(meters->transmitter, WEIR_TRANSMIT_DROPS);
    }
    return delivered;
}

static uint64_t update(struct account *account, const struct meters *meters)
{
    uint64_t *count = account->count;
    const uint64_t delivered = read_meters(count, meters);
    /* Duplicates are counted before their batch is delivered, so the difference can dip. */
    const uint64_t kept = meters->transmitter
                              ? count[SENT] + count[TRANSMIT_DROPS]
                              : excess(delivered, count[FILTERED] + count[DUPLICATES]);
    count[KEPT] += excess(kept, count[KEPT]);
    count[RECEIVED] = 0;
    for (enum figure part = KEPT; part <= BUFFER_DROPS; part++)
        count[RECEIVED] += count[part];
    return delivered;
}

void account_update(struct account *account, const struct meters *meters)
{
    update(account, meters);
}

struct account account_close(const struct meters *meters)
{
    struct account account = {0};
    uint64_t *count = account.count;
    const uint64_t delivered = update(&account, meters);
    /* To the source, a failed run lost every batch that it did not deliver whole. Yet some of their
     * packets may have been sent. */
    uint64_t counted_twice = excess(count[KEPT] + count[FILTERED] + count[DUPLICATES], delivered);
    counted_twice = MIN(counted_twice, count[BUFFER_DROPS]);
    count[BUFFER_DROPS] -= counted_twice;
    count[RECEIVED] -= counted_twice;
    return account;
}

uint64_t account_drops(const struct account *account)
{
    const uint64_t *count = account->count;
    return count[CAPTURE_DROPS] + count[BUFFER_DROPS] + count[TRANSMIT_DROPS];
}

static void add_term(struct sum *sum, const char *sign, uint64_t count, const char *words)
{
    size_t used = strlen(sum->text);
    snprintf(sum->text + used, sizeof sum->text - used, "%s%.26s %s", sign, number_of(count).text,
             words);
}

struct sum sum_of(const struct account *account, const struct meters *meters)
{
    const uint64_t *count = account->count;
    struct sum sum = {""};
    add_term(&sum, "", count[RECEIVED], meters->is_live ? "received" : "read");
    if (meters->transmitter)
        add_term(&sum, " = ", count[SENT], "sent");
    else
        add_term(&sum, " = ", count[KEPT], "kept");
    add_term(&sum, " + ", count[FILTERED], "filtered");
    if (meters->dedup)
        add_term(&sum, " + ", count[DUPLICATES], "duplicates");
    if (meters->is_live) {
        add_term(&sum, " + ", count[CAPTURE_DROPS], "capture drops");
        add_term(&sum, " + ", count[BUFFER_DROPS], "buffer drops");
    }
    if (meters->transmitter)
        add_term(&sum, " + ", count[TRANSMIT_DROPS], "transmit drops");
    return sum;
}

void print_loss(uint64_t count, const char *what)
{
    if (count > 0)
        print_notice("%s %s", count_of(count, "packet").text, what);
}

void print_losses(const struct account *account)
{
    const uint64_t *count = account->count;
    print_loss(count[CAPTURE_DROPS], "dropped by the kernel or the NIC; try more --queues");
    print_loss(count[BUFFER_DROPS],
               "dropped behind a slow or failed output; a larger --buffer-size rides out pauses");
    print_loss(count[UNFIT_DROPS], "not sent: over the output's MTU, too short, or cut");
    print_loss(count[STOPPED_DROPS], "not sent: still waiting when the run was stopped");
    print_loss(count[TRANSMIT_DROPS] - count[UNFIT_DROPS] - count[STOPPED_DROPS],
               "not sent: the output was full or down");
    print_loss(count[CUT], "cut short by the capture");
}

void report_account(const struct account *account, const struct meters *meters, json_t *report)
{
    const uint64_t *count = account->count;
    if (meters->is_live) {
        report_number(report, "packets_received", count[RECEIVED]);
        report_number(report, "capture_drops", count[CAPTURE_DROPS]);
        report_number(report, "buffer_drops", count[BUFFER_DROPS]);
        report_number(report, "packets_cut", count[CUT]);
    }
    if (meters->transmitter) {
        report_number(report, "packets_sent", count[SENT]);
        report_number(report, "bytes_sent", count[BYTES_SENT]);
        report_number(report, "transmit_drops", count[TRANSMIT_DROPS]);
        report_number(report, "unfit_drops", count[UNFIT_DROPS]);
        report_number(report, "stopped_drops", count[STOPPED_DROPS]);
    }
}
