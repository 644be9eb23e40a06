#include "tests/support/command.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_ARGUMENTS = 2048 };

/* The file is opened even when it is not used, so that it holds nothing from an earlier command. */
static void redirect(posix_spawn_file_actions_t *actions, int target, int chosen, const char *name)
{
    struct path path = scratch_file(name, "", 0);
    if (chosen < 0)
        posix_spawn_file_actions_addclose(actions, target);
    else if (chosen)
        posix_spawn_file_actions_adddup2(actions, chosen, target);
    else
        posix_spawn_file_actions_addopen(actions, target, path.text, O_RDWR, 0);
}

pid_t start_command(struct redirects redirects, const char *const *arguments)
{
    const char *program = getenv("WEIR");
    const char *argv[MAX_ARGUMENTS] = {program ? program : "build/weir"};
    for (size_t at = 0; arguments[at]; at++) {
        assert_true(at + 2 < MAX_ARGUMENTS);
        argv[at + 1] = arguments[at];
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    redirect(&actions, STDIN_FILENO, redirects.in, "stdin");
    redirect(&actions, STDOUT_FILENO, redirects.out, "stdout");
    redirect(&actions, STDERR_FILENO, redirects.err, "stderr");
    pid_t process = 0;
    int failure = posix_spawn(&process, argv[0], &actions, NULL, (char *const *)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (failure)
        fail_msg("cannot run %s: %s", argv[0], strerror(failure));
    return process;
}

struct outcome finish_command(pid_t process)
{
    static struct bytes out;
    static struct bytes err;
    int status = 0;
    assert_int_equal(waitpid(process, &status, 0), process);
    free(out.data);
    free(err.data);
    out = read_file(scratch_path("stdout").text);
    err = read_file(scratch_path("stderr").text);
    return (struct outcome){
        .status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
        .out = (const char *)out.data,
        .err = (const char *)err.data,
        .out_size = out.size,
    };
}

struct outcome run_command(const char *const *arguments)
{
    return finish_command(start_command((struct redirects){0}, arguments));
}

static void expect_status(struct outcome outcome, int status)
{
    if (outcome.status != status)
        fail_msg("exit status %d, not %d, after: %s", outcome.status, status, outcome.err);
}

void expect_no_gpu_fault(const char *printed)
{
    if (strstr(printed, "weir: cuda 0 failed"))
        fail_msg("the GPU was given up: %s", printed);
}

struct outcome run_ok(const char *const *arguments)
{
    struct outcome outcome = run_command(arguments);
    expect_status(outcome, 0);
    expect_no_gpu_fault(outcome.err);
    return outcome;
}

void expect_failure(struct outcome outcome, int status, const char *cause)
{
    assert_contains(outcome.err, cause);
    expect_status(outcome, status);
    assert_string_equal(strchrnul(outcome.err, '\n'), "\n");
}

void require_device(const char *listed_as)
{
    char usable[32];
    snprintf(usable, sizeof usable, "%-11s usable", listed_as);
    if (!strstr(run_ok(ARGS("devices")).out, usable))
        skip_because("`weir devices` does not call it usable");
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

void expect_content(const char *path, const char *content)
{
    struct bytes found = read_file(path);
    assert_string_equal(found.data, content);
    free(found.data);
}

void expect_same_content(const char *path, const char *expected_path)
{
    struct bytes found = read_file(path);
    struct bytes expected = read_file(expected_path);
    if (found.size != expected.size || memcmp(found.data, expected.data, found.size) != 0)
        fail_msg("%s differs from %s", path, expected_path);
    free(found.data);
    free(expected.data);
}

struct path copy_to_scratch(const char *name, const char *path, size_t cut)
{
    struct bytes content = read_file(path);
    struct path copy = scratch_file(name, content.data, content.size - cut);
    free(content.data);
    return copy;
}

const json_t *stats_of(struct outcome outcome)
{
    static json_t *stats;
    json_decref(stats);
    json_error_t error;
    stats = json_loads(outcome.out, 0, &error);
    if (!json_is_object(stats))
        fail_msg("no report (%s), after: %s", error.text, outcome.err);
    return stats;
}

uint64_t stats_number(const json_t *stats, const char *key)
{
    const json_t *value = json_object_get(stats, key);
    if (!json_is_integer(value))
        fail_msg("the report has no integer \"%s\"", key);
    return (uint64_t)json_integer_value(value);
}

const char *stats_text(const json_t *stats, const char *key)
{
    const json_t *value = json_object_get(stats, key);
    if (!json_is_string(value))
        fail_msg("the report has no string \"%s\"", key);
    return json_string_value(value);
}

uint64_t stats_xor(const json_t *stats)
{
    const char *digits = stats_text(stats, "fingerprints_xor");
    assert_int_equal(strlen(digits), 16);
    return strtoull(digits, NULL, 16);
}
