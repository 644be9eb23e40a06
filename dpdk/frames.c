#include "dpdk/frames.h"

#include <string.h>

#include <weir/dpdk.h>

#include "dpdk/copy.h"
#include "io/live/offload.h"

static uint32_t bytes_short_of_ip_length(const struct rte_mbuf *mbuf)
{
    struct cursor at = cursor_over(rte_pktmbuf_mtod(mbuf, const uint8_t *), mbuf->data_len);
    const enum layer network = skip_link_layers(&at, LINK_ETHERNET);
    if (is_ip(network))
        skip_ip(&at, network);
    const uint32_t end = at.missing == UINT32_MAX ? 0 : at.end + at.missing;
    return end - RTE_MIN(end, mbuf->pkt_len);
}

static void copy_any(struct lane *lane, const struct rte_mbuf *mbuf, struct frame_facts facts,
                     int64_t time, const struct frame_rules *rules)
{
    if (mbuf->ol_flags & rules->time_flag) {
        uint64_t microseconds;
        memcpy(&microseconds, (const char *)mbuf + rules->time_offset, sizeof microseconds);
        time = (int64_t)(microseconds * 1000);
    }
    if (facts.time)
        time = facts.time;
    if (mbuf->pkt_len >= rules->may_be_cut_from)
        facts.bytes_cut = bytes_short_of_ip_length(mbuf);
    /* Past 64 KiB, net_pcap's chains hold less than they say. */
    const uint32_t length = RTE_MIN(weir_dpdk_frame_size(mbuf), rules->max_frame);
    const uint32_t wire_length = mbuf->pkt_len + weir_dpdk_stripped_size(mbuf) + facts.bytes_cut;
    uint8_t *out = lane_add(lane, time, length, wire_length, (weir_direction)facts.direction);
    weir_dpdk_copy_frame(out, mbuf, length);
    if (facts.tag_type && length >= WEIR_DPDK_TAG_PLACE + sizeof facts.tag_type)
        memcpy(out + WEIR_DPDK_TAG_PLACE, &facts.tag_type, sizeof facts.tag_type);
    struct nest nest;
    if (facts.needs_finishing && offload_find(out, length, &nest))
        offload_finish(out, &nest);
}

/* Copies the first mbufs that need nothing else, and gives their number. */
static uint32_t copy_plain(struct lane *lane, struct rte_mbuf *const *mbufs, uint32_t count,
                           int64_t time, const struct frame_rules *rules, bool streams)
{
    const uint64_t special = WEIR_DPDK_STRIPPED | rules->time_flag;
    const uint32_t too_long = RTE_MIN(rules->max_frame + 1, rules->may_be_cut_from);
    /* A copy that no store can alias stays in registers. */
    struct lane own = *lane;
    uint32_t done = 0;
    for (; done < count; done++) {
        const struct rte_mbuf *mbuf = mbufs[done];
        const uint32_t length = mbuf->data_len;
        if ((mbuf->ol_flags & special) || length != mbuf->pkt_len || length >= too_long)
            break;
        if (streams)
            lane_align(&own, COPY_LINE);
        copy_next(lane_add(&own, time, length, length, WEIR_NO_DIRECTION), mbufs + done,
                  count - done, streams);
    }
    *lane = own;
    return done;
}

void frames_copy(struct lane *lane, struct rte_mbuf *const *mbufs, const struct frame_facts *facts,
                 uint32_t count, int64_t time, const struct frame_rules *rules)
{
    const bool streams = copy_begin(mbufs, count);
    for (uint32_t i = 0; i < count; i++) {
        if (!facts)
            i += copy_plain(lane, mbufs + i, count - i, time, rules, streams);
        if (i < count)
            copy_any(lane, mbufs[i], facts ? facts[i] : (struct frame_facts){0}, time, rules);
    }
    copy_end(streams);
}
