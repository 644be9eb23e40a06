#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <weir/output.h>

#include "tests/support/check.h"

static weir_error error;

static weir_output *open_with_text(const char *path, const char *text)
{
    weir_output *output = NULL;
    assert_ok(weir_output_open(&output, path, NULL, &error), &error);
    assert_ok(weir_output_write(output, text, strlen(text), &error), &error);
    return output;
}

static void write_text(const char *path, const char *text, bool complete)
{
    assert_ok(weir_output_close(open_with_text(path, text), complete, &error), &error);
}

static weir_status try_open(const char *path, const char *in_use)
{
    weir_output *output = NULL;
    weir_status status = weir_output_open(&output, path, (const char *[]){in_use, NULL}, &error);
    weir_output_close(output, false, &error);
    return status;
}

static void assert_holds(const char *name, const char *text)
{
    struct bytes content = read_file(scratch_path(name).text);
    assert_string_equal(content.data, text);
    free(content.data);
}

/* 0 if there is no such entry. */
static mode_t mode_of(const char *name)
{
    struct stat entry;
    return lstat(scratch_path(name).text, &entry) == 0 ? entry.st_mode : 0;
}

static struct path scratch_link(const char *name, const char *target)
{
    struct path path = scratch_path(name);
    assert_int_equal(symlink(target, path.text), 0);
    return path;
}

/* Moves `descriptor` to `standard`, and returns a copy of what was there. */
static int redirect(int standard, int descriptor)
{
    fflush(NULL);
    int saved = dup(standard);
    dup2(descriptor, standard);
    close(descriptor);
    return saved;
}

static void restore(int standard, int saved)
{
    close(redirect(standard, saved));
}

/* Opens "-" while standard output is `descriptor`, which the output then holds alone. */
static weir_output *open_descriptor(int descriptor)
{
    weir_output *output = NULL;
    int saved = redirect(STDOUT_FILENO, descriptor);
    weir_status status = weir_output_open(&output, "-", NULL, &error);
    restore(STDOUT_FILENO, saved);
    assert_ok(status, &error);
    return output;
}

static void test_a_new_file_is_written_directly(void **state)
{
    (void)state;
    struct path path = scratch_path("new");
    weir_output *output = open_with_text(path.text, "new");
    assert_string_equal(weir_output_path(output), path.text);
    assert_ok(weir_output_close(output, false, &error), &error);
    assert_holds("new", "new");
}

static void test_an_old_file_is_replaced_only_when_complete(void **state)
{
    (void)state;
    struct path path = scratch_file("old", "old", 3);
    write_text(path.text, "unfinished", false);
    assert_holds("old", "old");
    assert_holds("old.partial", "unfinished");

    weir_output *output = open_with_text(path.text, "new");
    assert_string_equal(weir_output_path(output), scratch_path("old.2.partial").text);
    assert_holds("old", "old");
    assert_ok(weir_output_close(output, true, &error), &error);
    assert_holds("old", "new");
    assert_false(mode_of("old.2.partial"));
    assert_holds("old.partial", "unfinished");
}

static void test_only_a_complete_output_may_be_empty(void **state)
{
    (void)state;
    struct path path = scratch_path("empty");
    write_text(path.text, "", false);
    assert_false(mode_of("empty"));
    write_text(path.text, "", true);
    write_text(path.text, "", false);
    assert_holds("empty", "");
    assert_false(mode_of("empty.partial"));
}

static void test_links_stay(void **state)
{
    (void)state;
    struct path path = scratch_link("link", "target");
    write_text(path.text, "", false);
    assert_false(mode_of("target"));
    write_text(path.text, "first", true);
    assert_holds("target", "first");

    scratch_file("bystander", "safe", 4);
    scratch_link("target.partial", "bystander");
    write_text(path.text, "second", true);
    assert_holds("target", "second");
    assert_holds("bystander", "safe");
    assert_true(S_ISLNK(mode_of("link")));
}

static void test_permissions_are_kept(void **state)
{
    (void)state;
    static const mode_t modes[] = {0600, 0640, 0666, 0755};
    struct path path = scratch_file("mode", "old", 3);
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        assert_int_equal(chmod(path.text, modes[i]), 0);
        weir_output *output = open_with_text(path.text, "new");
        assert_int_equal(mode_of("mode.partial"), S_IFREG | modes[i]);
        assert_ok(weir_output_close(output, true, &error), &error);
        assert_int_equal(mode_of("mode"), S_IFREG | modes[i]);
    }
}

