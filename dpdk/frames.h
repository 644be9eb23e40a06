/* Copies frames from mbufs into a lane. */
#ifndef DPDK_FRAMES_H
#define DPDK_FRAMES_H

#include "dpdk/af_packet.h"
#include "io/live/lane.h"

struct frame_rules {
    uint32_t max_frame; /* where longer ones are cut */
    uint32_t
        may_be_cut_from; /* the length from which only its IP header shows that a frame is whole */
    uint64_t time_flag;  /* of mbufs that have their own time, in microseconds; or 0 */
    int time_offset;
};

/* `time` is for those that have none. `facts` has an entry for each, or is NULL. */
void frames_copy(struct lane *lane, struct rte_mbuf *const *mbufs, const struct frame_facts *facts,
                 uint32_t count, int64_t time, const struct frame_rules *rules);

#endif
