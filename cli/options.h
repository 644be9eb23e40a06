/* The values that a run was given, by flags or in an INI file. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <weir/error.h>

#include "cli/option_table.h"

struct given_option {
    const struct option_spec *spec; /* NULL if the option was not given */
    char *text;
    union value value;
    unsigned line;                 /* in the --config file; 0 for a flag */
    const struct command *section; /* of that file, or NULL */
};

/* Start with only `command` set, and end with options_free. */
struct options {
    const struct command *command;
    struct given_option given[OPTION_ID_COUNT];
    char **inputs; /* every value of --read or --interface, in order */
    size_t input_count;
};

/* Whether it is --read or --interface, whose values add up. */
bool is_input_option(enum option_id id);

/* Parses `text` and keeps a copy in place of any earlier value, or for an input after them. */
weir_status options_set(struct options *options, const struct option_spec *spec, const char *text,
                        unsigned line, weir_error *error);

void options_forget_inputs(struct options *options);
void options_free(struct options *options);

/* These give NULL and 0 for an option that was not given. */
const char *option_text(const struct options *options, enum option_id id);
uint64_t option_number(const struct options *options, enum option_id id);

/* Whether it was given, and is not a switch that is off. */
bool option_is_set(const struct options *options, enum option_id id);
/* Whether it was given on the command line. */
bool option_is_flag(const struct options *options, enum option_id id);

/* Puts the option and its value, with its file and line if any, before the message in `error`. */
weir_status blame_option(const struct options *options, enum option_id id, weir_error *error);

/* Wrong usage, for that reason, blamed on the option. */
weir_status refuse_option(const struct options *options, enum option_id id, const char *reason,
                          weir_error *error);

#endif
