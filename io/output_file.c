#include "io/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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
static weir_status adopt(struct output_file *output, int descriptor, const char *name,
                         weir_error *error)
{
    if (!descriptor_adopt(&output->descriptor, descriptor))
        return weir_fail_errno(error, "cannot write %s", name);
    if (!output->path)
        output->path = output->created ? follow_links(name) : strdup(name);
    return output->path ? WEIR_OK : weir_fail_errno(error, "cannot write %s", name);
}

/* A copy shares the position and append mode, and can be closed like any other descriptor. */
static weir_status open_standard(struct output_file *output, int standard, const char *name,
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

static weir_status open_new(struct output_file *output, const char *path, weir_error *error)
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
static int create_partial(struct output_file *output, mode_t mode)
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

static weir_status open_replacement(struct output_file *output, const char *path,
                                    const struct stat *old, weir_error *error)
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
static weir_status open_live(struct output_file *output, const char *path,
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

weir_status output_file_open(struct output_file *output, const char *path,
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

bool output_file_can_rotate(const char *path)
{
    struct stat file;
    return strcmp(path, "-") != 0 &&
           (stat(path, &file) != 0 ||
            (S_ISREG(file.st_mode) && !is_written_by(STDOUT_FILENO, &file)));
}

/* Linux frees the descriptor even after EINTR: a retry could close another thread's. */
static weir_status close_descriptor(struct output_file *output, weir_error *error)
{
    const int number = output->descriptor.number;
    output->descriptor.number = -1;
    if (number < 0 || close(number) == 0 || errno == EINTR)
        return WEIR_OK;
    return weir_fail_errno(error, "cannot close %s", output->path);
}

weir_status output_file_open_next(struct output_file *output, struct series *series,
                                  weir_error *error)
{
    if (close_descriptor(output, error))
        return error->status;
    int descriptor;
    do {
        char *name = series_next_name(series);
        if (!name)
            return weir_fail_errno(error, "cannot name the next file");
        free(output->path);
        output->path = name;
        descriptor = open_for_writing(name, O_CREAT | O_EXCL, DEFFILEMODE);
    } while (descriptor < 0 && errno == EEXIST);
    output->created = descriptor >= 0;
    return adopt(output, descriptor, output->path, error);
}

/* A name in use that had no file before may have this one now. */
weir_status output_file_check_new(struct output_file *output, const char *const *in_use,
                                  weir_error *error)
{
    if (!output->created ||
        !check_not_in_use(&output->descriptor.file, output->path, in_use, error))
        return WEIR_OK;
    unlink(output->path);
    return error->status;
}

int output_file_drop_old_bytes(struct output_file *output)
{
    if (!output->has_old_bytes)
        return 0;
    output->has_old_bytes = false;
    return ftruncate(output->descriptor.number, 0) == 0 ? 0 : errno;
}

/* Someone may have put another file under the name meanwhile. */
static bool still_owns_path(const struct output_file *output)
{
    struct stat now;
    return lstat(output->path, &now) == 0 && is_same_file(&now, &output->descriptor.file);
}

static weir_status replace(const struct output_file *output, bool owns_path, bool has_gap,
                           weir_error *error)
{
    if (has_gap || !owns_path)
        return weir_fail(error, WEIR_ERROR_SYSTEM, "cannot replace %s: %s %s", output->replaced,
                         output->path, owns_path ? "is incomplete" : "was removed or replaced");
    if (rename(output->path, output->replaced) != 0)
        return weir_fail_errno(error, "cannot rename %s to %s", output->path, output->replaced);
    return WEIR_OK;
}

weir_status output_file_close(struct output_file *output, bool complete, bool has_gap,
                              weir_error *error)
{
    /* Asked while the file is open, so that its inode number cannot have been reused. */
    const bool owns_path = output->created && still_owns_path(output);
    weir_status status = close_descriptor(output, error);
    complete = complete && status == WEIR_OK;
    if (complete && output->replaced)
        status = replace(output, owns_path, has_gap, error);
    if (!complete && !output->descriptor.has_bytes && owns_path)
        unlink(output->path);
    return status;
}

void output_file_free(struct output_file *output)
{
    if (output->descriptor.number >= 0)
        close(output->descriptor.number);
    free(output->path);
    free(output->replaced);
}
