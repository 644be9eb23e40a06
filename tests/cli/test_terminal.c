/* The command on a pseudo-terminal. */
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/command.h"

#define ERASE_LINE "\r\033[K"
#define EVERY_FINGERPRINT "fingerprint", "-r", SAMPLE_TRACE, "--select-bits=0", "-w-"

enum { PATIENCE_MS = 20000, PAST_FIRST_UPDATE_MS = 800 };

struct terminal {
    int screen; /* the end that the test reads */
    int device; /* the end that the command gets */
};

static struct terminal open_terminal(void)
{
    struct terminal terminal;
    if (openpty(&terminal.screen, &terminal.device, NULL, NULL, NULL) != 0)
        skip_because("there are no pseudo-terminals");
    return terminal;
}

static bool shows_something_within(struct terminal terminal, int milliseconds)
{
    return poll(&(struct pollfd){.fd = terminal.screen, .events = POLLIN}, 1, milliseconds) == 1;
}

/* Returns all that was shown. */
static char *close_terminal(struct terminal terminal)
{
    close(terminal.device);
    struct bytes shown = {0};
    bytes_append(&shown, "", 0);
    char piece[4096];
    for (ssize_t size; (size = read(terminal.screen, piece, sizeof piece)) > 0;)
        bytes_append(&shown, piece, (size_t)size);
    close(terminal.screen);
    return (char *)shown.data;
}

/* Holds a run up, by not reading its output, until the terminal shows something or time is over. */
static char *watch_stalled_run(const char *const *arguments, int milliseconds)
{
    struct terminal terminal = open_terminal();
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    pid_t process =
        start_command((struct redirects){.out = ends[1], .err = terminal.device}, arguments);
    close(ends[1]);
    shows_something_within(terminal, milliseconds);
    char piece[1 << 16];
    while (read(ends[0], piece, sizeof piece) > 0)
        continue;
    close(ends[0]);
    assert_int_equal(finish_command(process).status, 0);
    return close_terminal(terminal);
}

static void a_long_run_shows_progress_and_erases_it(void **state)
{
    (void)state;
    char *shown = watch_stalled_run(ARGS(EVERY_FINGERPRINT), PATIENCE_MS);
    assert_memory_equal(shown, ERASE_LINE, strlen(ERASE_LINE));
    assert_contains(shown, "%, ");
    const char *after_last_erasure = strrchr(shown, '\033');
    assert_null(strstr(after_last_erasure, "%, "));
    assert_contains(after_last_erasure, " fingerprints\r\n");
    free(shown);
}

static void the_progress_of_bytes_has_no_packets(void **state)
{
    (void)state;
    struct path trace = scratch_path("long.pcap");
    run_ok(ARGS("generate", "--size=4MB", "-w", trace.text));
    char *shown = watch_stalled_run(ARGS("encode", "-r", trace.text, "-w-"), PATIENCE_MS);
    assert_contains(shown, "%, ");
    assert_null(strstr(shown, "packet"));
    free(shown);
}

static void a_quiet_run_shows_nothing(void **state)
{
    (void)state;
    char *shown = watch_stalled_run(ARGS(EVERY_FINGERPRINT, "-q"), PAST_FIRST_UPDATE_MS);
    assert_string_equal(shown, "");
    free(shown);
}

static void only_text_goes_to_a_terminal(void **state)
{
    (void)state;
    struct terminal terminal = open_terminal();
    struct redirects redirects = {.out = terminal.device};
    const char *const *refused[] = {
        ARGS("fingerprint", "-r", SAMPLE_TRACE, "-c1", "--format=binary", "-w-"),
        ARGS("dedup", "-r", SAMPLE_TRACE, "-c1", "-w-"),
        ARGS("dedup", "-r", SAMPLE_TRACE, "-c1", "--dups", "-"),
        ARGS("run", "--stages=none", "-r", SAMPLE_TRACE, "-c1", "-w-"),
        ARGS("run", "--stages=fingerprint", "-r", SAMPLE_TRACE, "-c1", "--fingerprints=-",
             "--fingerprint-format=binary"),
        ARGS("encode", "-r", SAMPLE_TRACE, "-w-"),
        ARGS("decode", "-r", SAMPLE_TRACE, "-w-"),
        ARGS("generate", "-c1", "-w-"),
        ARGS("generate", "-c1", "-w", ttyname(terminal.device)),
    };
    for (size_t at = 0; at < COUNT_OF(refused); at++)
        expect_failure(finish_command(start_command(redirects, refused[at])), 2, "terminal");
    assert_false(shows_something_within(terminal, 0));

    finish_command(start_command(redirects, ARGS("fingerprint", "-r", SAMPLE_TRACE, "-c5", "-w-")));
    finish_command(start_command(redirects, ARGS("dedup", "-r", SAMPLE_TRACE, "--explain=-")));
    char *shown = close_terminal(terminal);
    assert_in_range(shown[0], '1', '5');
    assert_contains(shown, "\tother_point\t");
    free(shown);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_run_shows_progress_and_erases_it),
        cmocka_unit_test(the_progress_of_bytes_has_no_packets),
        cmocka_unit_test(a_quiet_run_shows_nothing),
        cmocka_unit_test(only_text_goes_to_a_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
