/* Strict parsers for the values of options. */
#ifndef CLI_VALUES_H
#define CLI_VALUES_H

#include <stdint.h>

#include <weir/engine.h>
#include <weir/generate.h>
#include <weir/transmit.h>

#include "cli/commands.h"

/* In the order of weir_size_mix. */
#define SIZE_MIX_CHOICES "mixed|imix"

struct frame_sizes {
    weir_size_mix mix;
    uint64_t min, max;
};

struct pace {
    weir_pace kind;
    double rate;
};

/* A count of 0 is all. */
struct gpu_list {
    uint32_t numbers[WEIR_MAX_GPUS];
    size_t count;
};

enum { STAGE_KINDS = 2 };

struct stage_list {
    const struct command *each[STAGE_KINDS];
    size_t count;
    unsigned ids; /* their command_id bits */
};

union value {
    uint64_t number; /* also a size, nanoseconds, a switch (0 or 1), or the index of a choice */
    double share;
    struct frame_sizes sizes;
    struct pace pace;
    struct gpu_list gpus;
    struct stage_list stages;
    struct {
        uint64_t min, max;
    } range;
};

/* Returns NULL, or what is wrong with the text. */
typedef const char *value_parser(const char *text, union value *value);

value_parser parse_number;
value_parser parse_count;       /* a number above 0 */
value_parser parse_small_count; /* and within 32 bits */
value_parser parse_hex;
value_parser parse_size;
value_parser parse_small_size; /* within 32 bits, and needing no unit */
value_parser parse_size_range; /* "4KB-1MB", or one size */
value_parser parse_duration;
value_parser parse_period; /* a duration above 0 */
value_parser parse_factor; /* a pace, as is the next */
value_parser parse_rate;
value_parser parse_share;
value_parser parse_switch;
value_parser parse_frame_sizes;
value_parser parse_gpus;
value_parser parse_stages;
value_parser parse_path; /* only checks, as does the next */
value_parser parse_name;

/* The index of `word` in a list such as "text|binary", in any letter case; -1 if it is absent. */
int find_choice(const char *choices, const char *word);

/* The name at `index` in such a list. */
struct choice_name {
    char text[16];
};
struct choice_name choice_name(const char *choices, uint64_t index);

#endif
