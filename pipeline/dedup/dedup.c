/* An instance of deduplication: its settings, its life and its figures. */
#include "pipeline/dedup/dedup.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "io/memory.h"
#include "pipeline/setting.h"

#define MILLISECOND UINT64_C(1000000)
#define YEAR (UINT64_C(366) * 24 * 3600 * 1000 * MILLISECOND)

/* Of each packet's share of the memory, 64 bytes are its sighting, up to 40 are in the index, 8
 * are for evidence, and the rest covers spare epochs and packets in flight. */
enum { BYTES_PER_PACKET = 128, EVIDENCE_SHARE = 16 };

static const struct setting_range ranges[DEDUP_SETTINGS] = {
    [WEIR_DEDUP_WINDOW] = {50 * MILLISECOND, 0, YEAR, .in_words = "at most a year"},
    [WEIR_DEDUP_MEMORY] = {1 << 30, 64 << 10, UINT64_C(64) << 30,
                           .in_words = "from 64 KiB to 64 GiB"},
    [WEIR_DEDUP_KEY_BYTES] = {0, 20, WEIR_MAX_RECORD},
    [WEIR_DEDUP_MATCH_FRAME] = {0, 0, 1},
    [WEIR_DEDUP_DROP_AMBIGUOUS] = {0, 0, 1},
    [WEIR_DEDUP_INNER] = {0, 0, 1},
    [WEIR_DEDUP_PER_VLAN] = {0, 0, 1},
    [WEIR_DEDUP_IGNORE_L4_CHECKSUM] = {0, 0, 1},
    [WEIR_DEDUP_UNORDERED] = {0, 0, 1},
};

weir_status weir_dedup_create(weir_dedup **dedup, weir_error *error)
{
    *dedup = aligned_alloc(_Alignof(weir_dedup), sizeof **dedup);
    if (!*dedup)
        return weir_fail_errno(error, "cannot start deduplication");
    memset(*dedup, 0, sizeof **dedup);
    for (size_t i = 0; i < DEDUP_SETTINGS; i++)
        (*dedup)->setting[i] = ranges[i].initial;
    return WEIR_OK;
}

weir_status weir_dedup_set(weir_dedup *dedup, weir_dedup_setting setting, uint64_t value,
                           weir_error *error)
{
    if (setting_check(ranges, DEDUP_SETTINGS, setting, value, error))
        return error->status;
    if (dedup->shard_count > 0)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "cannot be changed after the first packet");

    uint64_t next[DEDUP_SETTINGS];
    memcpy(next, dedup->setting, sizeof next);
    next[setting] = value;
    if (next[WEIR_DEDUP_MATCH_FRAME] && (next[WEIR_DEDUP_KEY_BYTES] || next[WEIR_DEDUP_INNER] ||
                                         next[WEIR_DEDUP_IGNORE_L4_CHECKSUM]))
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "whole frames are matched as they are, so not by their first bytes, their "
                         "inner packet, or without their checksum");
    dedup->setting[setting] = value;
    return WEIR_OK;
}

uint64_t weir_dedup_get(const weir_dedup *dedup, weir_dedup_setting setting)
{
    return (size_t)setting < DEDUP_SETTINGS ? dedup->setting[setting] : 0;
}

uint64_t weir_dedup_loop_gap(const weir_dedup *dedup)
{
    return rule_reach(dedup->setting[WEIR_DEDUP_WINDOW]);
}

weir_status dedup_lacks_memory(weir_error *error)
{
    return weir_fail_errno(error, "cannot remember the packets in the window");
}

static weir_status draw_random(void *memory, size_t size, weir_error *error)
{
    for (size_t drawn = 0; drawn < size;) {
        ssize_t more = TEMP_FAILURE_RETRY(getrandom((uint8_t *)memory + drawn, size - drawn, 0));
        if (more < 0)
            return weir_fail_errno(error, "cannot draw a random key");
        drawn += (size_t)more;
    }
    return WEIR_OK;
}

static struct rule rule_of(const uint64_t *setting)
{
    const uint32_t key_bytes = (uint32_t)setting[WEIR_DEDUP_KEY_BYTES];
    return (struct rule){
        .key.max_bytes = key_bytes ? key_bytes : UINT32_MAX,
        .key.whole_frame = setting[WEIR_DEDUP_MATCH_FRAME],
        .key.inner = setting[WEIR_DEDUP_INNER],
        .key.per_vlan = setting[WEIR_DEDUP_PER_VLAN],
        .key.ignores_checksum = setting[WEIR_DEDUP_IGNORE_L4_CHECKSUM],
        .window = setting[WEIR_DEDUP_WINDOW],
        .drops_ambiguous = setting[WEIR_DEDUP_DROP_AMBIGUOUS],
    };
}

