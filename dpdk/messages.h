/* Keeps what DPDK prints off the terminal, and gives it back as the cause of a failure. */
#ifndef DPDK_MESSAGES_H
#define DPDK_MESSAGES_H

#include <stdbool.h>

/* Takes over DPDK's log for good. With `echoes` it also goes to standard error. */
void messages_take_log(bool echoes);

/* EAL prints its usage and its fatal errors past the log. Between these calls, what this thread
 * prints is held back, while other threads' output goes through. */
void messages_hold_console(void);
void messages_free_console(void);

/* Both are for the calling thread. The cause is the first line since the last forgetting, or else
 * the text of `code`, an errno value of either sign. */
void messages_forget(void);
const char *messages_cause(int code);

#endif
