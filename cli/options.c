#include "cli/options.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* These are no commands. They mark the options of `run` that belong to one stage. */
    OF_DEDUP = 1 << 16,
    OF_FINGERPRINT = 1 << 17,

    PASSERS = DEDUP | RUN,
    REMOVERS = PASSERS | OF_DEDUP,
    JUDGES = REMOVERS | ANALYZE,
    SCANNERS = FINGERPRINT | RUN | OF_FINGERPRINT,
    LISTENERS = PASSERS | ANALYZE | FINGERPRINT,
    READERS = LISTENERS | REPLAY,
    MATCHERS = ANALYZE | ENCODE,
    KERNEL_USERS = LISTENERS | ENCODE,
    JOBS = READERS | CODERS | GENERATE,
    EVERY_COMMAND = JOBS | DEVICES,
};

const struct option_spec option_table[] = {
    {OPTION_STAGES, RUN, 0, "stages", "LIST", parse_stages,
     "dedup, fingerprint, both in order, or none"},
    {OPTION_READ, READERS, 'r', "read", "FILE...", parse_path,
     "pcap or pcapng, merged by time; - is stdin"},
    {OPTION_INTERFACE, LISTENERS, 'i', "interface", "IFACE", parse_name,
     "an interface, any, or dpdk:DEVICE; it repeats"},
    {OPTION_FILTER, READERS, 'f', "filter", "BPF", NULL,
     "only packets that match, in tcpdump's syntax"},
    {OPTION_COUNT, READERS, 'c', "count", "COUNT", parse_count,
     "stop once this many have passed the filter"},
    {OPTION_DURATION, READERS, 0, "duration", "TIME", parse_period,
     "stop after this long by the clock, such as 10s"},
    {OPTION_LOOP, READERS, 0, "loop", "N", parse_number,
     "read the files N times; 0 is endless (1)"},
    {OPTION_PRELOAD, READERS, 0, "preload", NULL, parse_switch, "read the files into memory first"},

    {OPTION_WRITE, PASSERS, 'w', "write", "FILE", parse_path,
     "the packets that stay; - is stdout (only count)"},
    {OPTION_TX, PASSERS, 0, "tx", "IFACE", parse_name, "send them on an interface or dpdk:DEVICE"},
    {OPTION_DUPS, REMOVERS, 0, "dups", "FILE", parse_path, "save the duplicates too"},
    {OPTION_FORMAT, PASSERS, 0, "format", CAPTURE_FORMAT_CHOICES, NULL,
     "of -w and --dups (the input's)"},
    {OPTION_EXPLAIN, REMOVERS, 0, "explain", "FILE", parse_path,
     "a line for each duplicate: its match, and why"},
    {OPTION_MARK, REMOVERS, 0, "mark", NULL, parse_switch,
     "keep duplicates in -w, with a pcapng comment"},
    {OPTION_ROTATE_SIZE, PASSERS, 0, "rotate-size", "SIZE", parse_size,
     "start another numbered capture at this size"},
    {OPTION_ROTATE_TIME, PASSERS, 0, "rotate-time", "TIME", parse_period, "or after this time"},
    {OPTION_ROTATE_COUNT, PASSERS, 0, "rotate-count", "N", parse_small_count,
     "keep only this run's latest N files (all)"},
    {OPTION_HTML, ANALYZE, 0, "html", "FILE", parse_path, "one page with plots; - is stdout"},
    {OPTION_WINDOW, JUDGES, 0, "window", "TIME", parse_duration,
     "the longest gap to a copy, with a unit (50ms)"},
    {OPTION_MATCH, JUDGES, 0, "match", "packet|frame", NULL,
     "frame drops every identical frame (packet)"},
    {OPTION_AMBIGUOUS, JUDGES, 0, "ambiguous", "keep|drop", NULL,
     "repeats that may be the sender's own (keep)"},
    {OPTION_INNER, JUDGES, 0, "inner", NULL, parse_switch, "compare a tunnel's innermost packet"},
    {OPTION_PER_VLAN, JUDGES, 0, "per-vlan", NULL, parse_switch,
     "never match across VLANs or VNIs"},
    {OPTION_IGNORE_L4_CHECKSUM, JUDGES, 0, "ignore-l4-checksum", NULL, parse_switch,
     "for captures taken before checksum offload"},
    {OPTION_KEY_BYTES, JUDGES, 0, "key-bytes", "N", parse_number,
     "compare only an IP packet's first N (0: all)"},
    {OPTION_MEMORY, JUDGES, 0, "memory", "SIZE", parse_size,
     "the most that the window may take (1GiB)"},

    {OPTION_READ, ENCODE, 'r', "read", "FILE", parse_path, "pcap or pcapng; - is stdin"},
    {OPTION_WRITE, ENCODE, 'w', "write", "FILE", parse_path,
     "the encoded stream; - is stdout (only count)"},
    {OPTION_RAW, ENCODE, 0, "raw", NULL, parse_switch, "take any bytes, and never decompress them"},
    {OPTION_CACHE, MATCHERS, 0, "cache", "SIZE", parse_size, "how far back a repeat can be (1GiB)"},
    {OPTION_ANCHOR_BITS, ANALYZE, 0, "select-bits", "N", parse_number,
     "index one window in 2^N, 4 to 8 (5)"},
    {OPTION_ANCHOR_BITS, ENCODE, 0, "select-bits", "N", parse_number,
     "index one window in 2^N, 4 to 8 (7)"},

    {OPTION_READ, DECODE, 'r', "read", "FILE", parse_path, "an encoded stream; - is stdin"},
    {OPTION_WRITE, DECODE, 'w', "write", "FILE", parse_path,
     "the original bytes; - is stdout (only check)"},
    {OPTION_CACHE_LIMIT, DECODE, 0, "memory", "SIZE", parse_size,
     "refuse a cache larger than this (what is free)"},
    {OPTION_BACKEND, DECODE, 0, "backend", BACKEND_CHOICES, NULL,
     "no effect: decoding uses the CPU"},
    {OPTION_DEVICES, DECODE, 0, "devices", "LIST", parse_gpus, "no effect either"},

    {OPTION_WRITE, FINGERPRINT, 'w', "write", "FILE", parse_path,
     "where the fingerprints go; - is stdout"},
    {OPTION_FORMAT, FINGERPRINT, 0, "format", HIT_FORMAT_CHOICES, NULL,
     "lines, or 24-byte records (text)"},
    {OPTION_FINGERPRINTS, RUN | OF_FINGERPRINT, 0, "fingerprints", "FILE", parse_path,
     "where the fingerprints go; - is stdout"},
    {OPTION_HIT_FORMAT, RUN | OF_FINGERPRINT, 0, "fingerprint-format", HIT_FORMAT_CHOICES, NULL,
     "lines, or 24-byte records (text)"},
    {OPTION_RABIN_WINDOW, SCANNERS, 0, "rabin-window", "BYTES", parse_number,
     "the window's length, 16 to 64 (32)"},
    {OPTION_SELECT_BITS, SCANNERS, 0, "select-bits", "N", parse_number,
     "low bits that must be zero, 0 to 32 (8)"},
    {OPTION_POLYNOMIAL, SCANNERS, 0, "polynomial", "HEX", parse_hex,
     "irreducible, degree 32 to 63 (bfe6b8a5bf378d83)"},
    {OPTION_MAX_PER_PACKET, SCANNERS, 0, "max-per-packet", "N", parse_number,
     "only a packet's first N fingerprints (0: all)"},
    {OPTION_SCOPE, SCANNERS, 0, "scope", SCOPE_CHOICES, NULL, "the bytes to search (payload)"},

    {OPTION_TX, REPLAY, 0, "tx", "IFACE", parse_name, "the interface, or dpdk:DEVICE, to send on"},
    {OPTION_SPEED, REPLAY, 0, "speed", "X", parse_factor, "a multiple of the recorded pace (1)"},
    {OPTION_RATE, REPLAY, 0, "rate", "RATE", parse_rate, "a set rate, such as 10kpps or 200Mbit/s"},
    {OPTION_TOP_SPEED, REPLAY, 0, "top-speed", NULL, parse_switch, "as fast as the output allows"},

    {OPTION_QUEUES, LISTENERS, 0, "queues", "N", parse_small_count,
     "receive queues and threads for each -i (1)"},
    {OPTION_MAX_DELAY, LISTENERS, 0, "max-delay", "TIME", parse_duration,
     "the longest wait for a batch to fill (1ms)"},
    {OPTION_BUFFER_SIZE, LISTENERS, 0, "buffer-size", "SIZE", parse_size,
     "weir's buffer for each queue (32MiB)"},
    {OPTION_NO_PROMISCUOUS, LISTENERS, 0, "no-promiscuous", NULL, parse_switch,
     "leave promiscuous mode off"},
    {OPTION_OVERWRITE, LISTENERS, 0, "overwrite", NULL, parse_switch,
     "let live output replace existing files"},
    {OPTION_EAL, READERS, 0, "eal", "ARGS", NULL, "DPDK's EAL arguments, as one word"},
    {OPTION_MBUFS, READERS, 0, "mbufs", "N", parse_small_count,
     "DPDK buffers for each queue (automatic)"},
    {OPTION_MBUF_SIZE, READERS, 0, "mbuf-size", "BYTES", parse_small_size,
     "the frame bytes in each (automatic)"},

    {OPTION_BACKEND, KERNEL_USERS, 0, "backend", BACKEND_CHOICES, NULL,
     "where the kernels run (auto)"},
    {OPTION_DEVICES, KERNEL_USERS, 0, "devices", "LIST", parse_gpus,
     "GPUs, such as 0,2 or all (one; hybrid: all)"},
    {OPTION_THREADS, READERS | CODERS, 0, "threads", "N", parse_number,
     "CPU threads (0: automatic)"},
    {OPTION_STREAMS, KERNEL_USERS, 0, "streams", "N", parse_number,
     "CUDA streams for each GPU (0: automatic)"},
    {OPTION_BATCH_SIZE, READERS | CODERS, 0, "batch-size", "SIZE", parse_size,
     "such as 4MiB or 64KB (automatic)"},
    {OPTION_ISA, KERNEL_USERS, 0, "isa", ISA_CHOICES, NULL, "the CPU's instruction set (auto)"},

    {OPTION_WRITE, GENERATE, 'w', "write", "FILE", parse_path,
     "where the capture goes; - is stdout"},
    {OPTION_COUNT, GENERATE, 'c', "count", "COUNT", parse_count, "this many packets"},
    {OPTION_SIZE, GENERATE, 0, "size", "SIZE", parse_size, "at most this file size, such as 8GiB"},
    {OPTION_SEED, GENERATE, 0, "seed", "N", parse_number, "the same seed gives the same bytes (1)"},
    {OPTION_SIZES, GENERATE, 0, "sizes", "MIX", parse_frame_sizes,
     "mixed, imix, a frame size, or MIN-MAX (mixed)"},
    {OPTION_FLOWS, GENERATE, 0, "flows", "N", parse_number, "TCP flows (100000)"},
    {OPTION_PAYLOAD, GENERATE, 0, "payload", PAYLOAD_CHOICES, NULL, "what payloads hold (random)"},
    {OPTION_RATE, GENERATE, 0, "rate", "PPS", parse_number,
     "packets a second in the timestamps (1000000)"},
    {OPTION_DUPLICATES, GENERATE, 0, "duplicates", "SHARE", parse_share,
     "packets that are copies, as 10% or 0.1 (0)"},
    {OPTION_REPEATS, GENERATE, 0, "repeats", "SHARE", parse_share,
     "payload bytes that repeat earlier content (0)"},
    {OPTION_OBJECTS, GENERATE, 0, "objects", NULL, parse_switch,
     "send objects on 16 flows; a third are repeats"},
    {OPTION_OBJECT_SIZES, GENERATE, 0, "object-sizes", "MIN-MAX", parse_size_range,
     "with --objects (4KB-400KB)"},
    {OPTION_REACH, GENERATE, 0, "reach", "SIZE", parse_size,
     "how far back a repeated object can be (1GiB)"},

    {OPTION_USER, READERS, 0, "user", "NAME", parse_name,
     "become this user once the inputs are open"},
    {OPTION_STATS_INTERVAL, READERS, 0, "stats-interval", "TIME", parse_period,
     "print running figures this often"},
    {OPTION_METRICS_FILE, READERS, 0, "metrics-file", "FILE", parse_path,
     "keep a Prometheus text file current"},
    {OPTION_TRACE, READERS | CODERS, 0, "trace", "FILE", parse_path,
     "a timeline of every step, for Perfetto"},
    {OPTION_CONFIG, JOBS, 0, "config", "FILE", parse_path,
     "INI file of long options; flags win over it"},
    {OPTION_QUIET, JOBS, 'q', "quiet", NULL, parse_switch,
     "print only errors and losses on stderr"},
    {OPTION_STATS_JSON, JOBS, 0, "stats-json", "FILE", parse_path,
     "write the run's figures as JSON; - is stdout"},
    {OPTION_HELP, EVERY_COMMAND, 'h', "help", NULL, parse_switch, "show this help"},
    {0},
};

