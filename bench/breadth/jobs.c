#include "bench/breadth/jobs.h"

#define COPY "$WEIR run -q --stages none -r $IN "
#define DEDUP "$WEIR dedup -r $IN "

/* The slower compressors get less to do. */
#define READS(suffix, packets, tool)                                                               \
    {                                                                                              \
        "read-" suffix, "text", COPY "-c " packets " -w - | " tool " >$MADE",                      \
            "$WEIR dedup -r $MADE", .peer = {"decompressor", tool " -qt <$MADE"}, true, true       \
    }
#define WRITES(suffix, packets, tool)                                                              \
    {                                                                                              \
        "write-" suffix, "text", COPY "-c " packets " -w $MADE",                                   \
            "$WEIR dedup -r $MADE -w $OUT." suffix, .peer = {"compressor", tool " <$MADE >$OUT"},  \
                                                    true, true                                     \
    }

const struct job jobs[] = {
    {"fingerprint", .command = "$WEIR fingerprint -r $IN"},
    {"dedup", .command = DEDUP},
    {"run", .command = "$WEIR run --stages dedup,fingerprint -r $IN"},
    {"analyze", .command = "$WEIR analyze -r $IN"},
    {"encode", .command = "$WEIR encode -r $IN -w /dev/null"},
    {"decode", .prepare = "$WEIR encode -q -r $IN -w $MADE",
     .command = "$WEIR decode -r $MADE -w /dev/null", .is_for_cpu = true, .bytes_key = "bytes_out"},
    {"generate", "mixed",
     .command = "$WEIR generate --size $(wc -c <$IN)B --duplicates 10% -w $OUT",
     .peer = {"cp", "cp $IN $OUT"}, true, true, "output_bytes"},

    {"hits-text", "mixed,64B", .command = "$WEIR fingerprint -r $IN -w /dev/null"},
    {"hits-binary", "mixed,64B",
     .command = "$WEIR fingerprint -r $IN --format binary -w /dev/null"},
    {"filter", "mixed,64B", .command = DEDUP "-f 'tcp and not port 7'",
     .reads_other_packets = true},
    {"read-pcapng", "mixed,64B", COPY "--format pcapng -w $MADE",
     .command = "$WEIR dedup -r $MADE"},
    {"merge", "mixed,64B",
     COPY "-f 'ip[15] & 1 = 0' -w $MADE.1; " COPY "-f 'ip[15] & 1 = 1' -w $MADE.2",
     .command = "$WEIR dedup -r $MADE.1 -r $MADE.2"},
    {"loop", "mixed,64B", .command = DEDUP "--loop 2", .reads_other_packets = true},
    {"preload", "mixed,64B", COPY "-c 300000 -w $MADE",
     .command = "$WEIR dedup -r $MADE --preload --loop 50", .reads_other_packets = true},
    {"stdin", "mixed,64B", .command = "cat $IN | $WEIR dedup -r -",
     .peer = {"cat | cat", "cat $IN | cat >/dev/null"}, true},
    {"encode-stdin", "objects", .command = "cat $IN | $WEIR encode -r - -w /dev/null",
     .peer = {"cat | cat", "cat $IN | cat >/dev/null"}, true},
    READS("zst", "600000", "zstd -T0"),
    READS("lz4", "600000", "lz4"),
    READS("gz", "100000", "gzip -1"),
    READS("xz", "30000", "xz -0 -T0"),
    READS("bz2", "15000", "bzip2"),

    {"write-pcap", "mixed,64B,64KB", .command = DEDUP "-w $OUT", .peer = {"cp", "cp $IN $OUT"},
     true},
    {"write-pcapng", "mixed,64B", .command = DEDUP "--format pcapng -w $OUT",
     .peer = {"cp", "cp $IN $OUT"}, true},
    {"write-marked", "mixed,64B", .command = DEDUP "--mark -w $OUT", .peer = {"cp", "cp $IN $OUT"},
     true},
    {"explain", "mixed,64B", .command = DEDUP "--explain /dev/null", .is_for_cpu = true},
    WRITES("zst", "600000", "zstd -1 -T0"),
    WRITES("lz4", "300000", "lz4"),
    WRITES("gz", "50000", "gzip -1"),
    WRITES("xz", "30000", "xz -0 -T0"),
    WRITES("bz2", "15000", "bzip2"),
};

const size_t job_count = sizeof jobs / sizeof *jobs;
