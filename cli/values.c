#include "cli/values.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char too_large[] = "the number is too large";
static const char not_above_zero[] = "must be above 0";
static const char blanks[] = " \t";
static const char decimal_characters[] = "0123456789.";

/* Reads a number and moves `text` past it. strtoull alone would also take spaces and a sign. */
static const char *take_number(const char **text, int base, uint64_t *number, const char *expected)
{
    if (!isxdigit((unsigned char)**text))
        return expected;
    char *end = NULL;
    errno = 0;
    *number = strtoull(*text, &end, base);
    if (end == *text)
        return expected;
    *text = end;
    return errno == ERANGE ? too_large : NULL;
}

static const char *whole_number(const char *text, int base, uint64_t *number, const char *expected)
{
    const char *problem = take_number(&text, base, number, expected);
    return *text ? expected : problem;
}

static const char *after_spaces(const char *text)
{
    return text + strspn(text, " ");
}

const char *parse_number(const char *text, union value *value)
{
    return whole_number(text, 10, &value->number, "expected a whole number, in digits only");
}

const char *parse_count(const char *text, union value *value)
{
    const char *problem = parse_number(text, value);
    return !problem && value->number == 0 ? "must be at least 1" : problem;
}

const char *parse_small_count(const char *text, union value *value)
{
    const char *problem = parse_count(text, value);
    return !problem && value->number > UINT32_MAX ? too_large : problem;
}

const char *parse_hex(const char *text, union value *value)
{
    return whole_number(text, 16, &value->number, "expected a hexadecimal number");
}

const char *parse_size(const char *text, union value *value)
{
    static const char expected[] =
        "expected a whole number and a unit: B, KB, MB, GB, TB, KiB, MiB, GiB or TiB";
    static const uint64_t scales[] = {1,       1000,    1000000, 1000000000,       1000000000000,
                                      1 << 10, 1 << 20, 1 << 30, UINT64_C(1) << 40};
    const char *problem = take_number(&text, 10, &value->number, expected);
    if (problem)
        return problem;
    int unit = find_choice("B|KB|MB|GB|TB|KiB|MiB|GiB|TiB", after_spaces(text));
    if (unit < 0)
        return expected;
    if (value->number == 0)
        return "must be at least 1B";
    return __builtin_mul_overflow(value->number, scales[unit], &value->number) ? too_large : NULL;
}

const char *parse_small_size(const char *text, union value *value)
{
    bool has_unit = text[strspn(text, decimal_characters)] != 0;
    const char *problem = has_unit ? parse_size(text, value) : parse_count(text, value);
    return !problem && value->number > UINT32_MAX ? too_large : problem;
}

const char *parse_size_range(const char *text, union value *value)
{
    const char *dash = strchr(text, '-');
    size_t length = strcspn(text, "-");
    while (length > 0 && text[length - 1] == ' ')
        length--;
    char first[64];
    snprintf(first, sizeof first, "%.*s", (int)length, text);
    union value min = {0};
    union value max = {0};
    const char *problem = parse_size(first, &min);
    if (!problem)
        problem = parse_size(dash ? after_spaces(dash + 1) : text, &max);
    value->range.min = min.number;
    value->range.max = max.number;
    return problem;
}

/* Returns what follows the number and any spaces, or NULL if there is none. strtod alone would also
 * take a sign, an exponent or "inf". */
static const char *take_decimal(const char *text, double *number)
{
    char *end = NULL;
    *number = strtod(text, &end);
    return end > text && end == text + strspn(text, decimal_characters) ? after_spaces(end) : NULL;
}

/* Multiplies the decimal from `text` to `end` by `scale`, with no rounding. */
static const char *count_nanoseconds(const char *text, const char *end, uint64_t scale,
                                     uint64_t *total)
{
    for (*total = 0; text < end && *text != '.'; text++)
        if (__builtin_mul_overflow(*total, 10, total) ||
            __builtin_add_overflow(*total, (uint64_t)(*text - '0') * scale, total))
            return too_large;
    while (++text < end) {
        scale = scale % 10 == 0 ? scale / 10 : 0;
        if (scale == 0 && *text != '0')
            return "the decimals are finer than a nanosecond";
        if (__builtin_add_overflow(*total, (uint64_t)(*text - '0') * scale, total))
            return too_large;
    }
    return NULL;
}

const char *parse_duration(const char *text, union value *value)
{
    static const char expected[] =
        "expected a time such as 50ms or 1.5s, in ns, us, ms, s, min or h";
    /* Keyboards give either the micro sign or the Greek letter. */
    static const char units[] = "ns|us|\u00b5s|\u03bcs|ms|s|min|h";
    static const uint64_t scales[] = {1,       1000,       1000,        1000,
                                      1000000, 1000000000, 60000000000, 3600000000000};
    const char *end = text + strspn(text, decimal_characters);
    double amount = 0;
    if (!take_decimal(text, &amount))
        return expected;
    if (!*end && amount > 0)
        return "a time needs its unit, as in 0.5s or 50ms: ns, us, ms, s, min or h";
    int unit = *end ? find_choice(units, after_spaces(end)) : 0;
    return unit < 0 ? expected : count_nanoseconds(text, end, scales[unit], &value->number);
}

const char *parse_period(const char *text, union value *value)
{
    const char *problem = parse_duration(text, value);
    return !problem && value->number == 0 ? not_above_zero : problem;
}

static const char *check_pace(const struct pace *pace)
{
    if (isinf(pace->rate))
        return too_large;
    return pace->rate > 0 ? NULL : not_above_zero;
}