const struct option_spec *find_option(const char *name, unsigned commands)
{
    for (const struct option_spec *spec = option_table; spec->name; spec++)
        if (spec->commands & commands && strcmp(spec->name, name) == 0)
            return spec;
    return NULL;
}

const struct command *stage_of_option(const struct option_spec *spec)
{
    if (spec->commands & OF_DEDUP)
        return find_command("dedup");
    return spec->commands & OF_FINGERPRINT ? find_command("fingerprint") : NULL;
}

static weir_status parse_given(struct given_option *given, weir_error *error)
{
    const struct option_spec *spec = given->spec;
    if (spec->parse) {
        const char *problem = spec->parse(given->text, &given->value);
        return problem ? weir_fail(error, WEIR_ERROR_ARGUMENT, "%s", problem) : WEIR_OK;
    }
    if (!strchr(spec->argument, '|'))
        return WEIR_OK;
    int choice = find_choice(spec->argument, given->text);
    if (choice < 0)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "expected one of %s", spec->argument);
    given->value.number = (uint64_t)choice;
    return WEIR_OK;
}

bool is_input_option(enum option_id id)
{
    return id == OPTION_READ || id == OPTION_INTERFACE;
}

static bool add_input(struct options *options, const char *path)
{
    char **inputs = reallocarray(options->inputs, options->input_count + 1, sizeof *inputs);
    if (!inputs)
        return false;
    options->inputs = inputs;
    inputs[options->input_count] = strdup(path);
    return inputs[options->input_count++] != NULL;
}

