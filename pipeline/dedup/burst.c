/* Every step of deduplication on the caller's thread, with one shard. */
#include "io/packet_check.h"
#include "kernels/dedup/cpu.h"
#include "pipeline/dedup/dedup.h"

enum {
    MAX_STEP = 128, /* packets, whose sightings stay in the first cache */
    STRIDE = 8,     /* packets, whose buckets are fetched while the next are sighted */
    SIGHTINGS_AHEAD = 16,
};

static weir_status take_step(weir_dedup *dedup, const weir_packet *packets, uint32_t count,
                             weir_verdict *verdicts, weir_error *error)
{
    const uint64_t first = dedup->history.admitted;
    if (!history_admit(&dedup->history, &packets->time, sizeof *packets, count))
        return dedup_lacks_memory(error);
    struct sighting *sightings = history_at(&dedup->history, first);
    const uint32_t room = history_run(&dedup->history, first, SIZE_MAX);
    const struct index *index = &dedup->shards->index;
    struct candidate candidates[MAX_STEP];
    struct docket docket = {first, first + count, candidates, 0, verdicts};
    for (uint32_t i = 0; i < count;) {
        const uint32_t end = count - i < STRIDE ? count : i + STRIDE;
        for (uint32_t next = end; next < end + STRIDE && next < count; next++)
            __builtin_prefetch(packets[next].data);
        for (uint32_t next = i + SIGHTINGS_AHEAD; next < end + SIGHTINGS_AHEAD && next < room;
             next++)
            __builtin_prefetch(&sightings[next], 1);
        sight_packets(sightings + i, packets + i, end - i, &dedup->rule.key, &dedup->secret);
        for (; i < end; i++) {
            candidates[docket.count] = (struct candidate){i, tag_of(&sightings[i])};
            if (index->buckets)
                __builtin_prefetch(index_home(index, tag_of(&sightings[i])), 1);
            docket.count += sightings[i].count;
        }
    }
    weir_status status = dedup_judge(dedup, dedup->shards, docket, error);
    dedup_retire(dedup, first + count);
    return status;
}

weir_status weir_dedup_burst(weir_dedup *dedup, const weir_packet *packets, size_t count,
                             weir_verdict *verdicts, weir_error *error)
{
    if (count == 0)
        return WEIR_OK;
    memset(verdicts, 0, count * sizeof *verdicts);
    for (size_t i = 0; i < count; i++)
        if (check_packet(packets, i, error))
            return error->status;
    if (dedup->shard_count == 0 && dedup_start(dedup, 1, error))
        return error->status;

    for (size_t done = 0; done < count;) {
        const uint32_t step = history_run(&dedup->history, dedup->history.admitted,
                                          count - done < MAX_STEP ? count - done : MAX_STEP);
        if (take_step(dedup, packets + done, step, verdicts + done, error))
            return error->status;
        done += step;
    }
    return WEIR_OK;
}
