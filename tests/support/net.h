/* A private network for a test: veth pairs in a namespace of its own, and outside programs on them.
 * A command is split at spaces, and goes through no shell. */
#ifndef TESTS_SUPPORT_NET_H
#define TESTS_SUPPORT_NET_H

#include <sys/types.h>

#include "tests/support/check.h"

#define NET_COMMAND __attribute__((format(printf, 1, 2)))

/* Moves this thread, and the threads and programs that it starts, to a new and empty namespace with
 * `lo` up, and ends the programs left by an earlier test. Skips without the privilege or a tool. */
void net_enter(void);

/* Both ends are up and send nothing of their own. */
void net_add_pair(const char *one, const char *other, unsigned mtu);
/* Brings an interface up, and waits until it can send. So must its peer be up. */
void net_bring_up(const char *interface);

/* Expects exit status 0. Gives what it printed, which lasts until the next program ends. */
const char *net_run(const char *format, ...) NET_COMMAND;

/* These programs die with the thread that started them. */
pid_t net_start(const char *format, ...) NET_COMMAND;
/* Waits for it, and is otherwise as net_run. */
const char *net_finish(pid_t process);
/* Sends SIGINT first, and takes any exit status. */
const char *net_stop(pid_t process);
bool net_has_printed(pid_t process, const char *text);

/* Sends a capture with tcpreplay at top speed. */
void net_replay(const char *interface, const char *path);

/* Returns once tcpdump listens. It writes what arrives to a nanosecond pcap, and ends by itself
 * after `count` packets. */
pid_t net_start_tcpdump(const char *interface, const char *path, uint64_t count);

/* The kernel's counts of packets. */
uint64_t net_received(const char *interface);
uint64_t net_sent(const char *interface);

/* Fails if the condition has not come true in half a minute. */
#define wait_until(condition)                                                                      \
    for (unsigned waited_ms = 0; !(condition); waited_ms++)                                        \
    net_keep_waiting(waited_ms, #condition)
void net_keep_waiting(unsigned waited_ms, const char *condition);

#endif
