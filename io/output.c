#include "io/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/clock.h"
#include "io/descriptor.h"
#include "io/encoder.h"
#include "io/series.h"

#define LIVE_FLUSH_INTERVAL UINT64_C(500000000)

struct weir_output {
    struct descriptor descriptor;
    struct encoder *encoder; /* NULL for plain bytes */
    char *path;              /* where the bytes go */
    char *replaced;          /* the file that `path` replaces when complete, or NULL */
    bool created;            /* `path` is a file that this output made */
    bool was_given_bytes;
    int failure; /* the errno value of a failed write, or 0 */

    bool is_live;
    bool has_old_bytes; /* which go at the first write, so that a failed start costs nothing */
    uint64_t next_flush;

    weir_rotation rotation;
    struct series *series; /* NULL unless it rotates */
};

/* A terminal, a socket or /dev/null can serve both directions. */
static weir_status check_not_in_use(const struct stat *file, const char *name,
                                    const char *const *in_use, weir_error *error)
{
    if (!in_use || S_ISCHR(file->st_mode) || S_ISSOCK(file->st_mode))
        return WEIR_OK;
    for (; *in_use; in_use++) {
        bool standard = strcmp(*in_use, "-") == 0;
        struct stat used;
        int result = standard ? fstat(STDIN_FILENO, &used) : stat(*in_use, &used);
        if (result == 0 && is_same_file(file, &used))
            return weir_fail(error, WEIR_ERROR_ARGUMENT,
                             "cannot write %s: it is the same file as %s, which is in use", name,
                             standard ? "standard input" : *in_use);
    }
    return WEIR_OK;
}

static bool is_link(const char *path)
{
    struct stat entry;
    return lstat(path, &entry) == 0 && S_ISLNK(entry.st_mode);
}

/* Allocates the name that rename and unlink need in order to reach the file and not a link. */
static char *follow_links(const char *path)
{
    return is_link(path) ? realpath(path, NULL) : strdup(path);
}

static int open_for_writing(const char *path, int flags, mode_t mode)
{
    return (int)TEMP_FAILURE_RETRY(open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY | flags, mode));
}

/* Takes the result of the call that just opened `name`. */
static weir_status adopt(weir_output *output, int descriptor, const char *name, weir_error *error)
{
    if (!descriptor_adopt(&output->descriptor, descriptor))
        return weir_fail_errno(error, "cannot write %s", name);
    if (!output->path)
        output->path = output->created ? follow_links(name) : strdup(name);
    return output->path ? WEIR_OK : weir_fail_errno(error, "cannot write %s", name);
}

/* A copy shares the position and append mode, and can be closed like any other descriptor. */
static weir_status open_standard(weir_output *output, int standard, const char *name,
                                 weir_error *error)
{
    return adopt(output, fcntl(standard, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), name, error);
}

