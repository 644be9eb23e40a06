#include "io/descriptor.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <unistd.h>

static bool wait_for_room(int number)
{
    struct pollfd event = {.fd = number, .events = POLLOUT};
    return TEMP_FAILURE_RETRY(poll(&event, 1, -1)) > 0;
}

/* The caller's parts cannot be changed, so the rest of one that was cut short goes alone. */
static ssize_t write_some(int number, const struct iovec *parts, size_t count, size_t done)
{
    if (done > 0 || count == 1)
        return write(number, (const uint8_t *)parts->iov_base + done, parts->iov_len - done);
    return writev(number, parts, count < IOV_MAX ? (int)count : IOV_MAX);
}

static int write_all(struct descriptor *descriptor, const struct iovec *parts, size_t count)
{
    for (size_t done = 0;;) {
        for (; count > 0 && done >= parts->iov_len; parts++, count--)
            done -= parts->iov_len;
        if (count == 0)
            return 0;

        ssize_t size = TEMP_FAILURE_RETRY(write_some(descriptor->number, parts, count, done));
        if (size < 0 && errno == EAGAIN && wait_for_room(descriptor->number))
            continue;
        if (size <= 0)
            return size < 0 ? errno : ENOSPC;
        descriptor->has_bytes = true;
        done += (size_t)size;
    }
}

static int write_all_to_pipe(struct descriptor *descriptor, const struct iovec *parts, size_t count)
{
    sigset_t broken_pipe;
    sigset_t previous_mask;
    sigset_t pending_before;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &previous_mask);
    sigpending(&pending_before);

    int cause = write_all(descriptor, parts, count);

    /* A signal that was already pending belongs to the program, and stays. */
    if (cause == EPIPE && !sigismember(&pending_before, SIGPIPE))
        TEMP_FAILURE_RETRY(sigtimedwait(&broken_pipe, NULL, &(struct timespec){0}));
    pthread_sigmask(SIG_SETMASK, &previous_mask, NULL);
    return cause;
}

int descriptor_write(struct descriptor *descriptor, const struct iovec *parts, size_t count)
{
    bool can_break = S_ISFIFO(descriptor->file.st_mode) || S_ISSOCK(descriptor->file.st_mode);
    return (can_break ? write_all_to_pipe : write_all)(descriptor, parts, count);
}
