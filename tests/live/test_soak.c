/* Four commands read one link through bursts, stalls and link flaps: through libpcap and through
 * DPDK, inline and to rotating files. After each event, their counts must agree with the sender's,
 * the kernel's and those of whoever gets their output.
 *
 * It makes one round of them, or goes on for WEIR_SOAK_SECONDS. Memory is judged from a minute on.
 */
#include <dirent.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "io/clock.h"
#include "tests/live/support_soak.h"
#include "tests/support/background.h"

enum {
    MTU = 9000,
    FILES_KEPT = 28,
    FEW = 500,
    BURST = 30000,
    OVER_TWO_RINGS = 18000, /* jumbo frames, of which a tenth are copies */
    WARM_UP_SECONDS = 60,   /* in which the window fills, and the buffers are touched */
    MEMORY_SLACK_KIB = 4 << 10,
    REST_SECONDS = 4,
};

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define HOLDS_FREED_MEMORY true
#else
#define HOLDS_FREED_MEMORY false
#endif

struct footprint {
    uint64_t resident_kib, descriptors, threads;
};

struct subject {
    const char *name, *input;
    const char *output, *near, *far; /* if it is inline: its --tx, and that link's ends */

    struct background *run;
    struct witness witness;
    struct footprint first, last;
    uint64_t early_kib, late_kib; /* the most in the first third of the soak, and after it */
    uint64_t lost;
};

#define PORT "dpdk:net_af_packet0,iface=in"

static struct subject subjects[] = {
    {.name = "libpcap-inline", .input = "in", "out0", "out0", "monitor0"},
    {.name = "libpcap-files", .input = "in"},
    {.name = "dpdk-inline", .input = PORT, "dpdk:net_af_packet1,iface=out1", "out1", "monitor1"},
    {.name = "dpdk-files", .input = PORT},
};
static const struct subject *subjects_end = subjects + COUNT_OF(subjects);
static struct sender sender;

static void start(struct subject *subject, uint64_t seconds)
{
    char duration[32];
    snprintf(duration, sizeof duration, "--duration=%" PRIu64 "s", seconds + 600);
    /* The window outlasts a pause of the sender between a packet and its copy. */
#define COMMON "dedup", "-i", subject->input, "--window=5s", "--stats-interval=100ms", duration
    if (subject->output) {
        net_add_pair(subject->near, subject->far, MTU);
        subject->witness = witness_of_link(subject->far);
        subject->run = start_listening(ARGS(COMMON, "--tx", subject->output));
        return;
    }
    subject->witness = witness_of_files(subject->name);
    char count[32];
    snprintf(count, sizeof count, "--rotate-count=%d", FILES_KEPT);
    subject->run =
        start_listening(ARGS(COMMON, "--queues=2", "--buffer-size=1MiB", "-w",
                             subject->witness.pattern.text, "--rotate-size=8MiB", count));
}

/* Waits until every frame is accounted for. Gives the number of subjects that lost some more. */
static size_t settle(void)
{
    size_t losers = 0;
    assert_int_equal(net_received("in"), sender.sent);
    for (struct subject *subject = subjects; subject < subjects_end; subject++) {
        wait_for_packets(subject->run, sender.sent);
        assert_int_equal(metric(subject->run, "packets_received_total", ""), sender.sent);
        witness_catch_up(&subject->witness);
        if (subject->output) {
            const uint64_t sent = metric(subject->run, "packets_written_total", "");
            assert_int_equal(net_received(subject->far), sent);
            wait_until(witness_catch_up(&subject->witness) >= sent);
            assert_int_equal(subject->witness.count, sent);
        }
        const uint64_t lost = metric(subject->run, "drops_total", "");
        losers += lost > subject->lost;
        subject->lost = lost;
        /* Only the loss of a packet or of its copy can hide a duplicate. */
        assert_in_range(metric(subject->run, "duplicates_total", ""),
                        sender.copies - MIN(lost, sender.copies), sender.copies);
    }
    return losers;
}

static void expect_no_loss(void)
{
    sender_send(&sender, FEW, MIXED_FRAMES);
    assert_int_equal(settle(), 0);
}

static void signal_all(int signal)
{
    for (struct subject *subject = subjects; subject < subjects_end; subject++)
        assert_int_equal(kill(subject->run->process, signal), 0);
}

static void overflow(void)
{
    sender_send(&sender, BURST, SHORT_FRAMES);
    settle();
    signal_all(SIGSTOP);
    for (struct subject *subject = subjects; subject < subjects_end; subject++)
        assert_int_equal(waitpid(subject->run->process, NULL, WUNTRACED), subject->run->process);
    sender_send(&sender, OVER_TWO_RINGS, JUMBO_FRAMES);
    signal_all(SIGCONT);
    sender_send(&sender, BURST, MIXED_FRAMES);
    assert_int_equal(settle(), subjects_end - subjects);
}

