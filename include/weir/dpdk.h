/* For programs that own EAL and their ports: removes the duplicates from bursts of mbufs.
 * It is all inline and not part of <weir/weir.h>. Build with `pkg-config weir libdpdk`. */
#ifndef WEIR_DPDK_H
#define WEIR_DPDK_H

#include <stdlib.h>
#include <string.h>

#include <rte_mbuf.h>

#include <weir/dedup.h>

#define WEIR_DPDK_STRIPPED (RTE_MBUF_F_RX_VLAN_STRIPPED | RTE_MBUF_F_RX_QINQ_STRIPPED)

enum { WEIR_DPDK_STEP = 64, WEIR_DPDK_SCRATCH = 16 << 10, WEIR_DPDK_TAG_PLACE = 12 };

/* The bytes of the VLAN tags that the port took off. */
static inline uint32_t weir_dpdk_stripped_size(const struct rte_mbuf *mbuf)
{
    if (mbuf->data_len < WEIR_DPDK_TAG_PLACE)
        return 0;
    return (mbuf->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED ? 4U : 0U) +
           (mbuf->ol_flags & RTE_MBUF_F_RX_QINQ_STRIPPED ? 4U : 0U);
}

static inline uint8_t *weir_dpdk_put_tag(uint8_t *out, uint16_t type, uint16_t control)
{
    const rte_be16_t tag[] = {rte_cpu_to_be_16(type), rte_cpu_to_be_16(control)};
    memcpy(out, tag, sizeof tag);
    return out + sizeof tag;
}

/* The length of the frame as it was on the wire, as far as the chain holds it. */
static inline uint32_t weir_dpdk_frame_size(const struct rte_mbuf *mbuf)
{
    uint32_t held = 0;
    for (const struct rte_mbuf *part = mbuf; part; part = part->next)
        held += part->data_len;
    return (held < mbuf->pkt_len ? held : mbuf->pkt_len) + weir_dpdk_stripped_size(mbuf);
}

/* Joins the chain and puts back its tags. `size` is weir_dpdk_frame_size, or less but at least 20.
 */
static inline void weir_dpdk_copy_frame(uint8_t *out, const struct rte_mbuf *mbuf, uint32_t size)
{
    const uint8_t *const end = out + size;
    uint32_t skipped = 0;
    if (weir_dpdk_stripped_size(mbuf) > 0) {
        skipped = WEIR_DPDK_TAG_PLACE;
        memcpy(out, rte_pktmbuf_mtod(mbuf, const uint8_t *), skipped);
        out += skipped;
        if (mbuf->ol_flags & RTE_MBUF_F_RX_QINQ_STRIPPED)
            out = weir_dpdk_put_tag(out, 0x88a8, mbuf->vlan_tci_outer);
        if (mbuf->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED)
            out = weir_dpdk_put_tag(out, 0x8100, mbuf->vlan_tci);
    }
    for (; mbuf && out < end; mbuf = mbuf->next, skipped = 0) {
        const size_t held = mbuf->data_len - skipped;
        const size_t part = held < (size_t)(end - out) ? held : (size_t)(end - out);
        memcpy(out, rte_pktmbuf_mtod(mbuf, const uint8_t *) + skipped, part);
        out += part;
    }
}

/* Describes the first mbufs whose copies fit the scratch, and gives their number. */
static inline uint16_t weir_dpdk_describe(weir_packet *packets, struct rte_mbuf *const *mbufs,
                                          uint16_t count, int64_t time, uint8_t *scratch,
                                          size_t room)
{
    for (uint16_t i = 0; i < count; i++) {
        const struct rte_mbuf *mbuf = mbufs[i];
        weir_packet packet = {
            rte_pktmbuf_mtod(mbuf, const uint8_t *), time, mbuf->data_len, 0, 1, mbuf->port, 0};
        if (mbuf->nb_segs > 1 || (mbuf->ol_flags & WEIR_DPDK_STRIPPED)) {
            packet.length = weir_dpdk_frame_size(mbuf);
            if (packet.length > room)
                return i;
            weir_dpdk_copy_frame(scratch, mbuf, packet.length);
            packet.data = scratch;
            scratch += packet.length;
            room -= packet.length;
        }
        packets[i] = packet;
    }
    return count;
}

/* As weir_dedup_burst, for Ethernet frames that arrived at `time`, in nanoseconds on any one clock.
 * A packet's interface is its mbuf's port. The mbufs are not changed. */
static inline weir_status weir_dpdk_judge(weir_dedup *dedup, struct rte_mbuf *const *mbufs,
                                          uint16_t count, int64_t time, weir_verdict *verdicts,
                                          weir_error *error)
{
    uint8_t scratch[WEIR_DPDK_SCRATCH];
    weir_packet packets[WEIR_DPDK_STEP];
    weir_status status = WEIR_OK;
    uint16_t done = 0;
    while (status == WEIR_OK && done < count) {
        uint16_t step = (uint16_t)(count - done < WEIR_DPDK_STEP ? count - done : WEIR_DPDK_STEP);
        step = weir_dpdk_describe(packets, mbufs + done, step, time, scratch, sizeof scratch);
        uint8_t *large = NULL;
        if (step == 0) {
            const size_t size = weir_dpdk_frame_size(mbufs[done]);
            large = (uint8_t *)malloc(size);
            if (!large) {
                status = weir_fail_errno(error, "cannot join a chain of mbufs");
                break;
            }
            step = weir_dpdk_describe(packets, mbufs + done, 1, time, large, size);
        }
        status = weir_dedup_burst(dedup, packets, step, verdicts + done, error);
        free(large);
        done = (uint16_t)(done + step);
    }
    for (; done < count; done++)
        memset(&verdicts[done], 0, sizeof *verdicts);
    return status;
}

/* Frees the duplicates, moves the rest to the front in order, and sets `count` to their number.
 * After a failure, the packets that it could not judge stay. */
static inline weir_status weir_dpdk_dedup(weir_dedup *dedup, struct rte_mbuf **mbufs,
                                          uint16_t *count, int64_t time, weir_error *error)
{
    weir_verdict verdicts[WEIR_DPDK_STEP];
    weir_status status = WEIR_OK;
    uint16_t kept = 0;
    for (uint16_t i = 0; i < *count; i++) {
        if (i % WEIR_DPDK_STEP == 0) {
            const int step = *count - i < WEIR_DPDK_STEP ? *count - i : WEIR_DPDK_STEP;
            if (status == WEIR_OK)
                status = weir_dpdk_judge(dedup, mbufs + i, (uint16_t)step, time, verdicts, error);
            else
                memset(verdicts, 0, sizeof verdicts);
        }
        if (verdicts[i % WEIR_DPDK_STEP].is_duplicate)
            rte_pktmbuf_free(mbufs[i]);
        else
            mbufs[kept++] = mbufs[i];
    }
    *count = kept;
    return status;
}

#endif
