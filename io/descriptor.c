#include "io/descriptor.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <sys/resource.h>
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

/* The system sends `signal` to the writing thread when a write fails with `signalled_cause`. */
static int write_all_without(int signal, int signalled_cause, struct descriptor *descriptor,
                             const struct iovec *parts, size_t count)
{
    sigset_t unwanted;
    sigset_t previous_mask;
    sigset_t pending_before;
    sigemptyset(&unwanted);
    sigaddset(&unwanted, signal);
    pthread_sigmask(SIG_BLOCK, &unwanted, &previous_mask);
    sigpending(&pending_before);

    int cause = write_all(descriptor, parts, count);

    /* A signal that was already pending belongs to the program, and stays. */
    if (cause == signalled_cause && !sigismember(&pending_before, signal))
        TEMP_FAILURE_RETRY(sigtimedwait(&unwanted, NULL, &(struct timespec){0}));
    pthread_sigmask(SIG_SETMASK, &previous_mask, NULL);
    return cause;
}

bool descriptor_adopt(struct descriptor *descriptor, int number)
{
    struct rlimit size;
    if (number < 0)
        return false;
    *descriptor = (struct descriptor){.number = number,
                                      .has_size_limit = getrlimit(RLIMIT_FSIZE, &size) != 0 ||
                                                        size.rlim_cur != RLIM_INFINITY};
    return fstat(number, &descriptor->file) == 0;
}

int descriptor_write(struct descriptor *descriptor, const struct iovec *parts, size_t count)
{
    if (S_ISFIFO(descriptor->file.st_mode) || S_ISSOCK(descriptor->file.st_mode))
        return write_all_without(SIGPIPE, EPIPE, descriptor, parts, count);
    if (descriptor->has_size_limit)
        return write_all_without(SIGXFSZ, EFBIG, descriptor, parts, count);
    return write_all(descriptor, parts, count);
}
