#include "tests/faults/trials.h"

#include <dirent.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <jansson.h>
#include <xxhash.h>

#include "tests/faults/injector.h"

enum { SECONDS_UNTIL_HUNG = 60, INTERRUPTED_RUNS = 4, MOST_FILES = 16, MOST_DESCRIPTORS = 64 };

/* Trials are slower under ASan, which therefore has only single failures. */
#ifdef __SANITIZE_ADDRESS__
enum { TRIES_LASTING_FAILURES = false };
#else
enum { TRIES_LASTING_FAILURES = true };
#endif

static const char old_content[] = "the user's own";

/* What a process leaves in memory that it shares with the test. */
struct report {
    struct injection injection;
    bool has_returned;
    weir_status status;
    weir_error error;
    uint64_t digest;
    int descriptors;
};

struct file {
    char name[NAME_MAX + 1];
    uint64_t digest;
};

struct trial {
    struct report report;
    int ending; /* as waitpid gives it */
    struct file files[MOST_FILES];
    size_t file_count;
};

static struct report *shared_report;

/* A large quarantine of freed memory would slow every fork. */
const char *asan_options(void) __asm__("__asan_default_options");
const char *asan_options(void)
{
    return "quarantine_size_mb=4:malloc_context_size=4";
}

void note_result(const void *bytes, size_t size)
{
    shared_report->digest = XXH3_64bits_withSeed(bytes, size, shared_report->digest);
}

static int count_descriptors(void)
{
    int count = 0;
    for (int number = 0; number < MOST_DESCRIPTORS; number++)
        count += fcntl(number, F_GETFD) >= 0;
    return count;
}

static void redirect_standard_files(void)
{
    struct bytes input = read_file("../in.pcap");
    int ends[2];
    if (pipe(ends) != 0 || write(ends[1], input.data, input.size) != (ssize_t)input.size)
        abort();
    close(ends[1]);
    dup2(ends[0], STDIN_FILENO);
    dup2(creat("stdout", DEFFILEMODE), STDOUT_FILENO);
    dup2(creat("../stderr", DEFFILEMODE), STDERR_FILENO);
}

_Noreturn static void play_and_exit(const struct scenario *scenario, struct report *report)
{
    /* cmocka's handlers would go on to the next test. */
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
    for (size_t i = 0; i < COUNT_OF(crashes); i++)
        signal(crashes[i], SIG_DFL);
    alarm(SECONDS_UNTIL_HUNG);
    if (chdir(scratch_path("trial").text) != 0)
        abort();
    redirect_standard_files();
    const int descriptors = count_descriptors();
    injector_start(&report->injection);
    report->status = scenario->play(scenario->context, &report->error);
    report->descriptors = count_descriptors() - descriptors;
    report->has_returned = true;
    _exit(0);
}

static uint64_t digest_of_text(const char *text)
{
    return XXH3_64bits(text, strlen(text));
}

/* The keys and the kinds of value, since times differ between runs. */
static uint64_t digest_of_shape(json_t *value) // NOLINT(misc-no-recursion): JSON nests
{
    uint64_t digest = json_is_number(value) ? 1 : 2 + json_typeof(value);
    const char *key;
    json_t *member;
    json_object_foreach(value, key, member) digest += digest_of_text(key) * digest_of_shape(member);
    for (size_t i = 0; i < json_array_size(value); i++)
        digest = digest * 31 + digest_of_shape(json_array_get(value, i));
    return digest;
}

/* Leaves out what differs between good runs. */
static uint64_t digest_of_file(const char *name, struct bytes content)
{
    const char *text = (const char *)content.data;
    if (strcmp(text, old_content) == 0)
        return digest_of_text(old_content);
    if (strstr(name, ".prom") || strstr(name, ".html")) {
        uint64_t lines = 0;
        for (; *text; text++)
            lines += *text == '\n';
        return lines;
    }
    json_t *json = strstr(name, ".json") ? json_loads(text, 0, NULL) : NULL;
    if (!json)
        return XXH3_64bits(content.data, content.size);
    json_object_del(json, "error");
    const uint64_t digest = strstr(name, "trace") ? 0 : digest_of_shape(json);
    json_decref(json);
    return digest;
}

static struct path trial_path(const char *name)
{
    char below[NAME_MAX + 8];
    snprintf(below, sizeof below, "trial/%s", name);
    return scratch_path(below);
}

static void take_files(struct trial *trial)
{
    DIR *folder = opendir(trial_path("").text);
    assert_non_null(folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_name[0] == '.')
            continue;
        assert_true(trial->file_count < MOST_FILES);
        struct bytes content = read_file(trial_path(entry->d_name).text);
        struct file *file = &trial->files[trial->file_count++];
        snprintf(file->name, sizeof file->name, "%s", entry->d_name);
        file->digest = digest_of_file(file->name, content);
        free(content.data);
        unlink(trial_path(file->name).text);
    }
    closedir(folder);
}

static void run_trial(struct trial *trial, const struct scenario *scenario, enum trouble trouble,
                      uint64_t nth)
{
    for (const char *const *name = scenario->old_files; name && *name; name++) {
        const struct path old = scratch_file("old", old_content, strlen(old_content));
        assert_int_equal(rename(old.text, trial_path(*name).text), 0);
    }
    *trial = (struct trial){0};
    *shared_report = (struct report){.injection = {.trouble = trouble, .nth = nth}};
    fflush(NULL);
    const pid_t process = fork();
    if (process == 0)
        play_and_exit(scenario, shared_report);
    assert_int_equal(waitpid(process, &trial->ending, 0), process);
    trial->report = *shared_report;
    take_files(trial);
    if (scenario->is_command || !trial->report.has_returned) {
        struct bytes printed = read_file(scratch_path("stderr").text);
        weir_fail(&trial->report.error, trial->report.status, "%s", printed.data);
        free(printed.data);
    }
}

