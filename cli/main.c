/* Picks the command, and turns its outcome into a message and an exit status. */
#include <fcntl.h>
#include <locale.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cli/config.h"
#include "cli/flags.h"
#include "cli/help.h"
#include "cli/text.h"

enum { HEAP_STEP = 4 << 20 };

enum { EXIT_USAGE = 2 };

/* The table of commands names no function, so that tools/describe can link it without the rest. */
static weir_status run_job(const struct options *options, weir_error *error)
{
    switch (options->command->id) {
    case DEDUP:
        return run_dedup(options, error);
    case ANALYZE:
        return run_analyze(options, error);
    case ENCODE:
        return run_encode(options, error);
    case DECODE:
        return run_decode(options, error);
    case FINGERPRINT:
        return run_fingerprint(options, error);
    case RUN:
        return run_chain(options, error);
    case REPLAY:
        return run_replay(options, error);
    case GENERATE:
        return run_generate(options, error);
    case DEVICES:
        return run_devices(options, error);
    }
    __builtin_unreachable();
}

static weir_status run_command(struct options *options, int argc, char **argv, weir_error *error)
{
    weir_status status = read_flags(options, argc, argv, error);
    if (status != WEIR_OK)
        return status;
    if (option_number(options, OPTION_HELP)) {
        print_command_help(options->command);
        return WEIR_OK;
    }
    status = read_config(options, error);
    return status == WEIR_OK ? run_job(options, error) : status;
}

/* `argv` starts after the program's name. */
static weir_status dispatch(int argc, char **argv, weir_error *error)
{
    const bool wants_help = find_choice("--help|-h|help", argv[0]) >= 0;
    if (wants_help && argc == 1) {
        print_overview(stdout);
        return WEIR_OK;
    }
    if (strcmp(argv[0], "--version") == 0) {
        print_version();
        return WEIR_OK;
    }
    const char *name = argv[wants_help];
    struct options options = {.command = find_command(name)};
    if (!options.command)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "unknown command '%s'; see 'weir --help'",
                         name);
    if (wants_help) {
        print_command_help(options.command);
        return WEIR_OK;
    }
    weir_status status = run_command(&options, argc, argv, error);
    options_free(&options);
    return status;
}

/* A merge holds its inputs open, and the usual soft limit is 1,024. */
static void allow_many_open_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

/* The next file opened would take a closed one. Each is opened the wrong way, so its use fails. */
static void hold_standard_descriptors(void)
{
    for (int number = STDIN_FILENO; number <= STDERR_FILENO; number++)
        if (fcntl(number, F_GETFD) < 0)
            open("/dev/null", number == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    /* A closed pipe or a file size limit then fails a write, which gets a message. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* Messages go into JSON too, so they are UTF-8 whatever the user's locale. */
    setlocale(LC_CTYPE, "C.UTF-8");
    /* Each change to the address space stalls every thread, so heaps grow in large steps. */
    mallopt(M_TOP_PAD, HEAP_STEP);
    mallopt(M_MMAP_THRESHOLD, HEAP_STEP);
    allow_many_open_files();
    hold_standard_descriptors();

    weir_error error;
    weir_status status = dispatch(argc - 1, argv + 1, &error);
    if (status == WEIR_OK && (fflush(stdout) != 0 || ferror(stdout)))
        status = weir_fail_errno(&error, "cannot write standard output");
    if (status == WEIR_OK)
        return EXIT_SUCCESS;
    print_error(&error);
    return status == WEIR_ERROR_ARGUMENT ? EXIT_USAGE : EXIT_FAILURE;
}
