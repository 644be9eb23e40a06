/* A pcap file in this machine's byte order, taken apart into records and put together again. */
#ifndef TESTS_SUPPORT_SPLIT_PCAP_H
#define TESTS_SUPPORT_SPLIT_PCAP_H

#include "tests/support/check.h"

enum { SPLIT_FILE_HEADER = 24, SPLIT_RECORD_HEADER = 16 };

struct split_record {
    const uint8_t *start, *frame;
    size_t size; /* with its header */
    uint32_t length;
    int64_t time; /* right if the file counts in nanoseconds */
};

struct split_pcap {
    struct bytes file;
    struct split_record *records;
    size_t count;
};

struct split_pcap split_pcap(const char *path);
void split_pcap_free(struct split_pcap *pcap);

/* Writes the scratch file `name`, with the records from `first` to before `end`. */
struct path save_run_of_records(const char *name, const struct split_pcap *pcap, size_t first,
                                size_t end);

/* The same with the records whose entry in `flags` equals `wanted`. */
struct path save_flagged_records(const char *name, const struct split_pcap *pcap, const bool *flags,
                                 bool wanted);

#endif
