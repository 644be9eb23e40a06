#include "dpdk/eal.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>

#include "dpdk/eal_arguments.h"
#include "dpdk/messages.h"

/* EAL keeps pointers into these. */
static struct eal_arguments words;
static weir_error failure;

static void *initialise(void *unused)
{
    messages_take_log(words.shows_log);
    if (words.has_own)
        messages_hold_console();
    const int taken = rte_eal_init(words.count, words.words);
    const int code = rte_errno;
    if (words.has_own)
        messages_free_console();

    if (taken < 0 && code == EINVAL && words.has_own)
        weir_fail(&failure, WEIR_ERROR_ARGUMENT, "DPDK refuses EAL's arguments: %s",
                  messages_cause(code));
    else if (taken < 0)
        weir_fail(&failure, WEIR_ERROR_SYSTEM,
                  "cannot start DPDK: %s. A NIC needs huge pages (dpdk-hugepages.py --setup 1G); "
                  "the EAL argument --log-level=debug shows more",
                  messages_cause(code));
    else if (taken + 1 < words.count)
        weir_fail(&failure, WEIR_ERROR_ARGUMENT, "'%s' is not one of EAL's arguments",
                  words.words[taken + 1]);
    return unused;
}

/* EAL pins the thread that starts it, so that is one of its own. The threads that EAL makes inherit
 * the blocked signals, and take none of the program's. */
static int initialise_aside(void)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pthread_t thread;
    const int code = pthread_create(&thread, NULL, initialise, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code ? code : pthread_join(thread, NULL);
}

weir_status eal_start(const char *arguments, const char *device, weir_error *error)
{
    if (!failure.status && rte_lcore_count() == 0) {
        if (eal_arguments_make(&words, arguments, device, error))
            return error->status;
        errno = initialise_aside();
        if (errno)
            return weir_fail_errno(error, "cannot start a thread for DPDK");
    }
    if (failure.status)
        *error = failure;
    return failure.status;
}

static pthread_key_t adopted;
static bool has_key;

static void disown_thread(void *unused)
{
    (void)unused;
    rte_thread_unregister();
}

static void make_key(void)
{
    has_key = pthread_key_create(&adopted, disown_thread) == 0;
}

/* A thread that gets no number still works, more slowly. */
void eal_adopt_thread(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_key);
    if (has_key && rte_lcore_id() == LCORE_ID_ANY && rte_thread_register() == 0)
        pthread_setspecific(adopted, &adopted);
}
