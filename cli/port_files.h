/* The captures that DPDK's net_pcap ports name, in -i, --tx and --eal. */
#ifndef CLI_PORT_FILES_H
#define CLI_PORT_FILES_H

#include <limits.h>

#include "cli/options.h"

/* Start with only `options` and `key`, which is "rx_pcap=" or "tx_pcap=". */
struct port_files {
    const struct options *options;
    const char *key;
    size_t next_text;
    const char *rest; /* of the text before that */
    char path[PATH_MAX];
};

/* Sets `path`, or gives false after the last. */
bool next_port_file(struct port_files *files);

#endif