static void test_a_read_only_file_is_refused(void **state)
{
    (void)state;
    struct path path = scratch_file("read-only", "old", 3);
    assert_int_equal(chmod(path.text, 0444), 0);

    /* Root may write anything, so it lends the folder to nobody and acts as that user. */
    enum { NOBODY = 65534 };
    uid_t user = geteuid();
    if (user == 0 && (chown(scratch_path("").text, NOBODY, (gid_t)-1) != 0 || seteuid(NOBODY) != 0))
        skip_because("cannot act as an ordinary user");
    weir_status status = try_open(path.text, NULL);
    assert_int_equal(seteuid(user), 0);
    assert_int_equal(chown(scratch_path("").text, user, (gid_t)-1), 0);

    assert_int_equal(status, WEIR_ERROR_SYSTEM);
    assert_contains(error.message, "read-only: Permission denied");
}

static void test_files_in_use_survive(void **state)
{
    (void)state;
    struct path input = scratch_file("in.partial", "input", 5);
    assert_int_equal(link(input.text, scratch_path("hard").text), 0);
    const struct path names[] = {input, scratch_path("hard"), scratch_link("soft", "in.partial")};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_int_equal(try_open(names[i].text, input.text), WEIR_ERROR_ARGUMENT);
        assert_contains(error.message, input.text);
    }

    int saved = redirect(STDIN_FILENO, open(input.text, O_RDONLY));
    weir_status over_standard_input = try_open(input.text, "-");
    restore(STDIN_FILENO, saved);
    assert_int_equal(over_standard_input, WEIR_ERROR_ARGUMENT);

    saved = redirect(STDOUT_FILENO, open(input.text, O_WRONLY | O_APPEND));
    weir_status through_standard_output = try_open("-", input.text);
    restore(STDOUT_FILENO, saved);
    assert_int_equal(through_standard_output, WEIR_ERROR_ARGUMENT);

    assert_ok(try_open(scratch_file("in", "old", 3).text, input.text), &error);
    assert_holds("in.partial", "input");
    assert_ok(try_open("/dev/null", "/dev/null"), &error);
}

static void test_any_of_a_thousand_names_is_found(void **state)
{
    (void)state;
    static struct path paths[1000];
    static const char *in_use[COUNT_OF(paths) + 1];
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        char name[32];
        snprintf(name, sizeof name, "input-%zu", i);
        paths[i] = scratch_file(name, "input", 5);
        in_use[i] = paths[i].text;
    }
    weir_output *output = NULL;
    struct path alias = scratch_link("alias.gz", "input-999");
    assert_int_equal(weir_output_open(&output, alias.text, in_use, &error), WEIR_ERROR_ARGUMENT);
    assert_contains(error.message, "input-999, which is in use");
    assert_ok(weir_output_open(&output, scratch_path("input-1000").text, in_use, &error), &error);
    assert_ok(weir_output_close(output, true, &error), &error);
}

static void test_pipes_and_missing_files_can_be_in_use(void **state)
{
    (void)state;
    struct path fifo = scratch_path("fifo");
    assert_int_equal(mkfifo(fifo.text, 0600), 0);
    assert_int_equal(try_open(fifo.text, fifo.text), WEIR_ERROR_ARGUMENT);

    assert_int_equal(try_open(scratch_path("later").text, scratch_path("./later").text),
                     WEIR_ERROR_ARGUMENT);
    assert_false(mode_of("later"));
    assert_int_equal(
        try_open(scratch_file("later", "old", 3).text, scratch_path("later.partial").text),
        WEIR_ERROR_ARGUMENT);
    assert_holds("later", "old");
    assert_false(mode_of("later.partial"));
}

