/* Chooses how captures are looped. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "io/loop.h"

/* Captures that fit in this are preloaded unasked, since a pass over a file has a fixed cost. */
enum { SMALL_CAPTURE = 32 << 20 };

/* The number after `label` at the start of a line, or UINT64_MAX. */
static uint64_t number_in(const char *path, const char *label)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return UINT64_MAX;
    uint64_t number = 0;
    for (char line[256]; number == 0 && fgets(line, sizeof line, file);)
        if (strncmp(line, label, strlen(label)) == 0)
            number = strtoull(line + strlen(label), NULL, 10);
    fclose(file);
    return number ? number : UINT64_MAX;
}

/* What the kernel has free or can free, within a container's limit, less a share for the run. */
static uint64_t memory_to_spare(void)
{
    const uint64_t kibibytes = number_in("/proc/meminfo", "MemAvailable:");
    const uint64_t limit = number_in("/sys/fs/cgroup/memory.max", "");
    const uint64_t old_limit = number_in("/sys/fs/cgroup/memory/memory.limit_in_bytes", "");
    return MIN(kibibytes, MIN(limit, old_limit) / 1024) * (1024 - 128);
}

/* A missing file is left for the reader to report. */
static weir_status add_sizes(struct loop_inputs inputs, bool allows_streams, uint64_t *size,
                             weir_error *error)
{
    for (size_t i = 0; i < inputs.count; i++) {
        const bool is_standard = strcmp(inputs.paths[i], "-") == 0;
        struct stat file = {0};
        if (!is_standard && stat(inputs.paths[i], &file) != 0)
            continue;
        if (S_ISREG(file.st_mode))
            *size += (uint64_t)file.st_size;
        else if (!allows_streams && !S_ISDIR(file.st_mode))
            return weir_fail(error, WEIR_ERROR_ARGUMENT,
                             "cannot loop %s: it can be read only once, so preload it",
                             is_standard ? "standard input" : inputs.paths[i]);
    }
    return WEIR_OK;
}

weir_status weir_source_open_loop(weir_source **source, const char *const *paths, size_t count,
                                  const char *filter, const weir_loop_options *options,
                                  weir_error *error)
{
    *source = NULL;
    if (options->passes == 1 && !options->preloads)
        return weir_source_open_files(source, paths, count, filter, error);
    const struct loop_inputs inputs = {paths, count, filter};
    const uint64_t budget = options->preloads ? memory_to_spare() : SMALL_CAPTURE;
    uint64_t size = 0;
    if (add_sizes(inputs, options->preloads, &size, error) ||
        (size <= budget && loop_preload(source, inputs, options, budget, error)))
        return error->status;
    if (*source)
        return WEIR_OK;
    if (!options->preloads)
        return loop_reread(source, inputs, options, error);
    return weir_fail(error, WEIR_ERROR_SYSTEM,
                     "cannot preload the input: it needs more than the %" PRIu64
                     " MiB of memory that can be spared",
                     budget >> 20);
}
