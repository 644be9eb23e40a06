#include "pipeline/analysis/services.h"

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>

_Static_assert(SERVICE_IDS <= 1 << SERVICE_BITS, "an ID fits its bits");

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
    services->row_of[id] = services->count;
}

void services_merge(struct services *sum, const struct services *part)
{
    for (const weir_service_tally *row = part->rows; row < part->rows + part->count; row++)
        weir_tally_add(services_tally(sum, service_id(row->kind, row->number)), &row->tally);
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
    for (uint32_t i = 0; i < services->count; i++)
        write_name(&services->rows[i]);
    qsort(services->rows, services->count, sizeof *services->rows, by_falling_bytes);
    report->services = services->rows;
    report->service_count = services->count;
}
