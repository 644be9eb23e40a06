#include "tests/support/mirrored.h"

#include <stdlib.h>
#include <string.h>

#include "tests/support/command.h"

/* A router changes nothing from the IPv4 source address on. */
enum { TTL_OFFSET = 22, ADDRESSES_OFFSET = 26, REACH = 5000 };

static bool carries_the_same(const struct split_record *a, const struct split_record *b)
{
    return a->length == b->length &&
           memcmp(a->frame + ADDRESSES_OFFSET, b->frame + ADDRESSES_OFFSET,
                  a->length - ADDRESSES_OFFSET) == 0;
}

static void find_original(struct mirrored *trace, size_t packet)
{
    const struct split_record *records = trace->pcap.records;
    for (size_t earlier = packet > REACH ? packet - REACH : 0; earlier < packet; earlier++) {
        if (trace->is_copy[earlier] || !carries_the_same(&records[earlier], &records[packet]))
            continue;
        trace->is_copy[packet] = true;
        trace->is_routed[packet] =
            records[earlier].frame[TTL_OFFSET] != records[packet].frame[TTL_OFFSET];
        trace->original_of[packet] = earlier;
        trace->copy_count++;
        trace->routed_count += trace->is_routed[packet];
        return;
    }
}

int mirrored_setup(void **state)
{
    static struct mirrored trace;
    trace.all = scratch_path("mirrored.pcap");
    const json_t *made =
        stats_of(run_ok(ARGS("generate", "--count=12000", "--sizes=64-400", "--flows=50",
                             "--duplicates=20%", "-w", trace.all.text, "--stats-json=-")));
    trace.pcap = split_pcap(trace.all.text);
    assert_int_equal(trace.pcap.count, MIRRORED_PACKETS);
    for (size_t packet = 0; packet < MIRRORED_PACKETS; packet++)
        find_original(&trace, packet);
    assert_int_equal(trace.copy_count, stats_number(made, "duplicates"));
    trace.originals = save_flagged_records("originals.pcap", &trace.pcap, trace.is_copy, false);
    trace.copies = save_flagged_records("copies.pcap", &trace.pcap, trace.is_copy, true);
    *state = &trace;
    return 0;
}

int mirrored_teardown(void **state)
{
    split_pcap_free(&((struct mirrored *)*state)->pcap);
    return 0;
}
