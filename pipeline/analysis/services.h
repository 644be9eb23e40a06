/* Gives each port and protocol a number, and keeps a tally for those that are met. */
#ifndef PIPELINE_ANALYSIS_SERVICES_H
#define PIPELINE_ANALYSIS_SERVICES_H

#include <weir/analysis.h>

enum {
    SERVICE_BITS = 18,
    SERVICE_IDS = (WEIR_SERVICE_OTHER << 16) + 1,
    MAX_SERVICES = 2 * (UINT16_MAX + 1) + UINT8_MAX + 2,
};

/* Start from zeros. */
struct services {
    uint32_t count;
    uint32_t row_of[SERVICE_IDS]; /* from 1; 0 if not met */
    weir_service_tally rows[MAX_SERVICES];
};

static inline uint32_t service_id(weir_service_kind kind, uint16_t number)
{
    return (uint32_t)kind << 16 | number;
}

/* Registered ports that are common enough to be trusted over a client's lower one. */
static inline bool is_familiar_port(uint16_t port)
{
    static const uint16_t familiar[] = {1433, 1521, 1883, 2049, 3128, 3306, 3389, 4500, 4789, 5060,
                                        5201, 5432, 5900, 6081, 6379, 8000, 8080, 8443, 9092};
    for (size_t i = 0; i < sizeof familiar / sizeof *familiar; i++)
        if (port == familiar[i])
            return true;
    return false;
}

/* It needs no handshake, so both directions and every packet of a connection agree. */
static inline uint16_t service_port(uint16_t one, uint16_t other)
{
    enum { FIRST_REGISTERED = 1024, FIRST_EPHEMERAL = 32768 };
    const uint16_t low = one < other ? one : other;
    const uint16_t high = one < other ? other : one;
    if (low < FIRST_REGISTERED || high >= FIRST_EPHEMERAL)
        return low;
    return is_familiar_port(high) && !is_familiar_port(low) ? high : low;
}

void services_add_row(struct services *services, uint32_t id);

static inline weir_tally *services_tally(struct services *services, uint32_t id)
{
    if (services->row_of[id] == 0)
        services_add_row(services, id);
    return &services->rows[services->row_of[id] - 1].tally;
}

void services_merge(struct services *sum, const struct services *part);

/* Names the rows, and puts them in the report's order. Nothing may be added afterwards. */
void services_report(struct services *services, weir_analysis_report *report);

#endif