/* It goes down under traffic. It comes up in silence, since an interface takes frames for a moment
 * before the kernel shows them to any socket. Gives the number of subjects that lost packets. */
static size_t flap(const char *end, const char *other_end)
{
    const pid_t switching = net_start("ip link set dev %s down", end);
    sender_send(&sender, 10 * FEW, SHORT_FRAMES);
    net_finish(switching);
    sender_send(&sender, FEW, MIXED_FRAMES);
    const size_t losers = settle();
    net_bring_up(end);
    net_bring_up(other_end);
    expect_no_loss();
    return losers;
}

static void run_round(void)
{
    overflow();
    flap("in", "mirror");
    flap("mirror", "in");
    for (struct subject *subject = subjects; subject < subjects_end; subject++)
        if (subject->output) {
            assert_true(flap(subject->near, subject->far) > 0);
            assert_true(flap(subject->far, subject->near) > 0);
        }
}

static uint64_t count_entries(pid_t process, const char *folder)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", process, folder);
    DIR *entries = opendir(path);
    assert_non_null(entries);
    uint64_t count = 0;
    for (const struct dirent *entry; (entry = readdir(entries));)
        count += entry->d_name[0] != '.';
    closedir(entries);
    return count;
}

static struct footprint footprint_of(pid_t process)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/status", process);
    char *status = (char *)read_file(path).data;
    const struct footprint footprint = {
        strtoull(strstr(status, "VmRSS:") + strlen("VmRSS:"), NULL, 10),
        count_entries(process, "fd"), count_entries(process, "task")};
    free(status);
    return footprint;
}

/* The next metrics file is open for a moment now and then. */
static void measure(struct subject *subject, bool is_late)
{
    enum { PASSING_DESCRIPTORS = 1 };
    subject->last = footprint_of(subject->run->process);
    assert_int_equal(subject->last.threads, subject->first.threads);
    assert_true(subject->last.descriptors <= subject->first.descriptors + PASSING_DESCRIPTORS);
    uint64_t *most = is_late ? &subject->late_kib : &subject->early_kib;
    *most = MAX(*most, subject->last.resident_kib);
}

static void finish(struct subject *subject)
{
    const json_t *stats = stop_background(subject->run, SIGTERM, 0);
    witness_finish(&subject->witness, FILES_KEPT);
    const uint64_t duplicates = stats_number(stats, "duplicates");
    print_message(
        "%s: %" PRIu64 " delivered, %" PRIu64 " duplicates, %" PRIu64 " lost; at most %" PRIu64
        " then %" PRIu64 " KiB; %" PRIu64 " descriptors, %" PRIu64 " threads\n",
        subject->name, subject->witness.count, duplicates, subject->lost, subject->early_kib,
        subject->late_kib, subject->last.descriptors, subject->last.threads);
    assert_int_equal(subject->witness.count + duplicates + subject->lost, sender.sent);
    assert_true(HOLDS_FREED_MEMORY || subject->late_kib <= subject->early_kib + MEMORY_SLACK_KIB);
}

static bool has_dpdk(void)
{
    const struct outcome outcome = run_command(ARGS("dedup", "-i", "dpdk:", "--duration=1ms"));
    return !strstr(outcome.err, "with libdpdk-dev");
}

static void every_packet_is_accounted_for_and_nothing_grows(void **state)
{
    (void)state;
    const char *setting = getenv("WEIR_SOAK_SECONDS");
    const uint64_t seconds = setting ? strtoull(setting, NULL, 10) : 0;
    net_enter();
    net_add_pair("mirror", "in", MTU);
    if (!has_dpdk()) {
        print_message("weir was built without DPDK, so only libpcap is soaked\n");
        subjects_end = subjects + COUNT_OF(subjects) / 2;
    }
    for (struct subject *subject = subjects; subject < subjects_end; subject++)
        start(subject, seconds);
    sender = sender_open("mirror");
    expect_no_loss();
    for (struct subject *subject = subjects; subject < subjects_end; subject++)
        subject->first = footprint_of(subject->run->process);

    const uint64_t begin = nanoseconds_now();
    unsigned rounds = 0;
    uint64_t elapsed = 0;
    do {
        const bool is_late = elapsed > MAX(seconds / 3, WARM_UP_SECONDS);
        sleep(rounds++ > 0 ? REST_SECONDS : 0);
        run_round();
        for (struct subject *subject = subjects; subject < subjects_end; subject++)
            measure(subject, is_late);
        elapsed = (nanoseconds_now() - begin) / 1000000000;
    } while (elapsed < seconds);
    print_message("rounds: %u, in %" PRIu64 " s, with %" PRIu64 " frames sent\n", rounds, elapsed,
                  sender.sent);
    for (struct subject *subject = subjects; subject < subjects_end; subject++)
        finish(subject);
    sender_close(&sender);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BACKGROUND_TEST(every_packet_is_accounted_for_and_nothing_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
