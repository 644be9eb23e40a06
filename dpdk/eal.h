/* DPDK's environment, which starts once in a process. */
#ifndef DPDK_EAL_H
#define DPDK_EAL_H

#include <weir/error.h>

/* One call at a time. It does nothing if EAL runs, whoever started it. A failed start is final. */
weir_status eal_start(const char *arguments, const char *device, weir_error *error);

/* Gives the calling thread an lcore number until it ends, and so a cache in each mbuf pool. */
void eal_adopt_thread(void);

#endif
