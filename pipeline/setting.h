/* The values that a numbered setting may take. */
#ifndef PIPELINE_SETTING_H
#define PIPELINE_SETTING_H

#include <inttypes.h>
#include <stddef.h>

#include <weir/error.h>

struct setting_range {
    uint64_t initial, low, high;
    const char *in_words; /* where the bare numbers would not do */
};

static inline weir_status setting_check(const struct setting_range *ranges, size_t count,
                                        size_t setting, uint64_t value, weir_error *error)
{
    if (setting >= count)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "there is no such setting");
    const struct setting_range *range = &ranges[setting];
    if (value == range->initial || (range->low <= value && value <= range->high))
        return WEIR_OK;
    if (range->in_words)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "must be %s", range->in_words);
    return weir_fail(error, WEIR_ERROR_ARGUMENT, "must be from %" PRIu64 " to %" PRIu64, range->low,
                     range->high);
}

#endif
