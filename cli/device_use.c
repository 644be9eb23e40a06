#include "cli/device_use.h"

#include <stdio.h>
#include <string.h>

#include "cli/report.h"
#include "cli/text.h"

struct device_uses device_uses_of(const weir_engine *engine)
{
    struct device_uses uses = {0};
    weir_device_use given[1 + WEIR_MAX_GPUS];
    for (size_t at = 0; at <= WEIR_MAX_GPUS && weir_engine_device_use(engine, at, &given[at]);
         at++) {
        struct device_use *device = &uses.each[uses.count++];
        *device = (struct device_use){
            .taken = given[at].taken, .redone = given[at].redone, .fault = given[at].fault};
        unsigned namesakes = 0;
        for (size_t other = 0; other < at; other++)
            namesakes += strcmp(given[other].name, given[at].name) == 0;
        if (namesakes > 0)
            snprintf(device->name, sizeof device->name, "%s #%u", given[at].name, namesakes + 1);
        else
            snprintf(device->name, sizeof device->name, "%s", given[at].name);
    }
    return uses;
}

void print_device_shares(const weir_engine *engine)
{
    const struct device_uses uses = device_uses_of(engine);
    /* The CUDA back end leaves the CPU idle, until it has no GPU left. */
    const size_t first =
        weir_engine_get(engine, WEIR_BACKEND) == WEIR_BACKEND_CUDA && uses.each[0].taken == 0;
    uint64_t total = 0;
    for (size_t at = 0; at < uses.count; at++)
        total += uses.each[at].taken;
    if (uses.count < first + 2 || total == 0)
        return;
    fputs("batches:", stderr);
    for (size_t at = first; at < uses.count; at++)
        fprintf(stderr, "%s %s on %s", at > first ? "," : "",
                share_of(uses.each[at].taken, total).text, uses.each[at].name);
    fputc('\n', stderr);
}

void print_faults(const weir_engine *engine)
{
    const struct device_uses uses = device_uses_of(engine);
    for (const struct device_use *device = uses.each; device < uses.each + uses.count; device++)
        if (device->fault && device->taken + device->redone == 0)
            print_notice("%s was left out: %s", device->name, device->fault);
        else if (device->fault)
            print_notice("%s failed, and %s %s redone elsewhere: %s", device->name,
                         number_of(device->redone).text,
                         device->redone == 1 ? "batch was" : "batches were", device->fault);
}

void report_devices(const weir_engine *engine, json_t *report)
{
    const struct device_uses uses = device_uses_of(engine);
    json_t *devices = json_array();
    uint64_t redone = 0;
    for (const struct device_use *device = uses.each; device < uses.each + uses.count; device++) {
        json_t *entry = json_pack("{ss}", "name", device->name);
        report_number(entry, "batches", device->taken);
        report_number(entry, "redone", device->redone);
        if (device->fault)
            json_object_set_new(entry, "fault", json_string(printable_text(device->fault).text));
        json_array_append_new(devices, entry);
        redone += device->redone;
    }
    json_object_set_new(report, "devices", devices);
    report_number(report, "batches_redone", redone);
}
