#include "cli/flags.h"

#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

/* What getopt_long returns for an argument that belongs to no option. */
enum { BARE_WORD = 1 };

/* A command's part of the option table, in the forms that getopt_long takes. */
struct getopt_tables {
    char letters[2 * OPTION_ID_COUNT + 3];
    struct option names[OPTION_ID_COUNT + 1];
};

static int getopt_code(const struct option_spec *spec)
{
    return spec->letter ? spec->letter : UCHAR_MAX + 1 + (int)spec->id;
}

static struct getopt_tables tables_for(const struct command *command)
{
    /* The dash keeps bare words in their places. The colon silences getopt, whose messages would
     * quote control characters raw. */
    struct getopt_tables tables = {.letters = "-:"};
    char *letter = tables.letters + 2;
    struct option *name = tables.names;
    for (const struct option_spec *spec = option_table; spec->name; spec++) {
        if (!(spec->commands & command->id))
            continue;
        *name++ = (struct option){spec->name, spec->argument ? required_argument : no_argument,
                                  NULL, getopt_code(spec)};
        if (spec->letter)
            *letter++ = spec->letter;
        if (spec->letter && spec->argument)
            *letter++ = ':';
    }
    return tables;
}

static const struct option_spec *find_by_code(const struct command *command, int code)
{
    for (const struct option_spec *spec = option_table; spec->name; spec++)
        if (spec->commands & command->id && getopt_code(spec) == code)
            return spec;
    return NULL;
}

/* Whether `flag` is one by which other commands pick their packets. */
static bool picks_packets(const char *flag)
{
    static const char flags[] = "-i|--interface|-f|--filter|-c|--count|--duration|--loop|--preload";
    char name[16];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(flag, "="), flag);
    return find_choice(flags, name) >= 0;
}

/* Explains what getopt_long has just refused; `word` is the last argument that it finished. */
static weir_status refuse_flag(const struct command *command, const char *word, weir_error *error)
{
    const struct option_spec *spec = find_by_code(command, optopt);
    if (spec && spec->argument)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "%s needs a value: %s", word, spec->argument);
    if (spec)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "--%s takes no value", spec->name);
    const char letter[] = {'-', (char)optopt, 0};
    const char *flag = optopt ? letter : word;
    if (command->id & CODERS && picks_packets(flag))
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "%s does not apply: %s takes every byte of one file or pipe, not packets",
                         flag, command->name);
    if (command->id == REPLAY && strcmp(flag, "-i") == 0)
        return weir_fail(
            error, WEIR_ERROR_ARGUMENT,
            "unknown option -i; name the output with --tx IFACE, and the capture with -r");
    return weir_fail(error, WEIR_ERROR_ARGUMENT, "unknown option %s; see 'weir %s --help'", flag,
                     command->name);
}

/* A later flag replaces an earlier one, except where the user may expect both to count. */
static bool is_given_once(enum option_id id)
{
    return id == OPTION_WRITE || id == OPTION_DUPS || id == OPTION_EXPLAIN || id == OPTION_FILTER ||
           id == OPTION_CONFIG || id == OPTION_TX || id == OPTION_EAL ||
           id == OPTION_METRICS_FILE || id == OPTION_HTML || id == OPTION_STAGES ||
           id == OPTION_DEVICES || id == OPTION_FINGERPRINTS || id == OPTION_TRACE;
}

static weir_status take_flag(struct options *options, int code, const char *word, weir_error *error)
{
    const struct option_spec *spec = find_by_code(options->command, code);
    if (!spec)
        return refuse_flag(options->command, word, error);
    if (is_given_once(spec->id) && option_text(options, spec->id))
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "--%s can be given only once", spec->name);
    return options_set(options, spec, spec->argument ? optarg : "yes", 0, error);
}

/* A shell expands a pattern after -r to several words, so those that follow are inputs too. */
static weir_status take_bare_word(struct options *options, const char *word, weir_error *error)
{
    const struct option_spec *read = options->given[OPTION_READ].spec;
    if (read)
        return options_set(options, read, word, 0, error);
    return weir_fail(error, WEIR_ERROR_ARGUMENT, "unexpected argument '%s'%s; usage: weir %s%s",
                     word,
                     find_option("read", options->command->id) ? ": name an input with -r" : "",
                     options->command->name, options->command->synopsis);
}

weir_status read_flags(struct options *options, int argc, char **argv, weir_error *error)
{
    struct getopt_tables tables = tables_for(options->command);
    for (int code; (code = getopt_long(argc, argv, tables.letters, tables.names, NULL)) != -1;) {
        weir_status status = code == BARE_WORD ? take_bare_word(options, optarg, error)
                                               : take_flag(options, code, argv[optind - 1], error);
        if (status != WEIR_OK || option_number(options, OPTION_HELP))
            return status;
    }
    /* These follow "--". */
    for (int at = optind; at < argc; at++)
        if (take_bare_word(options, argv[at], error) != WEIR_OK)
            return error->status;
    return WEIR_OK;
}
