#include "io/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/descriptor.h"
#include "io/encoder.h"

struct weir_output {
    struct descriptor descriptor;
    struct encoder *encoder; /* NULL for plain bytes */
    char *path;              /* where the bytes go */
    char *replaced;          /* the file that `path` replaces when complete, or NULL */
    bool created;            /* `path` is a file that this output made */
    bool was_given_bytes;
    int failure; /* the errno value of a failed write, or 0 */
};

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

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

static weir_status open_path(weir_output *output, const char *path, const char *const *in_use,
                             weir_error *error)
{
    bool standard = strcmp(path, "-") == 0;
    const char *name = standard ? "standard output" : path;
    struct stat file;
    if ((standard ? fstat(STDOUT_FILENO, &file) : stat(path, &file)) != 0)
        return errno == ENOENT ? open_new(output, path, error)
                               : weir_fail_errno(error, "cannot write %s", name);

    weir_status status = check_not_in_use(&file, name, in_use, error);
    if (status != WEIR_OK)
        return status;
    if (standard || is_written_by(STDOUT_FILENO, &file))
        return open_standard(output, STDOUT_FILENO, name, error);
    if (is_written_by(STDERR_FILENO, &file))
        return open_standard(output, STDERR_FILENO, name, error);
    if (S_ISREG(file.st_mode))
        return open_replacement(output, path, &file, error);
    return adopt(output, open_for_writing(path, 0, 0), path, error);
}

static void free_output(weir_output *output)
{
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
    *output = NULL;
    weir_output *opened = calloc(1, sizeof *opened);
    if (!opened)
        return weir_fail_errno(error, "cannot write %s", path);
    opened->descriptor.number = -1;

    int cause = encoder_open(&opened->encoder, path);
    weir_status status =
        cause ? fail_to_write(path, cause, error) : open_path(opened, path, in_use, error);
    /* A name in use that had no file before may have this one now. */
    if (status == WEIR_OK && opened->created) {
        status = check_not_in_use(&opened->descriptor.file, opened->path, in_use, error);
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

weir_status weir_output_write_parts(weir_output *output, const struct iovec *parts, size_t count,
                                    weir_error *error)
{
    for (; count > 0 && parts->iov_len == 0; count--)
        parts++;
    if (count == 0)
        return WEIR_OK;
    output->was_given_bytes = true;

    /* Nothing may follow a gap. */
    if (output->failure == 0)
        output->failure = output->encoder
                              ? encoder_write(output->encoder, &output->descriptor, parts, count)
                              : descriptor_write(&output->descriptor, parts, count);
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
    if (!output->encoder || output->failure || !(complete || output->was_given_bytes))
        return WEIR_OK;
    output->failure = encoder_finish(output->encoder, &output->descriptor);
    return output->failure ? fail_to_write(output->path, output->failure, error) : WEIR_OK;
}

weir_status output_end_stream(weir_output *output, weir_error *error)
{
    return end_stream(output, false, error);
}

weir_status weir_output_close(weir_output *output, bool complete, weir_error *error)
{
    if (!output)
        return WEIR_OK;
    weir_status status = end_stream(output, complete, error);
    /* Asked while the file is open, so that its inode number cannot have been reused. */
    bool owns_path = output->created && still_owns_path(output);

    /* Linux frees the descriptor even after EINTR: a retry could close another thread's. */
    if (close(output->descriptor.number) != 0 && errno != EINTR && status == WEIR_OK)
        status = weir_fail_errno(error, "cannot close %s", output->path);
    complete = complete && status == WEIR_OK;
    if (complete && output->replaced)
        status = replace(output, owns_path, error);

    if (!complete && !output->descriptor.has_bytes && owns_path)
        unlink(output->path);
    free_output(output);
    return status;
}
