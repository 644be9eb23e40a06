#include "io/series.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "io/descriptor.h"
#include "io/encoder.h"

/* Later numbers are longer, and follow a letter so that they still sort last. */
enum { SHORT_DIGITS = 6, LAST_SHORT_NUMBER = 999999, LONG_DIGITS = 12 };

struct finished_file {
    struct finished_file *next;
    struct stat left;
    char name[];
};

struct series {
    uint64_t number; /* the last that was given */
    uint32_t most_files, count;
    struct finished_file *oldest, **end;
    size_t name_at, extensions_at; /* in the path */
    char path[];
};

/* Where the extension that ends at `end` begins, or `end`. A leading dot begins none. */
static size_t extension_before(const struct series *series, size_t end)
{
    for (size_t at = end; at > series->name_at + 1; at--)
        if (series->path[at - 1] == '.')
            return at - 1;
    return end;
}

/* The number in the name of one of this series' files, or 0. */
static uint64_t number_in(const struct series *series, const char *name)
{
    const size_t stem_size = series->extensions_at - series->name_at;
    if (strncmp(name, series->path + series->name_at, stem_size) != 0 || name[stem_size] != '.')
        return 0;
    const char *digits = name + stem_size + 1;
    const size_t count = *digits == 'z' ? LONG_DIGITS : SHORT_DIGITS;
    digits += *digits == 'z';
    /* More may follow, since finished files are often compressed where they lie. */
    const char *extensions = series->path + series->extensions_at;
    if (strspn(digits, "0123456789") != count ||
        strncmp(digits + count, extensions, strlen(extensions)) != 0)
        return 0;
    return strtoull(digits, NULL, 10);
}

/* False with errno set, or the new files would sort before older ones. In a folder that we may not
 * list, names that are taken show when they are tried, as does a wrong path. */
static bool find_highest_number(struct series *series)
{
    char *name = series->name_at > 0 ? strndup(series->path, series->name_at) : strdup(".");
    DIR *folder = name ? opendir(name) : NULL;
    free(name);
    if (!folder)
        return errno == EACCES || errno == ENOENT || errno == ENOTDIR;
    for (const struct dirent *entry; (errno = 0, entry = readdir(folder));) {
        const uint64_t number = number_in(series, entry->d_name);
        if (number > series->number)
            series->number = number;
    }
    const int cause = errno;
    closedir(folder);
    errno = cause;
    return cause == 0;
}

weir_status series_open(struct series **series, const char *path, uint32_t most_files,
                        weir_error *error)
{
    const size_t size = strlen(path);
    const char *slash = strrchr(path, '/');
    const size_t name_at = slash ? (size_t)(slash + 1 - path) : 0;
    if (name_at == size)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "cannot rotate '%s': it names no file", path);
    struct series *opened = malloc(sizeof *opened + size + 1);
    if (!opened)
        return weir_fail_errno(error, "cannot write %s", path);
    *opened = (struct series){.most_files = most_files, .end = &opened->oldest, .name_at = name_at};
    memcpy(opened->path, path, size + 1);
    opened->extensions_at =
        extension_before(opened, encoder_is_wanted(path) ? extension_before(opened, size) : size);
    if (!find_highest_number(opened)) {
        free(opened);
        return weir_fail_errno(error, "cannot list the folder of %s", path);
    }
    *series = opened;
    return WEIR_OK;
}

char *series_next_name(struct series *series)
{
    const bool is_long = ++series->number > LAST_SHORT_NUMBER;
    char *name;
    const int size =
        asprintf(&name, "%.*s.%s%0*" PRIu64 "%s", (int)series->extensions_at, series->path,
                 is_long ? "z" : "", is_long ? LONG_DIGITS : SHORT_DIGITS, series->number,
                 series->path + series->extensions_at);
    return size < 0 ? NULL : name;
}

weir_status series_add(struct series *series, const char *name, int descriptor, weir_error *error)
{
    if (series->most_files == 0)
        return WEIR_OK;
    /* A later file can get this inode number, and the kernel's own coarse time, but not this. */
    struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}};
    clock_gettime(CLOCK_REALTIME, &times[1]);
    futimens(descriptor, times);

    const size_t size = strlen(name) + 1;
    struct finished_file *file = malloc(sizeof *file + size);
    if (!file || fstat(descriptor, &file->left) != 0) {
        free(file);
        return weir_fail_errno(error, "cannot close %s", name);
    }
    file->next = NULL;
    memcpy(file->name, name, size);
    *series->end = file;
    series->end = &file->next;
    series->count++;
    return WEIR_OK;
}

static bool is_as_left(const struct finished_file *file)
{
    struct stat now;
    return lstat(file->name, &now) == 0 && is_same_file(&now, &file->left) &&
           now.st_size == file->left.st_size && now.st_mtim.tv_sec == file->left.st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == file->left.st_mtim.tv_nsec;
}

static void forget_oldest(struct series *series)
{
    struct finished_file *file = series->oldest;
    series->oldest = file->next;
    if (--series->count == 0)
        series->end = &series->oldest;
    free(file);
}

weir_status series_trim(struct series *series, weir_error *error)
{
    while (series->oldest && series->count >= series->most_files) {
        const struct finished_file *file = series->oldest;
        if (is_as_left(file) && unlink(file->name) != 0 && errno != ENOENT)
            return weir_fail_errno(error, "cannot delete %s", file->name);
        forget_oldest(series);
    }
    return WEIR_OK;
}

void series_free(struct series *series)
{
    while (series && series->oldest)
        forget_oldest(series);
    free(series);
}
