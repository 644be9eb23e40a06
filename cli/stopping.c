#include "cli/stopping.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "cli/clock.h"
#include "cli/ticker.h"

#define STARTUP_GRACE_SECONDS 0.5
/* timeout(1) signals its child and then its whole group, which is one request. */
#define ECHO_SECONDS 0.05

/* Signals belong to the process, so there is one of these. */
static struct {
    int signals; /* a signalfd */
    struct ticker timer;

    pthread_mutex_t lock;
    bool has_begun, has_expired;
    weir_source *source; /* only during the run */
    int first_signal;
} stopping = {.lock = PTHREAD_MUTEX_INITIALIZER};

static sigset_t set_of(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

/* Dying of the signal tells a shell to leave its loop. */
_Noreturn static void die_of(int number)
{
    sigset_t set = set_of(number);
    signal(number, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    raise(number);
    /* A container's first process is immune. */
    _exit(128 + number);
}

/* Returns 0 if none is pending. */
static int read_signal(void)
{
    struct signalfd_siginfo info;
    return read(stopping.signals, &info, sizeof info) == sizeof info ? (int)info.ssi_signo : 0;
}

/* A negative time has no end. */
static void wait_for_signal(double seconds)
{
    poll(&(struct pollfd){.fd = stopping.signals, .events = POLLIN}, 1, (int)(seconds * 1000));
}

static int await_first_signal(void)
{
    int number = 0;
    while (!number) {
        wait_for_signal(-1);
        pthread_mutex_lock(&stopping.lock);
        number = stopping.first_signal = read_signal();
        if (number && stopping.source)
            weir_source_stop(stopping.source);
        pthread_mutex_unlock(&stopping.lock);
    }
    return number;
}

static bool has_begun(void)
{
    pthread_mutex_lock(&stopping.lock);
    bool answer = stopping.has_begun;
    pthread_mutex_unlock(&stopping.lock);
    return answer;
}

static void *serve_signals(void *unused)
{
    (void)unused;
    const int first = await_first_signal();
    const double start = seconds_now();
    const sigset_t echo = set_of(first);
    const struct timespec pause = timespec_of(ECHO_SECONDS);
    sigtimedwait(&echo, NULL, &pause);

    for (;;) {
        bool is_starting = !has_begun();
        if (is_starting && seconds_now() - start > STARTUP_GRACE_SECONDS)
            die_of(first);
        wait_for_signal(is_starting ? STARTUP_GRACE_SECONDS : -1);
        int second = read_signal();
        /* A terminal that closes can send several, and nobody is there to insist. */
        if (second && second != SIGHUP)
            die_of(second);
    }
}

weir_status take_signals(weir_error *error)
{
    sigset_t set = set_of(SIGINT);
    sigaddset(&set, SIGTERM);
    /* Under nohup it stays ignored. */
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&set, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    stopping.signals = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    if (stopping.signals < 0)
        return weir_fail_errno(error, "cannot take signals");
    pthread_t thread;
    errno = pthread_create(&thread, NULL, serve_signals, NULL);
    if (errno != 0)
        return weir_fail_errno(error, "cannot start a thread");
    pthread_detach(thread);
    return WEIR_OK;
}

static void expire(void *unused)
{
    (void)unused;
    pthread_mutex_lock(&stopping.lock);
    if (!stopping.has_expired && !stopping.first_signal) {
        stopping.has_expired = true;
        weir_source_stop(stopping.source);
    }
    pthread_mutex_unlock(&stopping.lock);
}

weir_status stopping_begin(weir_source *source, uint64_t duration, weir_error *error)
{
    pthread_mutex_lock(&stopping.lock);
    stopping.has_begun = true;
    stopping.source = source;
    if (stopping.first_signal)
        weir_source_stop(source);
    pthread_mutex_unlock(&stopping.lock);

    double seconds = seconds_of(duration);
    stopping.timer = (struct ticker){.tick = expire, .first = seconds, .period = seconds};
    return duration > 0 ? ticker_start(&stopping.timer, error) : WEIR_OK;
}

static int pending_signal(void)
{
    sigset_t pending;
    sigpending(&pending);
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t at = 0; at < sizeof numbers / sizeof *numbers; at++)
        if (sigismember(&pending, numbers[at]))
            return numbers[at];
    return 0;
}

int stopping_end(void)
{
    ticker_stop(&stopping.timer);
    pthread_mutex_lock(&stopping.lock);
    stopping.source = NULL;
    /* Ctrl-C also ends the writer of a pipe, and the run can notice that first. */
    int number = stopping.first_signal ? stopping.first_signal : pending_signal();
    pthread_mutex_unlock(&stopping.lock);
    return stopping.has_expired ? 0 : number;
}