weir_status options_set(struct options *options, const struct option_spec *spec, const char *text,
                        unsigned line, weir_error *error)
{
    char *copy = !is_input_option(spec->id) || add_input(options, text) ? strdup(text) : NULL;
    if (!copy)
        return weir_fail_errno(error, "cannot keep the value of --%s", spec->name);
    struct given_option *given = &options->given[spec->id];
    free(given->text);
    *given = (struct given_option){.spec = spec, .text = copy, .line = line};
    return parse_given(given, error) == WEIR_OK ? WEIR_OK : blame_option(options, spec->id, error);
}

static void forget(struct given_option *given)
{
    free(given->text);
    *given = (struct given_option){0};
}

void options_forget_inputs(struct options *options)
{
    forget(&options->given[OPTION_READ]);
    forget(&options->given[OPTION_INTERFACE]);
    while (options->input_count > 0)
        free(options->inputs[--options->input_count]);
}

void options_free(struct options *options)
{
    options_forget_inputs(options);
    free(options->inputs);
    for (size_t id = 0; id < OPTION_ID_COUNT; id++)
        forget(&options->given[id]);
}

const char *option_text(const struct options *options, enum option_id id)
{
    return options->given[id].text;
}

uint64_t option_number(const struct options *options, enum option_id id)
{
    return options->given[id].value.number;
}

bool option_is_set(const struct options *options, enum option_id id)
{
    const struct given_option *given = &options->given[id];
    return given->spec && (given->spec->argument || given->value.number);
}

bool option_is_flag(const struct options *options, enum option_id id)
{
    return options->given[id].spec && options->given[id].line == 0;
}

weir_status blame_option(const struct options *options, enum option_id id, weir_error *error)
{
    const struct given_option *given = &options->given[id];
    weir_error cause = *error;
    if (given->line == 0 && !given->spec->argument)
        return weir_fail(error, cause.status, "--%s: %s", given->spec->name, cause.message);
    /* The value is clipped so that a long one leaves room for the cause. */
    if (given->line == 0)
        return weir_fail(error, cause.status, "--%s %.200s: %s", given->spec->name, given->text,
                         cause.message);
    return weir_fail(error, cause.status, "%s:%u: %s = %.200s: %s",
                     option_text(options, OPTION_CONFIG), given->line, given->spec->name,
                     given->text, cause.message);
}

weir_status refuse_option(const struct options *options, enum option_id id, const char *reason,
                          weir_error *error)
{
    weir_fail(error, WEIR_ERROR_ARGUMENT, "%s", reason);
    return blame_option(options, id, error);
}
