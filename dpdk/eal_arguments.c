#include "dpdk/eal_arguments.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>

#define ANY_OF(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A short option's value may follow at once, and a long one's after '='. */
static bool is_option(const char *word, const char *option)
{
    const size_t size = strlen(option);
    return strncmp(word, option, size) == 0 &&
           (option[1] != '-' || word[size] == '\0' || word[size] == '=');
}

static bool has(const struct eal_arguments *arguments, const char *const *options)
{
    for (; *options; options++)
        for (int i = 1; i < arguments->count; i++)
            if (is_option(arguments->words[i], *options))
                return true;
    return false;
}

/* Such as 0000:01:00.0 or 01:00.0. */
static bool is_pci_address(const char *device)
{
    const size_t size = strcspn(device, ",");
    return strspn(device, "0123456789abcdefABCDEF:.") == size && memchr(device, ':', size);
}

/* One lcore that may run anywhere, so that EAL starts no workers. */
static void put_cores(FILE *line)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) != 0)
        return;
    const char *before = " --lcores=0@(";
    for (size_t core = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &cores)) {
            fprintf(line, "%s%zu", before, core);
            before = ",";
        }
    fputc(')', line);
}

static void put_defaults(FILE *line, const struct eal_arguments *own, const char *device)
{
    if (!has(own, ANY_OF("-c", "-l", "-s", "-S", "--lcores", "--main-lcore")))
        put_cores(line);
    if (!has(own, ANY_OF("--telemetry", "--no-telemetry")))
        fputs(" --no-telemetry", line);

    const bool lists_pci = has(own, ANY_OF("-a", "-b", "--allow", "--block"));
    const bool is_pci = is_pci_address(device);
    if (!lists_pci && !has(own, ANY_OF("--no-pci")))
        fprintf(line, " %s%s", is_pci ? "-a " : "--no-pci", is_pci ? device : "");

    const bool wants_huge_pages =
        is_pci || lists_pci ||
        has(own, ANY_OF("--huge-dir", "--huge-unlink", "--huge-worker-stack", "--in-memory",
                        "--legacy-mem", "--match-allocations", "--proc-type",
                        "--single-file-segments", "--socket-limit", "--socket-mem"));
    const bool says_no_huge = has(own, ANY_OF("--no-huge"));
    if (!wants_huge_pages && !says_no_huge)
        fputs(" --no-huge", line);
    const bool has_huge_pages = wants_huge_pages && !says_no_huge;
    if (!has_huge_pages && !has(own, ANY_OF("-m", "--socket-mem")))
        fputs(" -m 256", line);
    if (!has_huge_pages && !has(own, ANY_OF("--iova-mode")))
        fputs(" --iova-mode=va", line);

    /* Without files to share, it leaves none behind and can run beside other DPDK programs. */
    if (has(own, ANY_OF("--file-prefix", "--in-memory", "--no-shconf", "--proc-type")))
        return;
    if (!has_huge_pages)
        fputs(" --no-shconf", line);
    else if (!has(own, ANY_OF("--huge-dir", "--huge-unlink", "--legacy-mem")))
        fputs(" --in-memory", line);
}

static bool add_words(struct eal_arguments *arguments, char *text)
{
    char *rest = NULL;
    for (char *word; (word = strtok_r(text, " \t\n", &rest)); text = NULL) {
        if (arguments->count == MAX_EAL_WORDS)
            return false;
        arguments->words[arguments->count++] = word;
    }
    return true;
}

static weir_status too_long(weir_error *error)
{
    return weir_fail(error, WEIR_ERROR_ARGUMENT, "EAL's arguments are too long");
}

weir_status eal_arguments_make(struct eal_arguments *arguments, const char *given,
                               const char *device, weir_error *error)
{
    *arguments = (struct eal_arguments){0};
    const size_t used =
        (size_t)snprintf(arguments->text, sizeof arguments->text, "weir %s", given ? given : "") +
        1;
    if (used > sizeof arguments->text / 2 || !add_words(arguments, arguments->text))
        return too_long(error);
    /* EAL would end the program at the first two, and ignore the defaults after the last. */
    if (has(arguments, ANY_OF("-h", "--help", "--")))
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "EAL's arguments cannot hold -h, --help or --");
    arguments->has_own = arguments->count > 1;
    arguments->shows_log = has(arguments, ANY_OF("--log-level"));

    FILE *line = fmemopen(arguments->text + used, sizeof arguments->text - used - 1, "w");
    if (!line)
        return weir_fail_errno(error, "cannot make EAL's arguments");
    put_defaults(line, arguments, device);
    if (fclose(line) != 0 || !add_words(arguments, arguments->text + used))
        return too_long(error);
    return WEIR_OK;
}
