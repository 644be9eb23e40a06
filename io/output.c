#include "io/output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "io/clock.h"
#include "io/codec.h"
#include "io/encoder.h"
#include "io/output_file.h"

#define LIVE_FLUSH_INTERVAL UINT64_C(500000000)

struct weir_output {
    struct output_file file;
    struct encoder *encoder; /* NULL for plain bytes */
    bool was_given_bytes;
    int failure; /* the errno value of a failed write, or 0 */

    bool is_live;
    uint64_t next_flush;

    weir_rotation rotation;
    struct series *series; /* NULL unless it rotates */
};

static weir_status open_file(weir_output *output, const char *path,
                             const weir_output_options *options, bool rotates, weir_error *error)
{
    if (!rotates)
        return output_file_open(&output->file, path, options, error);
    if (!output_file_can_rotate(path))
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "cannot rotate %s: only regular files can rotate",
                         strcmp(path, "-") == 0 ? "standard output" : path);
    if (series_open(&output->series, path, output->rotation.files, error))
        return error->status;
    return output_file_open_next(&output->file, output->series, error);
}

static void free_output(weir_output *output)
{
    series_free(output->series);
    encoder_free(output->encoder);
    output_file_free(&output->file);
    free(output);
}

static weir_status fail_to_write(const char *name, int cause, weir_error *error)
{
    errno = cause;
    return weir_fail_errno(error, "cannot write %s", name);
}

weir_status weir_output_open(weir_output **output, const char *path, const char *const *in_use,
                             weir_error *error)
{
    return weir_output_open_with(output, path, &(weir_output_options){.in_use = in_use}, error);
}

weir_status weir_output_open_with(weir_output **output, const char *path,
                                  const weir_output_options *options, weir_error *error)
{
    *output = NULL;
    const bool rotates = options->rotation.size > 0 || options->rotation.time > 0;
    if (options->rotation.files > 0 && !rotates)
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "a count of files needs a size or a time to rotate by");
    weir_output *opened = calloc(1, sizeof *opened);
    if (!opened)
        return weir_fail_errno(error, "cannot write %s", path);
    opened->file.descriptor.number = -1;
    opened->is_live = options->live;
    opened->rotation = options->rotation;

    int cause = encoder_open(&opened->encoder, path);
    weir_status status = cause ? fail_to_write(path, cause, error) : WEIR_OK;
    if (status == WEIR_OK)
        status = open_file(opened, path, options, rotates, error);
    if (status == WEIR_OK)
        status = output_file_check_new(&opened->file, options->in_use, error);
    if (status != WEIR_OK) {
        free_output(opened);
        return status;
    }
    *output = opened;
    return WEIR_OK;
}

static int write_parts(weir_output *output, const struct iovec *parts, size_t count)
{
    const int cause = output_file_drop_old_bytes(&output->file);
    if (cause != 0)
        return cause;
    return output->encoder ? encoder_write(output->encoder, &output->file.descriptor, parts, count)
                           : descriptor_write(&output->file.descriptor, parts, count);
}

static int flush_if_due(weir_output *output)
{
    const uint64_t now = nanoseconds_now();
    if (now < output->next_flush)
        return 0;
    output->next_flush = now + LIVE_FLUSH_INTERVAL;
    return encoder_flush(output->encoder, &output->file.descriptor);
}

weir_status weir_output_write_parts(weir_output *output, const struct iovec *parts, size_t count,
                                    weir_error *error)
{
    for (; count > 0 && parts->iov_len == 0; count--)
        parts++;
    const bool flushes = output->is_live && output->encoder;
    if (count == 0 && !flushes)
        return WEIR_OK;
    output->was_given_bytes |= count > 0;

    /* Nothing may follow a gap. */
    if (output->failure == 0 && count > 0)
        output->failure = write_parts(output, parts, count);
    if (output->failure == 0 && flushes)
        output->failure = flush_if_due(output);
    return output->failure ? fail_to_write(output->file.path, output->failure, error) : WEIR_OK;
}

weir_status weir_output_write(weir_output *output, const void *bytes, size_t size,
                              weir_error *error)
{
    return weir_output_write_parts(output, &(struct iovec){(void *)bytes, size}, 1, error);
}

bool output_is_empty(const weir_output *output)
{
    return !output->was_given_bytes;
}

bool output_discards(const weir_output *output)
{
    return !output->encoder && S_ISCHR(output->file.descriptor.file.st_mode);
}

void output_compress_only_once(weir_output *output, const uint8_t *first_bytes, size_t size)
{
    if (!output_is_empty(output) || !codec_recognizes(first_bytes, size))
        return;
    encoder_free(output->encoder);
    output->encoder = NULL;
}

bool output_take_back(weir_output *output)
{
    struct descriptor *descriptor = &output->file.descriptor;
    if (!output->file.created || ftruncate(descriptor->number, 0) != 0 ||
        lseek(descriptor->number, 0, SEEK_SET) != 0)
        return false;
    encoder_free(output->encoder);
    output->encoder = NULL;
    output->was_given_bytes = descriptor->has_bytes = false;
    return true;
}

const char *weir_output_path(const weir_output *output)
{
    return output->file.path;
}

/* What an incomplete output holds must be readable too. */
static weir_status end_stream(weir_output *output, bool complete, weir_error *error)
{
    if (output->failure || !(complete || output->was_given_bytes))
        return WEIR_OK;
    output->failure = output_file_drop_old_bytes(&output->file);
    if (output->failure == 0 && output->encoder)
        output->failure = encoder_finish(output->encoder, &output->file.descriptor);
    return output->failure ? fail_to_write(output->file.path, output->failure, error) : WEIR_OK;
}

weir_status output_end_stream(weir_output *output, weir_error *error)
{
    return end_stream(output, false, error);
}

weir_status weir_output_finish(weir_output *output, weir_error *error)
{
    if (output && output->failure)
        return fail_to_write(output->file.path, output->failure, error);
    return output ? end_stream(output, true, error) : WEIR_OK;
}

const weir_rotation *output_rotation(const weir_output *output)
{
    return output->series ? &output->rotation : NULL;
}

static weir_status change_file(weir_output *output, weir_error *error)
{
    if (end_stream(output, true, error) ||
        series_add(output->series, output->file.path, output->file.descriptor.number, error))
        return error->status;
    return output_file_open_next(&output->file, output->series, error);
}

weir_status output_rotate(weir_output *output, weir_error *error)
{
    if (output->failure)
        return fail_to_write(output->file.path, output->failure, error);
    if (change_file(output, error)) {
        output->failure = output->failure ? output->failure : EBADF;
        return error->status;
    }
    output->was_given_bytes = false;
    output->next_flush = 0;
    return series_trim(output->series, error);
}

weir_status weir_output_close(weir_output *output, bool complete, weir_error *error)
{
    if (!output)
        return WEIR_OK;
    const weir_status status = end_stream(output, complete, error);
    weir_error later;
    const weir_status closing = output_file_close(&output->file, complete && status == WEIR_OK,
                                                  output->failure != 0, status ? &later : error);
    free_output(output);
    return status ? status : closing;
}
