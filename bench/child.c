#include "bench/child.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STATS_ROOM = 1 << 20 };

/* A GPU that fails leaves its work to the CPU, and the command still succeeds. */
static void require_no_fault_in(const json_t *stats)
{
    const json_t *devices = json_object_get(stats, "devices");
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const char *fault = json_string_value(json_object_get(json_array_get(devices, i), "fault"));
        if (fault)
            die("a device was given up: %s", fault);
    }
}

struct child child_run(const char *const *arguments)
{
    const double start = seconds_now();
    int output[2];
    pid_t id = 0;
    posix_spawn_file_actions_t actions;
    if (pipe2(output, O_CLOEXEC) || posix_spawn_file_actions_init(&actions) ||
        posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO) ||
        posix_spawnp(&id, arguments[0], &actions, NULL, (char *const *)arguments, environ))
        die("cannot run %s", arguments[0]);
    posix_spawn_file_actions_destroy(&actions);
    close(output[1]);

    /* The statistics fit in the pipe, and parsing them would be timed too. */
    fcntl(output[0], F_SETPIPE_SZ, STATS_ROOM);
    int status = 0;
    struct rusage usage;
    if (wait4(id, &status, 0, &usage) < 0 || status != 0)
        die("%s %s failed", arguments[0], arguments[1] && arguments[2] ? arguments[2] : "");
    struct child child = {NULL, seconds_now() - start, (double)usage.ru_maxrss / 1024};
    child.stats = json_loadfd(output[0], 0, NULL);
    close(output[0]);
    require_no_fault_in(child.stats);
    return child;
}

struct child child_shell(const char *format, ...)
{
    char *command;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&command, format, arguments) < 0)
        die("out of memory");
    va_end(arguments);
    const struct child child = child_run((const char *[]){"sh", "-c", command, NULL});
    free(command);
    return child;
}

double child_finish(struct child child, bool leaves_out_startup)
{
    if (leaves_out_startup)
        child.seconds = json_number_value(json_object_get(child.stats, "run_seconds"));
    json_decref(child.stats);
    return child.seconds;
}

struct answer stats_answer(const json_t *stats)
{
    return (struct answer){
        stats_count(stats, "fingerprints"),
        strtoull(json_string_value(json_object_get(stats, "fingerprints_xor")), NULL, 16),
    };
}

bool has_program(const char *name)
{
    const struct child child = child_run((const char *[]){
        "sh", "-c", "if command -v \"$0\" >/dev/null; then echo {}; fi", name, NULL});
    json_decref(child.stats);
    return child.stats != NULL;
}

bool child_has_gpu(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(has_gpu() ? 0 : 1);
    int status = 1;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        die("cannot look for a GPU");
    return status == 0;
}
