#include "pipeline/analysis/services.h"

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>

#include "io/memory.h"

enum { MAX_ROWS = 2 * (UINT16_MAX + 1) + UINT8_MAX + 2 };

_Static_assert(SERVICE_IDS <= 1 << SERVICE_BITS, "an ID fits its bits");

bool services_open(struct services *services)
{
    *services = (struct services){
        .row_of = (uint32_t *)memory_map(SERVICE_IDS * sizeof *services->row_of),
        .rows = (weir_service_tally *)memory_map(MAX_ROWS * sizeof *services->rows),
    };
    return services->row_of && services->rows;
}

void services_close(struct services *services)
{
    memory_unmap(services->row_of, SERVICE_IDS * sizeof *services->row_of);
    memory_unmap(services->rows, MAX_ROWS * sizeof *services->rows);
}

static void write_name(weir_service_tally *row)
{
    static const char *const kinds[] = {"tcp", "udp", "ip"};
    static const char *const protocols[UINT8_MAX + 1] = {
        [IPPROTO_ICMP] = "icmp", [IPPROTO_IGMP] = "igmp",     [IPPROTO_TCP] = "tcp",
        [IPPROTO_UDP] = "udp",   [IPPROTO_GRE] = "gre",       [IPPROTO_ESP] = "esp",
        [IPPROTO_AH] = "ah",     [IPPROTO_ICMPV6] = "icmpv6", [IPPROTO_SCTP] = "sctp",
    };
    if (row->kind == WEIR_SERVICE_OTHER)
        snprintf(row->name, sizeof row->name, "other");
    else if (row->kind == WEIR_SERVICE_PROTOCOL && protocols[row->number])
        snprintf(row->name, sizeof row->name, "%s", protocols[row->number]);
    else
        snprintf(row->name, sizeof row->name, "%s/%u", kinds[row->kind], row->number);
}

void services_add_row(struct services *services, uint32_t id)
{
    weir_service_tally *row = &services->rows[services->count++];
    row->kind = (weir_service_kind)(id >> 16);
    row->number = (uint16_t)id;
    write_name(row);
    services->row_of[id] = services->count;
}

static int by_falling_bytes(const void *left, const void *right)
{
    const weir_service_tally *a = left;
    const weir_service_tally *b = right;
    if (a->tally.bytes != b->tally.bytes)
        return a->tally.bytes > b->tally.bytes ? -1 : 1;
    return (int)service_id(a->kind, a->number) - (int)service_id(b->kind, b->number);
}

void services_report(struct services *services, weir_analysis_report *report)
{
    qsort(services->rows, services->count, sizeof *services->rows, by_falling_bytes);
    report->services = services->rows;
    report->service_count = services->count;
}
