/* The commands of weir. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include <weir/error.h>

struct options;

/* Bits, so that an option can belong to several commands. */
enum command_id {
    DEDUP = 1 << 0,
    FINGERPRINT = 1 << 1,
    REPLAY = 1 << 2,
    GENERATE = 1 << 3,
    DEVICES = 1 << 4,
    ENCODE = 1 << 5,
    DECODE = 1 << 6,
    ANALYZE = 1 << 7,
    RUN = 1 << 8,
};

enum {
    CODERS = ENCODE | DECODE,     /* these read one stream of bytes, and know nothing of packets */
    STAGES = DEDUP | FINGERPRINT, /* these are also the stages of `run`, by the same names */
};

struct command {
    enum command_id id;
    const char *name;
    const char *synopsis; /* what follows the name */
    const char *purpose;
};

/* Ends with an entry that has no name. */
extern const struct command command_table[];

/* NULL if there is none. */
const struct command *find_command(const char *name);

weir_status run_dedup(const struct options *options, weir_error *error);
weir_status run_analyze(const struct options *options, weir_error *error);
weir_status run_encode(const struct options *options, weir_error *error);
weir_status run_decode(const struct options *options, weir_error *error);
weir_status run_fingerprint(const struct options *options, weir_error *error);
weir_status run_chain(const struct options *options, weir_error *error);
weir_status run_replay(const struct options *options, weir_error *error);
weir_status run_generate(const struct options *options, weir_error *error);
weir_status run_devices(const struct options *options, weir_error *error);

#endif