static bool has_file(const struct trial *trial, const char *name, const uint64_t *digest)
{
    for (size_t i = 0; i < trial->file_count; i++)
        if (strcmp(trial->files[i].name, name) == 0)
            return !digest || trial->files[i].digest == *digest;
    return false;
}

static bool is_whole(const struct file *file, const struct trial *untouched)
{
    return has_file(untouched, file->name, &file->digest);
}

/* liblzma reports a thread that cannot start as a lack of memory. */
static bool names_cause(const struct report *report)
{
    const int cause = report->injection.cause;
    const char *message = report->error.message;
    return cause != 0 && (strstr(message, strerror(cause)) ||
                          ((cause == ENOMEM || cause == EAGAIN) && strstr(message, "memory")));
}

/* These give what is wrong, or NULL. */

static const char *judge_success(const struct trial *trial, const struct trial *untouched)
{
    if (trial->report.digest != untouched->report.digest)
        return "it succeeds with other results";
    /* Traffic goes on without its metrics, and says so. */
    const bool lacks_metrics = !has_file(trial, "weir.prom", NULL) &&
                               strstr(trial->report.error.message, "cannot update weir.prom");
    if (trial->file_count + lacks_metrics != untouched->file_count)
        return "it succeeds with other files";
    for (size_t i = 0; i < trial->file_count; i++)
        if (!is_whole(&trial->files[i], untouched))
            return "it succeeds with a wrong file";
    return NULL;
}

static const char *judge_failure(const struct trial *trial, const struct trial *untouched,
                                 const struct scenario *scenario)
{
    const struct report *report = &trial->report;
    if (report->status != WEIR_ERROR_SYSTEM || report->error.status != report->status)
        return "its status is wrong";
    if (!names_cause(report))
        return "it does not name the cause";
    const uint64_t old = digest_of_text(old_content);
    for (const char *const *name = scenario->old_files; name && *name; name++)
        if (!has_file(trial, *name, NULL))
            return "an old file is gone";
    for (const struct file *file = trial->files; file < trial->files + trial->file_count; file++) {
        if (file->digest == old || is_whole(file, untouched) || strcmp(file->name, "stdout") == 0)
            continue;
        for (const char *const *name = scenario->old_files; name && *name; name++)
            if (strcmp(*name, file->name) == 0)
                return "an old file is harmed";
        if (scenario->is_command && !strstr(report->error.message, file->name) &&
            !strstr(file->name, ".json"))
            return "it does not name an incomplete file";
    }
    return NULL;
}

static const char *judge(const struct trial *trial, const struct trial *untouched,
                         const struct scenario *scenario)
{
    const struct report *report = &trial->report;
    if (WIFSIGNALED(trial->ending))
        return WTERMSIG(trial->ending) == SIGALRM ? "it hangs" : strsignal(WTERMSIG(trial->ending));
    if (!report->has_returned || trial->ending != 0)
        return "it exits";
    if (report->injection.blocks != 0 || report->injection.mapped_bytes != 0)
        return "it leaks memory";
    if (report->injection.threads != 0)
        return "it leaks a thread";
    if (report->descriptors > (scenario->is_command ? untouched->report.descriptors : 0))
        return "it leaks a descriptor";
    return report->status == WEIR_OK ? judge_success(trial, untouched)
                                     : judge_failure(trial, untouched, scenario);
}

/* addr2line turns the stack's offsets into lines. */
static bool is_wrong(const struct trial *trial, const struct trial *untouched,
                     const struct scenario *scenario)
{
    static const char *const troubles[] = {"untouched", "failed once", "failed on", "interrupted"};
    const struct injection *injection = &trial->report.injection;
    const char *wrong = judge(trial, untouched, scenario);
    if (!wrong)
        return false;
    print_error("%s at %" PRIu64 " (%s): %s: %s\n", troubles[injection->trouble], injection->nth,
                injection->cause ? injection->call : "none", wrong, trial->report.error.message);
    if (injection->cause)
        backtrace_symbols_fd(injection->stack, STACK_DEPTH, STDERR_FILENO);
    return true;
}

static void prepare(void)
{
    if (shared_report)
        return;
    shared_report = mmap(NULL, sizeof *shared_report, PROT_READ | PROT_WRITE,
                         MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mkdir(trial_path("").text, S_IRWXU), 0);
    /* Each of these would cost more than a small trial: zeroing huge pages, and loading the
     * unwinder. */
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    backtrace(shared_report->injection.stack, STACK_DEPTH);
}

void fail_each_call(struct scenario scenario)
{
    struct trial untouched;
    struct trial trial;
    prepare();
    run_trial(&untouched, &scenario, NO_TROUBLE, 0);
    assert_false(is_wrong(&untouched, &untouched, &scenario));

    size_t wrong = 0;
    for (uint64_t seed = 1; seed <= INTERRUPTED_RUNS; seed++) {
        run_trial(&trial, &scenario, INTERRUPTS, seed);
        wrong += is_wrong(&trial, &untouched, &scenario);
    }
    uint64_t nth = 0;
    for (bool was_touched = true; was_touched;) {
        run_trial(&trial, &scenario, FAIL_ONCE, ++nth);
        wrong += is_wrong(&trial, &untouched, &scenario);
        was_touched = trial.report.injection.cause != 0;
        if (TRIES_LASTING_FAILURES && trial.report.injection.has_recurred) {
            run_trial(&trial, &scenario, FAIL_ON, nth);
            wrong += is_wrong(&trial, &untouched, &scenario);
        }
    }
    print_message("%" PRIu64 " calls were failed\n", nth - 1);
    assert_true(nth > 1);
    assert_int_equal(wrong, 0);
}
