#include "cli/option_table.h"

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

/* A row that no command has, and that names the rows after it. */
#define HEADING(text) .name = "", .help = (text)

const struct option_spec option_table[] = {
    {HEADING("Chain")},
    {OPTION_STAGES, RUN, 0, "stages", "LIST", parse_stages,
     "dedup, fingerprint, both in order, or none"},

    {HEADING("Input")},
    {OPTION_READ, READERS, 'r', "read", "FILE...", parse_path,
     "pcap or pcapng, merged by time; - is stdin"},
    {OPTION_READ, ENCODE, 'r', "read", "FILE", parse_path, "pcap or pcapng; - is stdin"},
    {OPTION_READ, DECODE, 'r', "read", "FILE", parse_path, "an encoded stream; - is stdin"},
    {OPTION_INTERFACE, LISTENERS, 'i', "interface", "IFACE", parse_name,
     "an interface, any, or dpdk:DEVICE; it repeats"},
    {OPTION_RAW, ENCODE, 0, "raw", NULL, parse_switch, "take any bytes, and never decompress them"},
    {OPTION_FILTER, READERS, 'f', "filter", "BPF", NULL,
     "only packets that match, in tcpdump's syntax"},
    {OPTION_COUNT, READERS, 'c', "count", "COUNT", parse_count,
     "stop once this many have passed the filter"},
    {OPTION_DURATION, READERS, 0, "duration", "TIME", parse_period,
     "stop after this long by the clock, such as 10s"},
    {OPTION_LOOP, READERS, 0, "loop", "N", parse_number,
     "read the files N times; 0 is endless (1)"},
    {OPTION_PRELOAD, READERS, 0, "preload", NULL, parse_switch, "read the files into memory first"},

    {HEADING("Output")},
    {OPTION_WRITE, PASSERS, 'w', "write", "FILE", parse_path,
     "the packets that stay; - is stdout (only count)"},
    {OPTION_WRITE, ENCODE, 'w', "write", "FILE", parse_path,
     "the encoded stream; - is stdout (only count)"},
    {OPTION_WRITE, FINGERPRINT, 'w', "write", "FILE", parse_path,
     "where the fingerprints go; - is stdout"},
    {OPTION_WRITE, GENERATE, 'w', "write", "FILE", parse_path,
     "where the capture goes; - is stdout"},
    {OPTION_WRITE, DECODE, 'w', "write", "FILE", parse_path,
     "the original bytes; - is stdout (only check)"},
    {OPTION_TX, PASSERS, 0, "tx", "IFACE", parse_name, "send them on an interface or dpdk:DEVICE"},
    {OPTION_TX, REPLAY, 0, "tx", "IFACE", parse_name, "the interface, or dpdk:DEVICE, to send on"},
    {OPTION_DUPS, REMOVERS, 0, "dups", "FILE", parse_path, "save the duplicates too"},
    {OPTION_FORMAT, PASSERS, 0, "format", CAPTURE_FORMAT_CHOICES, NULL,
     "of -w and --dups (the input's)"},
    {OPTION_FORMAT, FINGERPRINT, 0, "format", HIT_FORMAT_CHOICES, NULL,
     "lines, or 24-byte records (text)"},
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
    {OPTION_FINGERPRINTS, RUN | OF_FINGERPRINT, 0, "fingerprints", "FILE", parse_path,
     "where the fingerprints go; - is stdout"},
    {OPTION_HIT_FORMAT, RUN | OF_FINGERPRINT, 0, "fingerprint-format", HIT_FORMAT_CHOICES, NULL,
     "lines, or 24-byte records (text)"},

    {HEADING("Duplicates")},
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

    {HEADING("Repeated bytes")},
    {OPTION_CACHE, MATCHERS, 0, "cache", "SIZE", parse_size, "how far back a repeat can be (1GiB)"},
    {OPTION_ANCHOR_BITS, ANALYZE, 0, "select-bits", "N", parse_number,
     "index one window in 2^N, 4 to 8 (5)"},
    {OPTION_ANCHOR_BITS, ENCODE, 0, "select-bits", "N", parse_number,
     "index one window in 2^N, 4 to 8 (7)"},
    {OPTION_CACHE_LIMIT, DECODE, 0, "memory", "SIZE", parse_size,
     "refuse a cache larger than this (what is free)"},

    {HEADING("Fingerprints")},
    {OPTION_RABIN_WINDOW, SCANNERS, 0, "rabin-window", "BYTES", parse_number,
     "the window's length, 16 to 64 (32)"},
    {OPTION_SELECT_BITS, SCANNERS, 0, "select-bits", "N", parse_number,
     "low bits that must be zero, 0 to 32 (8)"},
    {OPTION_POLYNOMIAL, SCANNERS, 0, "polynomial", "HEX", parse_hex,
     "irreducible, degree 32 to 63 (bfe6b8a5bf378d83)"},
    {OPTION_MAX_PER_PACKET, SCANNERS, 0, "max-per-packet", "N", parse_number,
     "only a packet's first N fingerprints (0: all)"},
    {OPTION_SCOPE, SCANNERS, 0, "scope", SCOPE_CHOICES, NULL, "the bytes to search (payload)"},

    {HEADING("Pace")},
    {OPTION_SPEED, REPLAY, 0, "speed", "X", parse_factor, "a multiple of the recorded pace (1)"},
    {OPTION_RATE, REPLAY, 0, "rate", "RATE", parse_rate, "a set rate, such as 10kpps or 200Mbit/s"},
    {OPTION_TOP_SPEED, REPLAY, 0, "top-speed", NULL, parse_switch, "as fast as the output allows"},

    {HEADING("Traffic")},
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

    {HEADING("Live ports")},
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
    {OPTION_USER, READERS, 0, "user", "NAME", parse_name,
     "become this user once the inputs are open"},
    {OPTION_EAL, READERS, 0, "eal", "ARGS", NULL, "DPDK's EAL arguments, as one word"},
    {OPTION_MBUFS, READERS, 0, "mbufs", "N", parse_small_count,
     "DPDK buffers for each queue (automatic)"},
    {OPTION_MBUF_SIZE, READERS, 0, "mbuf-size", "BYTES", parse_small_size,
     "the frame bytes in each (automatic)"},

    {HEADING("Engine")},
    {OPTION_BACKEND, KERNEL_USERS, 0, "backend", BACKEND_CHOICES, NULL,
     "where the kernels run (auto)"},
    {OPTION_BACKEND, DECODE, 0, "backend", BACKEND_CHOICES, NULL,
     "no effect: decoding uses the CPU"},
    {OPTION_DEVICES, KERNEL_USERS, 0, "devices", "LIST", parse_gpus,
     "GPUs, such as 0,2 or all (one; hybrid: all)"},
    {OPTION_DEVICES, DECODE, 0, "devices", "LIST", parse_gpus, "no effect either"},
    {OPTION_THREADS, READERS | CODERS, 0, "threads", "N", parse_number,
     "CPU threads (0: automatic)"},
    {OPTION_STREAMS, KERNEL_USERS, 0, "streams", "N", parse_number,
     "CUDA streams for each GPU (0: automatic)"},
    {OPTION_BATCH_SIZE, READERS | CODERS, 0, "batch-size", "SIZE", parse_size,
     "such as 4MiB or 64KB (automatic)"},
    {OPTION_ISA, KERNEL_USERS, 0, "isa", ISA_CHOICES, NULL, "the CPU's instruction set (auto)"},

    {HEADING("Reports")},
    {OPTION_QUIET, JOBS, 'q', "quiet", NULL, parse_switch,
     "print only errors and losses on stderr"},
    {OPTION_STATS_JSON, JOBS, 0, "stats-json", "FILE", parse_path,
     "write the run's figures as JSON; - is stdout"},
    {OPTION_STATS_INTERVAL, READERS, 0, "stats-interval", "TIME", parse_period,
     "print running figures this often"},
    {OPTION_METRICS_FILE, READERS, 0, "metrics-file", "FILE", parse_path,
     "keep a Prometheus text file current"},
    {OPTION_TRACE, READERS | CODERS, 0, "trace", "FILE", parse_path,
     "a timeline of every step, for Perfetto"},

    {HEADING("General")},
    {OPTION_CONFIG, JOBS, 0, "config", "FILE", parse_path,
     "INI file of long options; flags win over it"},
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

const char *heading_of_option(const struct option_spec *spec)
{
    while (spec->commands)
        spec--;
    return spec->help;
}

const struct command *stage_of_option(const struct option_spec *spec)
{
    if (spec->commands & OF_DEDUP)
        return find_command("dedup");
    return spec->commands & OF_FINGERPRINT ? find_command("fingerprint") : NULL;
}
