/* Chooses how captures are looped. */
#include <inttypes.h>
#include <sys/stat.h>

#include "io/loop.h"
#include "io/memory_available.h"

/* Captures that fit in this are preloaded unasked, since a pass over a file has a fixed cost. */
enum { SMALL_CAPTURE = 32 << 20 };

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
    /* An eighth is left for the run. */
    const uint64_t budget = options->preloads ? memory_available() / 8 * 7 : SMALL_CAPTURE;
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
