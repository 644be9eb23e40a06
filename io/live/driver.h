/* What live sources and transmitters ask of libpcap and of DPDK. A failure's message names the
 * interface or device, and says what to do. */
#ifndef IO_LIVE_DRIVER_H
#define IO_LIVE_DRIVER_H

#include <weir/live.h>

#include "io/live/lane.h"

enum { MAX_LIVE_FRAME = 256 << 10 };

enum reception {
    RECEIVED_SOME, /* and more may be waiting */
    RECEIVED_ALL,  /* that was waiting, which may be nothing */
    RECEIVED_LAST, /* the queue has ended */
    RECEPTION_FAILED,
};

struct inlet;

/* Each queue has one thread, which alone makes the calls for it. */
struct inlet_ops {
    /* Never waits. Adds at most `most` frames, which is from 1 to MAX_BURST. It is called at least
     * ten times a second while the lane has room, so it can also watch the link. While the lane is
     * full it is not called, and packets wait in the kernel or the NIC. */
    enum reception (*receive)(struct inlet *inlet, uint32_t queue, struct lane *lane, uint32_t most,
                              weir_error *error);
    /* Optional: one that is readable when there is more to receive. Without it the thread spins. */
    int (*descriptor)(const struct inlet *inlet, uint32_t queue);
    /* Takes in no more. `receive` gives what had come, and then RECEIVED_LAST. */
    void (*shut)(struct inlet *inlet, uint32_t queue);
    /* All that were lost before the shut. Those of a whole port are given for queue 0. */
    uint64_t (*count_drops)(struct inlet *inlet, uint32_t queue);
    void (*close)(struct inlet *inlet);
};

/* An open input, and the start of each driver's own structure for one. */
struct inlet {
    const struct inlet_ops *ops;
    uint16_t link_type; /* a LINKTYPE_ value */
    uint32_t max_frame; /* that it adds, up to MAX_LIVE_FRAME */
    uint64_t lag;       /* the most nanoseconds from a frame's timestamp until it can be received */
    unsigned interface; /* the kernel's index of the one that it reads, or 0 */
};

/* Why a frame was not sent. */
enum refusal {
    REFUSED_FULL,  /* try again soon */
    REFUSED_DOWN,  /* the link is down, and may return */
    REFUSED_UNFIT, /* this frame is too long or too short */
    REFUSED_FOR_GOOD,
};

struct outlet;

struct outlet_ops {
    /* Never waits. Takes from 1 to MAX_BURST frames, and gives how many of the first were sent. If
     * that is not all it sets `refusal` for the next, and with REFUSED_FOR_GOOD `error` too. */
    uint32_t (*send)(struct outlet *outlet, const weir_packet *packets, uint32_t count,
                     enum refusal *refusal, weir_error *error);
    void (*close)(struct outlet *outlet);
};

struct outlet {
    const struct outlet_ops *ops;
    uint16_t link_type;
};

/* What an output must not feed. */
struct inlets {
    struct inlet *const *each;
    size_t count;
};

/* Names come without "dpdk:". */
struct driver {
    weir_status (*open_inlet)(struct inlet **inlet, const char *name,
                              const weir_live_options *options, weir_error *error);
    /* Gives WEIR_ERROR_ARGUMENT if one of `inlets`, of any driver, would receive what it sends. */
    weir_status (*open_outlet)(struct outlet **outlet, const char *name, struct inlets inlets,
                               const weir_dpdk_options *dpdk, weir_error *error);
};

extern const struct driver libpcap_driver;

/* The module libweir-dpdk.so exports its driver under this name. It is loaded on first use. */
#define DPDK_DRIVER_SYMBOL "weir_dpdk_driver"

/* Chooses by the name's prefix, and steps over that. */
weir_status driver_for(const char **name, const struct driver **driver, weir_error *error);

#endif
