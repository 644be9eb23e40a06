/* The serial part of a merge: decides the order of the records, and leaves them where they lie. */
#ifndef IO_MERGE_ORDER_H
#define IO_MERGE_ORDER_H

#include "io/merge_heap.h"
#include "io/merge_plan.h"

struct merge_order {
    weir_source *source;
    struct merge_input *inputs;
    size_t input_count;
    struct heap heap; /* of the inputs that have not ended; in their order until the first plan */
    uint64_t wanted;  /* packets that may still pass the filter */
    size_t due_count; /* inputs that have been on top, and have not ended */
    bool has_started;
    weir_error failure; /* the first, unless its status is WEIR_OK */

    bool makes_pcapng, is_swapped;
    struct pcapng_merge pcapng;
};

/* Without the lock, on one thread at a time. Gives NULL once the plan is complete. Otherwise call
 * it again with the same plan, when the next chunk of the file that it gives can be taken. */
struct merge_file *merge_order_plan(struct merge_order *order, struct merge_plan *plan);

/* From merge_take.c. Each adds to the plan the next packet of the input on top, whose turn it is.
 */

/* That packet alone. */
void merge_take_packet(struct merge_order *order, struct merge_plan *plan);
/* With the ordinary packets that follow it, from a few inputs. False if it is not one itself. */
bool merge_take_weave(struct merge_order *order, struct merge_plan *plan);
/* With all its chunk, if that can be a block as it is. A plan that has other records stays as it
 * is, to leave the chunk to the next. Either way, true means that the plan is complete. */
bool merge_take_chunk(struct merge_order *order, struct merge_plan *plan, int64_t deadline);

/* The same for a block that is not a packet. */
void merge_take_other(struct merge_order *order, struct merge_plan *plan);

#endif