static void test_standard_streams_keep_their_descriptor(void **state)
{
    (void)state;
    struct path log = scratch_file("log", "old", 3);
    const struct {
        int descriptor;
        const char *path;
    } names[] = {{STDOUT_FILENO, "-"}, {STDOUT_FILENO, "/dev/stdout"}, {STDERR_FILENO, log.text}};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        weir_output *output = NULL;
        int saved = redirect(names[i].descriptor, open(log.text, O_WRONLY | O_APPEND));
        bool done = weir_output_open(&output, names[i].path, NULL, &error) == WEIR_OK &&
                    weir_output_write(output, "+", 1, &error) == WEIR_OK &&
                    weir_output_close(output, true, &error) == WEIR_OK &&
                    write(names[i].descriptor, ".", 1) == 1;
        restore(names[i].descriptor, saved);
        assert_true(done);
    }
    assert_holds("log", "old+.+.+.");
}

static void test_failures_give_name_and_cause(void **state)
{
    (void)state;
    assert_int_equal(try_open(scratch_path("no/file").text, NULL), WEIR_ERROR_SYSTEM);
    assert_contains(error.message, "no/file: No such file");
    assert_int_equal(try_open(scratch_path("").text, NULL), WEIR_ERROR_SYSTEM);
    assert_contains(error.message, "Is a directory");

    weir_output *output = open_with_text("/dev/full", "");
    assert_int_equal(weir_output_write(output, "x", 1, &error), WEIR_ERROR_SYSTEM);
    assert_contains(error.message, "/dev/full: No space left");
    assert_ok(weir_output_close(output, false, &error), &error);

    struct path path = scratch_file("moved", "old", 3);
    output = open_with_text(path.text, "new");
    assert_int_equal(unlink(path.text), 0);
    assert_int_equal(mkdir(path.text, 0700), 0);
    assert_int_equal(weir_output_close(output, true, &error), WEIR_ERROR_SYSTEM);
    assert_contains(error.message, "moved: Is a directory");
    assert_holds("moved.partial", "new");
}

/* The descriptor that the next open will return. */
static int next_descriptor(void)
{
    int descriptor = open("/dev/null", O_RDONLY);
    close(descriptor);
    return descriptor;
}

static void test_a_failed_write_or_close_spares_the_old_file(void **state)
{
    (void)state;
    struct path path = scratch_file("spared", "old", 3);
    int descriptor = next_descriptor();
    weir_output *output = open_with_text(path.text, "new");
    assert_int_equal(fcntl(descriptor, F_GETFD), FD_CLOEXEC);
    close(descriptor);
    assert_int_equal(weir_output_close(output, true, &error), WEIR_ERROR_SYSTEM);
    assert_contains(error.message, "spared.partial: Bad file descriptor");

    output = open_with_text(path.text, "new");
    restore(descriptor, open("/dev/full", O_WRONLY));
    assert_int_equal(weir_output_write(output, "x", 1, &error), WEIR_ERROR_SYSTEM);
    restore(descriptor, open("/dev/null", O_WRONLY));
    assert_int_equal(weir_output_write(output, "x", 1, &error), WEIR_ERROR_SYSTEM);
    assert_int_equal(weir_output_close(output, true, &error), WEIR_ERROR_SYSTEM);
    assert_holds("spared", "old");
}

/* A compressed file is short enough to be written only when it is closed. */
static void test_the_size_limit_is_an_error_not_a_signal(void **state)
{
    (void)state;
    static const char *const names[] = {"limit", "limit.gz", "limit.zst", "limit.lz4"};
    signal(SIGXFSZ, SIG_DFL);
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct path path = scratch_file(names[i], "old", 3);
        weir_output *output = NULL;
        assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, usual.rlim_max}), 0);
        bool opened = weir_output_open(&output, path.text, NULL, &error) == WEIR_OK;
        bool written = opened && weir_output_write(output, "too long", 8, &error) == WEIR_OK;
        bool closed = weir_output_close(output, written, &error) == WEIR_OK;
        assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);

        assert_true(opened && written != closed);
        assert_contains(error.message, ".partial: File too large");
        assert_holds(names[i], "old");
    }
}

static void test_a_second_writer_does_not_get_published_unfinished(void **state)
{
    (void)state;
    struct path path = scratch_file("shared", "old", 3);
    weir_output *first = open_with_text(path.text, "first");
    weir_output *second = open_with_text(path.text, "second");
    assert_ok(weir_output_close(first, true, &error), &error);
    assert_holds("shared", "first");
    assert_ok(weir_output_close(second, true, &error), &error);
    assert_holds("shared", "second");
}

