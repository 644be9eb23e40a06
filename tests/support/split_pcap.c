#include "tests/support/split_pcap.h"

#include <stdlib.h>
#include <string.h>

struct split_pcap split_pcap(const char *path)
{
    struct split_pcap pcap = {.file = read_file(path)};
    struct bytes records = {0};
    size_t at = SPLIT_FILE_HEADER;
    for (; at + SPLIT_RECORD_HEADER <= pcap.file.size; pcap.count++) {
        struct {
            uint32_t seconds, fraction, length;
        } header;
        memcpy(&header, pcap.file.data + at, sizeof header);
        struct split_record record = {
            .start = pcap.file.data + at,
            .frame = pcap.file.data + at + SPLIT_RECORD_HEADER,
            .size = (size_t)SPLIT_RECORD_HEADER + header.length,
            .length = header.length,
            .time = header.seconds * INT64_C(1000000000) + header.fraction,
        };
        bytes_append(&records, &record, sizeof record);
        at += record.size;
    }
    pcap.records = (struct split_record *)records.data;
    assert_int_equal(at, pcap.file.size);
    return pcap;
}

void split_pcap_free(struct split_pcap *pcap)
{
    free(pcap->file.data);
    free(pcap->records);
}

static struct path save_records(const char *name, const struct split_pcap *pcap, size_t first,
                                size_t end, const bool *flags, bool wanted)
{
    struct bytes file = {0};
    bytes_append(&file, pcap->file.data, SPLIT_FILE_HEADER);
    for (size_t at = first; at < end; at++)
        if (!flags || flags[at] == wanted)
            bytes_append(&file, pcap->records[at].start, pcap->records[at].size);
    struct path path = scratch_file(name, file.data, file.size);
    free(file.data);
    return path;
}

struct path save_run_of_records(const char *name, const struct split_pcap *pcap, size_t first,
                                size_t end)
{
    return save_records(name, pcap, first, end, NULL, true);
}

struct path save_flagged_records(const char *name, const struct split_pcap *pcap, const bool *flags,
                                 bool wanted)
{
    return save_records(name, pcap, 0, pcap->count, flags, wanted);
}
