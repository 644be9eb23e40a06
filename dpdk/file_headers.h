/* What net_pcap leaves out of a file's packets: their lengths on the wire, and their nanoseconds.
 * The file is read a second time, in step with the driver. */
#ifndef DPDK_FILE_HEADERS_H
#define DPDK_FILE_HEADERS_H

#include "dpdk/frames.h"

struct pcap;

/* For a queue that has not been read yet. */
weir_status file_headers_open(struct pcap **file, const struct device *device, uint32_t queue,
                              weir_error *error);

/* As frames_copy, for the queue's next mbufs. */
void file_headers_copy(struct pcap *file, struct lane *lane, struct rte_mbuf *const *mbufs,
                       uint32_t count, const struct frame_rules *rules);

/* Accepts NULL. */
void file_headers_close(struct pcap *file);

#endif
