#include "dpdk/file_headers.h"

#include <pcap/pcap.h>
#include <rte_cycles.h>

weir_status file_headers_open(struct pcap **file, const struct device *device, uint32_t queue,
                              weir_error *error)
{
    struct device_value path = {0};
    char cause[PCAP_ERRBUF_SIZE];
    device_find(device, "rx_pcap", queue, &path);
    *file = pcap_open_offline_with_tstamp_precision(path.text, PCAP_TSTAMP_PRECISION_NANO, cause);
    return *file ? WEIR_OK
                 : weir_fail(error, WEIR_ERROR_FORMAT, "dpdk:%s cannot read %s: %s", device->name,
                             path.text, cause);
}

void file_headers_copy(struct pcap *file, struct lane *lane, struct rte_mbuf *const *mbufs,
                       uint32_t count, const struct frame_rules *rules)
{
    const struct frame_rules untimed = {rules->max_frame, rules->may_be_cut_from, 0, 0};
    for (uint32_t i = 0; i < count; i++) {
        struct pcap_pkthdr header;
        /* They disagree only if the file has changed. */
        if (!pcap_next(file, &header) || header.caplen != mbufs[i]->pkt_len) {
            frames_copy(lane, mbufs + i, NULL, 1, 0, rules);
            continue;
        }
        const struct frame_facts facts = {.bytes_cut = header.len - header.caplen};
        const uint64_t time = (uint64_t)header.ts.tv_sec * NS_PER_S + (uint64_t)header.ts.tv_usec;
        frames_copy(lane, mbufs + i, &facts, 1, (int64_t)time, &untimed);
    }
}

void file_headers_close(struct pcap *file)
{
    if (file)
        pcap_close(file);
}
