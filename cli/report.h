/* What every part of the --stats-json report is built with. */
#ifndef CLI_REPORT_H
#define CLI_REPORT_H

#include <jansson.h>
#include <stdint.h>

static inline void report_number(json_t *report, const char *key, uint64_t number)
{
    json_object_set_new(report, key, json_integer((json_int_t)number));
}

#endif
