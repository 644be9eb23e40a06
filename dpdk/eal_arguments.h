/* EAL's command line: the user's words, and the defaults that do not clash with them. */
#ifndef DPDK_EAL_ARGUMENTS_H
#define DPDK_EAL_ARGUMENTS_H

#include <stdbool.h>

#include <weir/error.h>

enum { MAX_EAL_WORDS = 256 };

struct eal_arguments {
    int count;
    char *words[MAX_EAL_WORDS + 1];
    bool has_own;   /* the user gave some */
    bool shows_log; /* and asked for the log */
    char text[16 << 10];
};

/* `given` may be NULL. `device` is the first that is opened. */
weir_status eal_arguments_make(struct eal_arguments *arguments, const char *given,
                               const char *device, weir_error *error);

#endif
