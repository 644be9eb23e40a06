/* The names that verdicts have in every output. */
#include <weir/verdict.h>

#include <stddef.h>

const char *weir_kind_name(weir_kind kind)
{
    static const char *const names[] = {"unique",  "other_point", "same_id",   "immediate",
                                        "learned", "same_frame",  "ambiguous", "late"};
    return (size_t)kind < sizeof names / sizeof *names ? names[kind] : NULL;
}

const char *weir_difference_name(weir_difference difference)
{
    static const char *const names[] = {"interface", "direction", "link", "tags",
                                        "tunnel",    "ttl",       "dscp", "length"};
    for (unsigned bit = 0; bit < sizeof names / sizeof *names; bit++)
        if (difference == 1U << bit)
            return names[bit];
    return NULL;
}