weir_status dedup_start(weir_dedup *dedup, uint32_t shard_count, weir_error *error)
{
    dedup_stop(dedup);
    for (size_t i = 0; i < (size_t)WEIR_MAX_SHARDS * FIGURES; i++)
        dedup->shards[i / FIGURES].figures[i % FIGURES] = 0;
    dedup->evicted = 0;

    uint64_t salt = 0;
    if (draw_random(&dedup->secret, sizeof dedup->secret, error) ||
        draw_random(&salt, sizeof salt, error))
        return error->status;
    const uint64_t memory = dedup->setting[WEIR_DEDUP_MEMORY];
    dedup->rule = rule_of(dedup->setting);
    history_init(&dedup->history, dedup->rule.window, memory / BYTES_PER_PACKET,
                 dedup->setting[WEIR_DEDUP_UNORDERED]);
    evidence_init(&dedup->evidence, memory / EVIDENCE_SHARE, salt);

    while (dedup->shard_count < shard_count) {
        struct shard *shard = &dedup->shards[dedup->shard_count++];
        shard->floor = shard->entries = 0;
        shard->epoch_entries = calloc(dedup->history.max_epochs, sizeof *shard->epoch_entries);
        shard->samples = (struct sighting *)memory_map(SHARD_SAMPLES * sizeof *shard->samples);
        if (!shard->epoch_entries || !shard->samples) {
            dedup_stop(dedup);
            return dedup_lacks_memory(error);
        }
    }
    return WEIR_OK;
}

void dedup_retire(weir_dedup *dedup, uint64_t end)
{
    const uint64_t evicted = history_retire(&dedup->history, end);
    if (evicted > 0)
        dedup->evicted += evicted;
}

void dedup_stop(weir_dedup *dedup)
{
    for (; dedup->shard_count > 0; dedup->shard_count--) {
        struct shard *shard = &dedup->shards[dedup->shard_count - 1];
        index_release(&shard->index);
        free(shard->epoch_entries);
        memory_unmap(shard->samples, SHARD_SAMPLES * sizeof *shard->samples);
    }
    history_release(&dedup->history);
    evidence_release(&dedup->evidence);
}

void weir_dedup_destroy(weir_dedup *dedup)
{
    if (dedup)
        dedup_stop(dedup);
    free(dedup);
}

static uint64_t total(const weir_dedup *dedup, size_t first, size_t count)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < WEIR_MAX_SHARDS * count; i++)
        sum += dedup->shards[i / count].figures[first + i % count];
    return sum;
}

static uint64_t longest_gap(const weir_dedup *dedup)
{
    uint64_t longest = 0;
    for (size_t i = 0; i < WEIR_MAX_SHARDS; i++) {
        const uint64_t gap = dedup->shards[i].figures[FIGURE_LONGEST_GAP];
        longest = gap > longest ? gap : longest;
    }
    return longest;
}

uint64_t weir_dedup_count(const weir_dedup *dedup, weir_dedup_counter counter)
{
    switch (counter) {
    case WEIR_DUPLICATES:
        return total(dedup, FIGURE_GAPS, WEIR_GAP_CLASSES);
    case WEIR_EVICTED:
        return dedup->evicted;
    case WEIR_LONGEST_GAP:
        return longest_gap(dedup);
    default:
        return 0;
    }
}

uint64_t weir_dedup_count_kind(const weir_dedup *dedup, weir_kind kind)
{
    return (size_t)kind <= WEIR_KIND_LATE ? total(dedup, FIGURE_KINDS + (size_t)kind, 1) : 0;
}

uint64_t weir_dedup_count_gaps(const weir_dedup *dedup, unsigned gap_class)
{
    return gap_class < WEIR_GAP_CLASSES ? total(dedup, FIGURE_GAPS + (size_t)gap_class, 1) : 0;
}

bool weir_dedup_time_went_back(const weir_dedup *dedup)
{
    return dedup->history.has_gone_back;
}

bool weir_dedup_window_looks_short(const weir_dedup *dedup)
{
    const uint64_t duplicates = weir_dedup_count(dedup, WEIR_DUPLICATES);
    const uint64_t sampled_late = total(dedup, FIGURE_SAMPLED_LATE, 1);
    return (sampled_late > 1 && 100 * sampled_late > total(dedup, FIGURE_SAMPLED, 1)) ||
           100 * weir_dedup_count_kind(dedup, WEIR_KIND_LATE) > duplicates ||
           20 * total(dedup, FIGURE_NEAR_WINDOW_END, 1) > duplicates;
}
