#include "tests/support/net.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/if_packet.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_PROGRAMS = 8, MAX_WORDS = 64, MAX_COMMAND = 2048, PATIENCE_MS = 30000, NOT_FOUND = 127 };

static struct program {
    pid_t process; /* 0 if the place is free */
    char command[MAX_COMMAND];
    struct path log;
} programs[MAX_PROGRAMS];

void net_keep_waiting(unsigned waited_ms, const char *condition)
{
    if (waited_ms >= PATIENCE_MS)
        fail_msg("waited in vain for %s", condition);
    usleep(1000);
}

static struct program *program_of(pid_t process)
{
    size_t at = 0;
    while (at + 1 < MAX_PROGRAMS && programs[at].process != process)
        at++;
    assert_int_equal(programs[at].process, process);
    return &programs[at];
}

__attribute__((format(printf, 1, 0))) static pid_t start(const char *format, va_list arguments)
{
    struct program *program = program_of(0);
    vsnprintf(program->command, sizeof program->command, format, arguments);
    char text[MAX_COMMAND];
    snprintf(text, sizeof text, "program%td.log", program - programs);
    program->log = scratch_file(text, "", 0);

    memcpy(text, program->command, sizeof text);
    char *words[MAX_WORDS] = {text};
    char *rest = text;
    for (size_t count = 0; rest; count++) {
        assert_true(count + 1 < MAX_WORDS);
        words[count] = strsep(&rest, " ");
    }
    const pid_t process = fork();
    assert_true(process >= 0);
    if (process == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        signal(SIGINT, SIG_DFL);
        const int log = open(program->log.text, O_WRONLY | O_CLOEXEC);
        dup2(log, STDOUT_FILENO);
        dup2(log, STDERR_FILENO);
        execvp(words[0], words);
        _exit(NOT_FOUND);
    }
    return program->process = process;
}

static const char *reap(struct program *program, int *status)
{
    static struct bytes printed;
    wait_until(waitpid(program->process, status, WNOHANG) == program->process);
    program->process = 0;
    free(printed.data);
    printed = read_file(program->log.text);
    return (const char *)printed.data;
}

pid_t net_start(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const pid_t process = start(format, arguments);
    va_end(arguments);
    return process;
}

const char *net_finish(pid_t process)
{
    struct program *program = program_of(process);
    int status = 0;
    const char *printed = reap(program, &status);
    if (WIFEXITED(status) && WEXITSTATUS(status) == NOT_FOUND) {
        char reason[MAX_COMMAND + 32];
        snprintf(reason, sizeof reason, "no program for `%s`", program->command);
        skip_because(reason);
    }
    if (status != 0)
        fail_msg("`%s` failed: %s", program->command, printed);
    return printed;
}

const char *net_stop(pid_t process)
{
    struct program *program = program_of(process);
    int status = 0;
    kill(process, SIGINT);
    return reap(program, &status);
}

const char *net_run(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const pid_t process = start(format, arguments);
    va_end(arguments);
    return net_finish(process);
}

bool net_has_printed(pid_t process, const char *text)
{
    struct bytes printed = read_file(program_of(process)->log.text);
    const bool found = strstr((const char *)printed.data, text);
    free(printed.data);
    return found;
}

static bool has_packet_rings(void)
{
    const int probe = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
    assert_true(probe >= 0);
    const int version = TPACKET_V3;
    const bool has = setsockopt(probe, SOL_PACKET, PACKET_VERSION, &version, sizeof version) == 0;
    close(probe);
    return has;
}

void net_enter(void)
{
    for (struct program *left = programs; left < programs + MAX_PROGRAMS; left++)
        if (left->process) {
            int status = 0;
            kill(left->process, SIGKILL);
            reap(left, &status);
        }
    if (unshare(CLONE_NEWNET) != 0)
        skip_because("making a network namespace needs root");
    if (!has_packet_rings())
        skip_because("packet sockets have no rings here, as under qemu-user");
    net_run("ip link set lo up");

    static bool has_tools;
    if (!has_tools) {
        net_run("tcpreplay --version");
        net_run("tcpdump --version");
        net_run("ethtool --version");
    }
    has_tools = true;
}

/* The kernel notes a new carrier a moment later, and until then drops what is sent. */
static void wait_for_carrier(const char *interface)
{
    wait_until(strstr(net_run("ip link show dev %s", interface), "state UP"));
}

void net_bring_up(const char *interface)
{
    net_run("ip link set dev %s up", interface);
    wait_for_carrier(interface);
}

void net_add_pair(const char *one, const char *other, unsigned mtu)
{
    net_run("ip link add name %s mtu %u type veth peer name %s mtu %u", one, mtu, other, mtu);
    /* With no address, IPv6 has nothing to announce. */
    if (access("/proc/sys/net/ipv6", F_OK) == 0) {
        net_run("ip link set dev %s addrgenmode none", one);
        net_run("ip link set dev %s addrgenmode none", other);
    }
    net_run("ip link set dev %s up", one);
    net_bring_up(other);
    wait_for_carrier(one);
}

void net_replay(const char *interface, const char *path)
{
    net_run("tcpreplay --quiet --topspeed --no-flow-stats -i %s %s", interface, path);
}

pid_t net_start_tcpdump(const char *interface, const char *path, uint64_t count)
{
    const pid_t process = net_start("tcpdump -Z root -n -Q in -B 32768 --time-stamp-precision=nano "
                                    "-i %s -c %" PRIu64 " -w %s",
                                    interface, count, path);
    wait_until(net_has_printed(process, "listening on"));
    return process;
}

static uint64_t read_count(const char *interface, unsigned column)
{
    char label[32];
    snprintf(label, sizeof label, "%6s:", interface);
    FILE *table = fopen("/proc/thread-self/net/dev", "re");
    assert_non_null(table);
    char line[512] = "";
    bool found = false;
    while (!found && fgets(line, sizeof line, table))
        found = strncmp(line, label, strlen(label)) == 0;
    fclose(table);
    assert_true(found);

    char *rest = line + strlen(label);
    uint64_t count = 0;
    for (unsigned at = 0; at <= column; at++)
        count = strtoull(rest, &rest, 10);
    return count;
}

uint64_t net_received(const char *interface)
{
    return read_count(interface, 1);
}

uint64_t net_sent(const char *interface)
{
    return read_count(interface, 9);
}