static bool is_written_by(int descriptor, const struct stat *file)
{
    struct stat open_file;
    return fstat(descriptor, &open_file) == 0 && is_same_file(file, &open_file) &&
           (fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY;
}

static weir_status open_new(weir_output *output, const char *path, weir_error *error)
{
    /* O_EXCL would refuse a link whose target is yet to be made. */
    int flags = is_link(path) ? O_CREAT : O_CREAT | O_EXCL;
    output->created = true;
    return adopt(output, open_for_writing(path, flags, DEFFILEMODE), path, error);
}

/* Whatever the system refuses here leaves the file more private than the old one, never less. */
static void inherit_permissions(int descriptor, const struct stat *old)
{
    mode_t mode = old->st_mode & ACCESSPERMS;
    if (fchown(descriptor, old->st_uid, old->st_gid) != 0 &&
        fchown(descriptor, (uid_t)-1, old->st_gid) != 0) {
        /* People move between "group" and "others", so each gets only what both had. */
        mode_t common = mode & (mode >> 3) & S_IRWXO;
        mode = (mode & S_IRWXU) | common << 3 | common;
    }
    fchmod(descriptor, mode);
}

/* An existing NAME.partial may be all that is left of an earlier run, so it stays. */
static int create_partial(weir_output *output, mode_t mode)
{
    for (unsigned number = 1;; number++) {
        char *name = NULL;
        if ((number == 1 ? asprintf(&name, "%s.partial", output->replaced)
                         : asprintf(&name, "%s.%u.partial", output->replaced, number)) < 0)
            return -1;
        free(output->path);
        output->path = name;
        int descriptor = open_for_writing(name, O_CREAT | O_EXCL, mode);
        if (descriptor >= 0 || errno != EEXIST)
            return descriptor;
    }
}

static weir_status open_replacement(weir_output *output, const char *path, const struct stat *old,
                                    weir_error *error)
{
    /* rename asks only the folder's permission, and would replace a read-only file. */
    if (faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0)
        return weir_fail_errno(error, "cannot write %s", path);

    output->replaced = follow_links(path);
    if (!output->replaced)
        return weir_fail_errno(error, "cannot write %s", path);
    output->created = true;
    int descriptor = create_partial(output, old->st_mode & S_IRWXU);
    weir_status status = adopt(output, descriptor, output->path ? output->path : path, error);
    if (status == WEIR_OK)
        inherit_permissions(descriptor, old);
    return status;
}

static weir_status refuse_existing(const char *path, weir_error *error)
{
    return weir_fail(error, WEIR_ERROR_ARGUMENT,
                     "%s exists, and live output replaces a file only if told to overwrite", path);
}

/* It is the opened file that is judged, since the name may have changed hands. */
static weir_status open_live(weir_output *output, const char *path,
                             const weir_output_options *options, weir_error *error)
{
    int descriptor = open_for_writing(path, O_CREAT | O_EXCL, DEFFILEMODE);
    output->created = descriptor >= 0;
    if (output->created || errno != EEXIST)
        return adopt(output, descriptor, path, error);

    descriptor = open_for_writing(path, options->overwrite ? O_CREAT : 0, DEFFILEMODE);
    if (descriptor < 0 && errno == ENOENT && !options->overwrite)
        return refuse_existing(path, error);
    if (adopt(output, descriptor, path, error) ||
        check_not_in_use(&output->descriptor.file, path, options->in_use, error))
        return error->status;
    output->has_old_bytes = S_ISREG(output->descriptor.file.st_mode);
    return output->has_old_bytes && !options->overwrite ? refuse_existing(path, error) : WEIR_OK;
}

static weir_status open_path(weir_output *output, const char *path,
                             const weir_output_options *options, weir_error *error)
{
    bool standard = strcmp(path, "-") == 0;
    const char *name = standard ? "standard output" : path;
    struct stat file;
    if ((standard ? fstat(STDOUT_FILENO, &file) : stat(path, &file)) != 0) {
        if (errno != ENOENT)
            return weir_fail_errno(error, "cannot write %s", name);
        return options->live ? open_live(output, path, options, error)
                             : open_new(output, path, error);
    }

    weir_status status = check_not_in_use(&file, name, options->in_use, error);
    if (status != WEIR_OK)
        return status;
    if (standard || is_written_by(STDOUT_FILENO, &file))
        return open_standard(output, STDOUT_FILENO, name, error);
    if (is_written_by(STDERR_FILENO, &file))
        return open_standard(output, STDERR_FILENO, name, error);
    if (options->live)
        return open_live(output, path, options, error);
    if (S_ISREG(file.st_mode))
        return open_replacement(output, path, &file, error);
    return adopt(output, open_for_writing(path, 0, 0), path, error);
}

static weir_status open_next_of_series(weir_output *output, weir_error *error)
{
    int descriptor;
    do {
        char *name = series_next_name(output->series);
        if (!name)
            return weir_fail_errno(error, "cannot name the next file");
        free(output->path);
        output->path = name;
        descriptor = open_for_writing(name, O_CREAT | O_EXCL, DEFFILEMODE);
    } while (descriptor < 0 && errno == EEXIST);
    output->created = descriptor >= 0;
    return adopt(output, descriptor, output->path, error);
}

static weir_status open_series(weir_output *output, const char *path, weir_error *error)
{
    struct stat file;
    if (strcmp(path, "-") == 0 ||
        (stat(path, &file) == 0 && (!S_ISREG(file.st_mode) || is_written_by(STDOUT_FILENO, &file))))
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "cannot rotate %s: only regular files can rotate",
                         strcmp(path, "-") == 0 ? "standard output" : path);
    if (series_open(&output->series, path, output->rotation.files, error))
        return error->status;
    return open_next_of_series(output, error);
}

