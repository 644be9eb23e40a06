#include "pipeline/device/cpu.h"

#include <stdio.h>
#include <stdlib.h>

#include "kernels/dedup/cpu.h"
#include "pipeline/dedup/dedup.h"
#include "pipeline/match/cpu_matcher.h"

_Static_assert((int)BLOCK_PADDING >= (int)RABIN_PADDING, "kernels read around the packets");

struct cpu {
    struct device device;
    const struct rabin *rabin;
    struct rabin_variant variant;
};

static weir_status fingerprint(struct device *device, weir_batch *batch, weir_error *error)
{
    (void)error;
    const struct cpu *cpu = (struct cpu *)device;
    struct rabin_cursor cursor = {.packets = &batch->block->packets,
                                  .may_only_count = batch->may_only_count};
    if (batch->resumes)
        cursor = batch->cursor;

    batch->hit_count = cpu->variant.scan(cpu->rabin, &cursor, batch->hits, batch->hit_capacity);
    batch->has_more = rabin_cursor_has_windows(cpu->rabin, &cursor);
    batch->payload_bytes = cursor.payload_bytes;
    batch->counted = (struct hit_sum){cursor.counted, 0};
    batch->cursor = cursor;
    return WEIR_OK;
}

weir_status cpu_sight(struct device *device, weir_batch *batch, const weir_dedup *dedup,
                      weir_error *error)
{
    (void)device, (void)error;
    const struct block *block = batch->block;
    const weir_packets *packets = &block->packets;
    for (uint32_t done = 0; done < packets->count;) {
        const uint64_t position = packets->first_number - 1 + done;
        const uint32_t count = history_run(&dedup->history, position, packets->count - done);
        sight_batch(history_at(&dedup->history, position), packets, done, count, block->is_cold,
                    &dedup->rule.key, &dedup->secret);
        done += count;
    }
    return WEIR_OK;
}

static weir_status open_matcher(struct device *device, const struct match_plan *plan,
                                struct matcher **matcher, weir_error *error)
{
    return cpu_matcher_open(matcher, plan, ((struct cpu *)device)->variant.list_anchors, error);
}

static void close_cpu(struct device *device)
{
    free(device);
}

weir_status cpu_open(struct device **device, const struct rabin *rabin,
                     struct rabin_variant variant, weir_error *error)
{
    static const struct device_ops ops = {
        .fingerprint = fingerprint,
        .sight = cpu_sight,
        .open_matcher = open_matcher,
        .close = close_cpu,
    };
    if (!variant.scan)
        return weir_fail(error, WEIR_ERROR_DEVICE, "cannot use %s: it needs a processor with %s",
                         variant.name, variant.needs);
    struct cpu *cpu = malloc(sizeof *cpu);
    if (!cpu)
        return weir_fail_errno(error, "cannot start the CPU back end");
    cpu->device = (struct device){.ops = &ops, .name = "cpu"};
    cpu->rabin = rabin;
    cpu->variant = variant;
    *device = &cpu->device;
    return WEIR_OK;
}

void cpu_list(weir_device_visitor *visit, void *context)
{
    for (weir_isa isa = WEIR_ISA_SCALAR; isa <= WEIR_ISA_AVX512; isa++) {
        struct rabin_variant variant = rabin_best_variant(isa);
        char name[32];
        char detail[128];
        snprintf(name, sizeof name, "cpu %s", variant.name);
        snprintf(detail, sizeof detail, "%s%s", variant.scan ? "" : "needs a processor with ",
                 variant.needs);
        visit(context, &(weir_device_info){name, variant.scan != NULL, detail});
    }
}
