/* EAL starts once in a process, so each start is in a child. No start here looks at PCI devices:
 * for those, only the arguments are checked. */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "dpdk/eal_arguments.h"
#include "tests/dpdk/support.h"
#include "tests/support/command.h"

enum { KEPT_CORES, LOST_CORES };

static int start_here(const char *eal)
{
    cpu_set_t before;
    cpu_set_t after;
    sched_getaffinity(0, sizeof before, &before);
    weir_live_options options = live_options();
    options.dpdk.eal = eal;
    weir_error error;
    weir_source *source;
    for (int attempt = 0; attempt < 2; attempt++)
        if (weir_source_open_live(&source, ARGS("dpdk:net_ring0"), 1, &options, &error))
            printf("%s\n", error.message);
        else
            weir_source_close(source);
    fflush(NULL);
    sched_getaffinity(0, sizeof after, &after);
    return CPU_EQUAL(&before, &after) ? KEPT_CORES : LOST_CORES;
}

/* The child prints only the failure, if any, of each of two attempts. */
static void expect_start(const char *eal, const char *failure, const char *logged)
{
    const struct path out = scratch_file("out", "", 0);
    const struct path err = scratch_file("err", "", 0);
    fflush(NULL);
    const pid_t child = fork();
    if (child == 0) {
        dup2(open(out.text, O_WRONLY), STDOUT_FILENO);
        dup2(open(err.text, O_WRONLY), STDERR_FILENO);
        _exit(start_here(eal));
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, KEPT_CORES);

    const struct bytes printed = read_file(out.text);
    if (failure) {
        const char *text = (const char *)printed.data;
        assert_contains(text, failure);
        assert_int_equal(2 * (strcspn(text, "\n") + 1), printed.size);
    } else {
        expect_content(out.text, "");
    }
    free(printed.data);
    const struct bytes log = read_file(err.text);
    if (logged)
        assert_contains((const char *)log.data, logged);
    else
        expect_content(err.text, "");
    free(log.data);
}

static void a_start_is_silent_and_pins_nothing(void **state)
{
    (void)state;
    expect_start("--no-pci", NULL, NULL);
    expect_start(text_of("--no-pci --lcores=0@%d --no-huge -m 64", sched_getcpu()).text, NULL,
                 NULL);
    expect_start("--no-pci --vdev net_ring0", NULL, NULL);
}

static void the_log_is_shown_when_asked_for(void **state)
{
    (void)state;
    expect_start("--no-pci --log-level=lib.eal:info", NULL, "EAL: ");
}

static void bad_arguments_give_a_message_and_no_usage(void **state)
{
    (void)state;
    expect_start("--no-pci --colour", "--colour", NULL);
    expect_start("--no-pci -l many", "core list", NULL);
    expect_start("--no-pci --help", "--help", NULL);
    expect_start("--no-pci stray", "'stray'", NULL);
}

/* Without the cores, which differ between machines. */
static void expect_added(const char *given, const char *device, const char *expected)
{
    static struct eal_arguments arguments;
    weir_error error;
    assert_ok(eal_arguments_make(&arguments, given, device, &error), &error);
    struct bytes line = {0};
    for (int i = 0; i < arguments.count; i++)
        if (strncmp(arguments.words[i], "--lcores=0@(", 12) != 0) {
            bytes_append(&line, arguments.words[i], strlen(arguments.words[i]));
            bytes_append(&line, " ", 1);
        }
    assert_string_equal(
        line.data, text_of("weir %s%s%s ", given ? given : "", given ? " " : "", expected).text);
    free(line.data);
}

static void defaults_suit_the_device_and_give_way(void **state)
{
    (void)state;
    expect_added(NULL, "net_ring0",
                 "--no-telemetry --no-pci --no-huge -m 256 --iova-mode=va --no-shconf");
    expect_added(NULL, "0000:01:00.0,x=1", "--no-telemetry -a 0000:01:00.0,x=1 --in-memory");
    expect_added("-b 02:00.0 --telemetry", "01:00.0", "--in-memory");
    expect_added("-a01:00.0 --file-prefix=a", "net_ring0", "--no-telemetry");
    expect_added("--socket-mem 512", "net_ring0", "--no-telemetry --no-pci --in-memory");
    expect_added("--legacy-mem", "01:00.0", "--no-telemetry -a 01:00.0");
    expect_added("--no-huge -m512 --iova-mode pa", "01:00.0",
                 "--no-telemetry -a 01:00.0 --no-shconf");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_start_is_silent_and_pins_nothing),
        cmocka_unit_test(the_log_is_shown_when_asked_for),
        cmocka_unit_test(bad_arguments_give_a_message_and_no_usage),
        cmocka_unit_test(defaults_suit_the_device_and_give_way),
    };
    return run_chosen_tests(tests, argc, argv);
}
