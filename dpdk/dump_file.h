/* The file of net_pcap's tx_pcap. The driver flushes it after each burst but ignores a failure, so
 * its size is what shows a full disk. */
#ifndef DPDK_DUMP_FILE_H
#define DPDK_DUMP_FILE_H

#include <weir/packets.h>

#include "dpdk/device.h"

struct dump_file {
    int descriptor; /* -1 unless the device writes a regular file */
    uint64_t size;  /* that it should have */
    struct device_value path;
};

void dump_file_open(struct dump_file *file, const struct device *device);

/* After a burst. If the file lacks some of it, this fails and lowers `count` to those that it has.
 */
weir_status dump_file_check(struct dump_file *file, const weir_packet *packets, uint32_t *count,
                            weir_error *error);

void dump_file_close(struct dump_file *file);

#endif