static void check_broken(const int ends[2])
{
    weir_output *output = open_descriptor(ends[1]);
    close(ends[0]);
    assert_int_equal(weir_output_write(output, "x", 1, &error), WEIR_ERROR_SYSTEM);
    assert_contains(error.message, "standard output: Broken pipe");
    assert_ok(weir_output_close(output, false, &error), &error);
}

static void test_a_closed_pipe_is_an_error_not_a_signal(void **state)
{
    (void)state;
    signal(SIGPIPE, SIG_DFL);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    check_broken(ends);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    check_broken(ends);

    sigset_t broken_pipe;
    sigset_t mask;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &mask);
    assert_false(sigismember(&mask, SIGPIPE));

    raise(SIGPIPE);
    assert_int_equal(pipe(ends), 0);
    check_broken(ends);
    assert_int_equal(sigtimedwait(&broken_pipe, NULL, &(struct timespec){0}), SIGPIPE);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

struct drain {
    int descriptor;
    struct bytes received;
};

static void *drain_pipe(void *argument)
{
    struct drain *drain = argument;
    uint8_t piece[1000];
    for (ssize_t size; (size = read(drain->descriptor, piece, sizeof piece)) > 0;)
        bytes_append(&drain->received, piece, (size_t)size);
    close(drain->descriptor);
    return NULL;
}

/* More parts than one writev takes: a long run of empty ones, many short ones, and a long one. */
static void write_in_parts(weir_output *output, const uint8_t *bytes, size_t size)
{
    static struct iovec parts[5 * IOV_MAX];
    size_t done = 0;
    for (size_t i = 2 * (size_t)IOV_MAX; i < COUNT_OF(parts); i++) {
        size_t length = i + 2 == COUNT_OF(parts) ? size - done : i % 300;
        parts[i] =
            (struct iovec){(void *)(bytes + done), length < size - done ? length : size - done};
        done += parts[i].iov_len;
    }
    assert_ok(weir_output_write_parts(output, NULL, 0, &error), &error);
    assert_ok(weir_output_write_parts(output, parts, COUNT_OF(parts), &error), &error);
}

static void test_a_non_blocking_pipe_takes_everything(void **state)
{
    (void)state;
    static uint8_t sent[2 << 20];
    random_fill(&(uint64_t){1}, sent, sizeof sent);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(fcntl(ends[1], F_SETFL, O_NONBLOCK), 0);
    weir_output *output = open_descriptor(ends[1]);

    struct drain drain = {.descriptor = ends[0]};
    pthread_t reader;
    assert_int_equal(pthread_create(&reader, NULL, drain_pipe, &drain), 0);
    write_in_parts(output, sent, sizeof sent);
    assert_ok(weir_output_close(output, true, &error), &error);
    pthread_join(reader, NULL);
    assert_int_equal(drain.received.size, sizeof sent);
    assert_memory_equal(drain.received.data, sent, sizeof sent);
    free(drain.received.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_new_file_is_written_directly),
        cmocka_unit_test(test_an_old_file_is_replaced_only_when_complete),
        cmocka_unit_test(test_only_a_complete_output_may_be_empty),
        cmocka_unit_test(test_links_stay),
        cmocka_unit_test(test_permissions_are_kept),
        cmocka_unit_test(test_a_read_only_file_is_refused),
        cmocka_unit_test(test_files_in_use_survive),
        cmocka_unit_test(test_any_of_a_thousand_names_is_found),
        cmocka_unit_test(test_pipes_and_missing_files_can_be_in_use),
        cmocka_unit_test(test_standard_streams_keep_their_descriptor),
        cmocka_unit_test(test_failures_give_name_and_cause),
        cmocka_unit_test(test_a_failed_write_or_close_spares_the_old_file),
        cmocka_unit_test(test_the_size_limit_is_an_error_not_a_signal),
        cmocka_unit_test(test_a_second_writer_does_not_get_published_unfinished),
        cmocka_unit_test(test_a_closed_pipe_is_an_error_not_a_signal),
        cmocka_unit_test(test_a_non_blocking_pipe_takes_everything),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
