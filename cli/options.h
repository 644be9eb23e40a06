/* The one table behind flags, INI keys and --help, and the values that a run was given. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <weir/error.h>

#include "cli/commands.h"
#include "cli/values.h"

/* Each list is in the order of the library's enum. */
#define BACKEND_CHOICES "auto|cpu|cuda|hybrid"
#define ISA_CHOICES "auto|scalar|avx2|avx512"
#define SCOPE_CHOICES "payload|frame"
#define HIT_FORMAT_CHOICES "text|binary"
#define CAPTURE_FORMAT_CHOICES "pcap|pcapng"
#define PAYLOAD_CHOICES "random|zero|text"

enum option_id {
    OPTION_STAGES,
    OPTION_READ,
    OPTION_INTERFACE,
    OPTION_WRITE,
    OPTION_TX,
    OPTION_FORMAT,
    OPTION_FILTER,
    OPTION_COUNT,
    OPTION_DURATION,
    OPTION_LOOP,
    OPTION_PRELOAD,
    OPTION_QUEUES,
    OPTION_MAX_DELAY,
    OPTION_BUFFER_SIZE,
    OPTION_NO_PROMISCUOUS,
    OPTION_EAL,
    OPTION_MBUFS,
    OPTION_MBUF_SIZE,
    OPTION_OVERWRITE,
    OPTION_ROTATE_SIZE,
    OPTION_ROTATE_TIME,
    OPTION_ROTATE_COUNT,
    OPTION_SPEED,
    OPTION_TOP_SPEED,
    OPTION_DUPS,
    OPTION_EXPLAIN,
    OPTION_HTML,
    OPTION_MARK,
    OPTION_WINDOW,
    OPTION_MATCH,
    OPTION_AMBIGUOUS,
    OPTION_INNER,
    OPTION_PER_VLAN,
    OPTION_IGNORE_L4_CHECKSUM,
    OPTION_KEY_BYTES,
    OPTION_MEMORY,
    OPTION_RAW,
    OPTION_CACHE,
    OPTION_ANCHOR_BITS,
    OPTION_CACHE_LIMIT,
    OPTION_FINGERPRINTS,
    OPTION_HIT_FORMAT,
    OPTION_RABIN_WINDOW,
    OPTION_SELECT_BITS,
    OPTION_POLYNOMIAL,
    OPTION_MAX_PER_PACKET,
    OPTION_SCOPE,
    OPTION_BACKEND,
    OPTION_DEVICES,
    OPTION_THREADS,
    OPTION_STREAMS,
    OPTION_BATCH_SIZE,
    OPTION_ISA,
    OPTION_SIZE,
    OPTION_SEED,
    OPTION_SIZES,
    OPTION_FLOWS,
    OPTION_PAYLOAD,
    OPTION_RATE,
    OPTION_DUPLICATES,
    OPTION_REPEATS,
    OPTION_OBJECTS,
    OPTION_OBJECT_SIZES,
    OPTION_REACH,
    OPTION_USER,
    OPTION_STATS_INTERVAL,
    OPTION_METRICS_FILE,
    OPTION_TRACE,
    OPTION_CONFIG,
    OPTION_QUIET,
    OPTION_STATS_JSON,
    OPTION_HELP,
    OPTION_ID_COUNT
};

/* An option has several rows where its help differs between commands. */
struct option_spec {
    enum option_id id;
    unsigned commands; /* command_id bits */
    char letter;       /* or 0 */
    const char *name;
    const char *argument; /* as --help shows it, "a|b" being a choice; NULL for a switch */
    value_parser *parse;  /* NULL for a choice or free text */
    const char *help;
};

/* Ends with a row that has no name. */
extern const struct option_spec option_table[];

/* NULL if none of `commands` has the option. */
const struct option_spec *find_option(const char *name, unsigned commands);

/* The command whose stage `run` must have for this option to mean anything, or NULL. */
const struct command *stage_of_option(const struct option_spec *spec);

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

/* Parses `text` and keeps a copy, in place of any earlier value. An input joins the earlier ones.
 */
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