const char *parse_factor(const char *text, union value *value)
{
    value->pace.kind = WEIR_PACE_RECORDED;
    const char *rest = take_decimal(text, &value->pace.rate);
    return !rest || *rest ? "expected a number such as 2 or 0.5" : check_pace(&value->pace);
}

const char *parse_rate(const char *text, union value *value)
{
    static const char expected[] =
        "expected a number and a unit, as in 10kpps, 1.5Mpps, 200Mbit/s or 10Gbps";
    static const char prefixes[] = "kmg";
    static const double scales[] = {1e3, 1e6, 1e9};
    const char *unit = take_decimal(text, &value->pace.rate);
    if (!unit || !*unit)
        return expected;
    const char *prefix = strchr(prefixes, tolower((unsigned char)*unit));
    if (prefix) {
        value->pace.rate *= scales[prefix - prefixes];
        unit++;
    }
    int choice = find_choice("pps|bps|bit/s|bit", unit);
    /* "MBps" would be bytes. */
    if (choice < 0 || strcmp(unit, "Bps") == 0)
        return expected;
    value->pace.kind = choice == 0 ? WEIR_PACE_PACKETS : WEIR_PACE_BITS;
    return check_pace(&value->pace);
}

const char *parse_share(const char *text, union value *value)
{
    static const char expected[] = "expected a share such as 10% or 0.1";
    const char *unit = take_decimal(text, &value->share);
    if (!unit)
        return expected;
    if (strcmp(unit, "%") != 0)
        return *unit ? expected : NULL;
    value->share /= 100;
    return NULL;
}

const char *parse_switch(const char *text, union value *value)
{
    int choice = find_choice("no|yes|false|true|off|on|0|1", text);
    if (choice < 0)
        return "expected yes or no";
    value->number = (uint64_t)choice % 2;
    return NULL;
}

const char *parse_frame_sizes(const char *text, union value *value)
{
    static const char expected[] = "expected mixed, imix, a frame size in bytes, or MIN-MAX";
    int named = find_choice(SIZE_MIX_CHOICES, text);
    struct frame_sizes *sizes = &value->sizes;
    *sizes = (struct frame_sizes){.mix = named < 0 ? WEIR_SIZES_RANGE : (weir_size_mix)named};
    if (named >= 0)
        return NULL;

    const char *problem = take_number(&text, 10, &sizes->min, expected);
    sizes->max = sizes->min;
    if (problem || !*text)
        return problem;
    text = after_spaces(text);
    return *text == '-' ? whole_number(after_spaces(text + 1), 10, &sizes->max, expected)
                        : expected;
}

/* A comma, blanks, or both part the items of a list. NULL if there is a comma and no more. */
static const char *next_item(const char *text)
{
    text += strspn(text, blanks);
    if (*text != ',')
        return text;
    text += 1 + strspn(text + 1, blanks);
    return *text ? text : NULL;
}

const char *parse_gpus(const char *text, union value *value)
{
    static const char expected[] = "expected all, or numbers such as 0,2; see 'weir devices'";
    _Static_assert(WEIR_MAX_GPUS == 16, "the message below names the limit");
    struct gpu_list *gpus = &value->gpus;
    gpus->count = 0;
    if (strcasecmp(text, "all") == 0)
        return NULL;
    do {
        uint64_t number = 0;
        if (take_number(&text, 10, &number, expected) || number > INT32_MAX)
            return expected;
        if (gpus->count == WEIR_MAX_GPUS)
            return "at most 16 GPUs can be used";
        gpus->numbers[gpus->count++] = (uint32_t)number;
        text = next_item(text);
    } while (text && *text);
    return text ? NULL : expected;
}

static const struct command *find_stage(const char *name, size_t length)
{
    for (const struct command *command = command_table; command->name; command++)
        if (command->id & STAGES && strlen(command->name) == length &&
            strncasecmp(command->name, name, length) == 0)
            return command;
    return NULL;
}

const char *parse_stages(const char *text, union value *value)
{
    static const char expected[] =
        "expected the stages dedup or fingerprint, or both with a comma between, or none";
    struct stage_list *stages = &value->stages;
    *stages = (struct stage_list){0};
    if (strcasecmp(text, "none") == 0)
        return NULL;
    do {
        const size_t length = strcspn(text, ", \t");
        const struct command *stage = find_stage(text, length);
        if (!stage)
            return expected;
        if (stages->ids & stage->id)
            return "a stage can be in the chain only once";
        stages->each[stages->count++] = stage;
        stages->ids |= stage->id;
        text = next_item(text + length);
    } while (text && *text);
    return text ? NULL : expected;
}

const char *parse_path(const char *text, union value *value)
{
    (void)value;
    return *text ? NULL : "expected a file name";
}

const char *parse_name(const char *text, union value *value)
{
    (void)value;
    return *text ? NULL : "expected a name";
}

static const char *next_choice(const char *choices)
{
    const char *end = strchrnul(choices, '|');
    return *end ? end + 1 : end;
}

int find_choice(const char *choices, const char *word)
{
    size_t length = strlen(word);
    for (int index = 0; *choices; index++, choices = next_choice(choices))
        if (strcspn(choices, "|") == length && strncasecmp(choices, word, length) == 0)
            return index;
    return -1;
}

struct choice_name choice_name(const char *choices, uint64_t index)
{
    while (index-- > 0)
        choices = next_choice(choices);
    struct choice_name name;
    snprintf(name.text, sizeof name.text, "%.*s", (int)strcspn(choices, "|"), choices);
    return name;
}
