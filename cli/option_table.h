/* The one table behind flags, INI keys, --help, the man pages and completion. */
#ifndef CLI_OPTION_TABLE_H
#define CLI_OPTION_TABLE_H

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

/* Such as "Input": the same pointer for all the options of a group, which stand together. */
const char *heading_of_option(const struct option_spec *spec);

/* The command whose stage `run` must have for this option to mean anything, or NULL. */
const struct command *stage_of_option(const struct option_spec *spec);

#endif