static void free_output(weir_output *output)
{
    series_free(output->series);
    encoder_free(output->encoder);
    free(output->path);
    free(output->replaced);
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
    opened->descriptor.number = -1;
    opened->is_live = options->live;
    opened->rotation = options->rotation;

    int cause = encoder_open(&opened->encoder, path);
    weir_status status = cause ? fail_to_write(path, cause, error) : WEIR_OK;
    if (status == WEIR_OK)
        status =
            rotates ? open_series(opened, path, error) : open_path(opened, path, options, error);
    /* A name in use that had no file before may have this one now. */
    if (status == WEIR_OK && opened->created) {
        status = check_not_in_use(&opened->descriptor.file, opened->path, options->in_use, error);
        if (status != WEIR_OK)
            unlink(opened->path);
    }
    if (status != WEIR_OK) {
        if (opened->descriptor.number >= 0)
            close(opened->descriptor.number);
        free_output(opened);
        return status;
    }
    *output = opened;
    return WEIR_OK;
}

static int drop_old_bytes(weir_output *output)
{
    if (!output->has_old_bytes)
        return 0;
    output->has_old_bytes = false;
    return ftruncate(output->descriptor.number, 0) == 0 ? 0 : errno;
}

static int write_parts(weir_output *output, const struct iovec *parts, size_t count)
{
    const int cause = drop_old_bytes(output);
    if (cause != 0)
        return cause;
    return output->encoder ? encoder_write(output->encoder, &output->descriptor, parts, count)
                           : descriptor_write(&output->descriptor, parts, count);
}

static int flush_if_due(weir_output *output)
{
    const uint64_t now = nanoseconds_now();
    if (now < output->next_flush)
        return 0;
    output->next_flush = now + LIVE_FLUSH_INTERVAL;
    return encoder_flush(output->encoder, &output->descriptor);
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
    return output->failure ? fail_to_write(output->path, output->failure, error) : WEIR_OK;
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

const char *weir_output_path(const weir_output *output)
{
    return output->path;
}

/* Someone may have put another file under the name meanwhile. */
static bool still_owns_path(const weir_output *output)
{
    struct stat now;
    return lstat(output->path, &now) == 0 && is_same_file(&now, &output->descriptor.file);
}

static weir_status replace(const weir_output *output, bool owns_path, weir_error *error)
{
    if (output->failure || !owns_path)
        return weir_fail(error, WEIR_ERROR_SYSTEM, "cannot replace %s: %s %s", output->replaced,
                         output->path, owns_path ? "is incomplete" : "was removed or replaced");
    if (rename(output->path, output->replaced) != 0)
        return weir_fail_errno(error, "cannot rename %s to %s", output->path, output->replaced);
    return WEIR_OK;
}

/* What an incomplete output holds must be readable too. */
static weir_status end_stream(weir_output *output, bool complete, weir_error *error)
{
    if (output->failure || !(complete || output->was_given_bytes))
        return WEIR_OK;
    output->failure = drop_old_bytes(output);
    if (output->failure == 0 && output->encoder)
        output->failure = encoder_finish(output->encoder, &output->descriptor);
    return output->failure ? fail_to_write(output->path, output->failure, error) : WEIR_OK;
}

weir_status output_end_stream(weir_output *output, weir_error *error)
{
    return end_stream(output, false, error);
}

weir_status weir_output_finish(weir_output *output, weir_error *error)
{
    if (output && output->failure)
        return fail_to_write(output->path, output->failure, error);
    return output ? end_stream(output, true, error) : WEIR_OK;
}

/* Linux frees the descriptor even after EINTR: a retry could close another thread's. */
static bool close_descriptor(weir_output *output)
{
    const int number = output->descriptor.number;
    output->descriptor.number = -1;
    return number < 0 || close(number) == 0 || errno == EINTR;
}

const weir_rotation *output_rotation(const weir_output *output)
{
    return output->series ? &output->rotation : NULL;
}

static weir_status change_file(weir_output *output, weir_error *error)
{
    if (end_stream(output, true, error) ||
        series_add(output->series, output->path, output->descriptor.number, error))
        return error->status;
    if (!close_descriptor(output))
        return weir_fail_errno(error, "cannot close %s", output->path);
    return open_next_of_series(output, error);
}

weir_status output_rotate(weir_output *output, weir_error *error)
{
    if (output->failure)
        return fail_to_write(output->path, output->failure, error);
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
    weir_status status = end_stream(output, complete, error);
    /* Asked while the file is open, so that its inode number cannot have been reused. */
    bool owns_path = output->created && still_owns_path(output);

    if (!close_descriptor(output) && status == WEIR_OK)
        status = weir_fail_errno(error, "cannot close %s", output->path);
    complete = complete && status == WEIR_OK;
    if (complete && output->replaced)
        status = replace(output, owns_path, error);

    if (!complete && !output->descriptor.has_bytes && owns_path)
        unlink(output->path);
    free_output(output);
    return status;
}
