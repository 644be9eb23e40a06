#include "cli/file_id.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* As many as Linux follows. */
enum { MAX_LINKS = 40 };

static char *last_name(char *path)
{
    char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Changes `path` to where its link points, which realpath does only if something is there. */
static bool follow_link(char path[PATH_MAX])
{
    char target[PATH_MAX] = "";
    if (readlink(path, target, sizeof target - 1) < 0)
        return false;
    char *start = target[0] == '/' ? path : last_name(path);
    snprintf(start, (size_t)(path + PATH_MAX - start), "%s", target);
    return true;
}

static struct file_id identify_new_file(const char *given)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", given);
    for (int links = 0; links < MAX_LINKS && follow_link(path);)
        links++;

    struct file_id id = {0};
    char *name = last_name(path);
    snprintf(id.new_name, sizeof id.new_name, "%.*s", NAME_MAX, name);
    *name = 0;
    struct stat folder;
    if (stat(*path ? path : ".", &folder) == 0) {
        id.type = S_IFREG;
        id.device = folder.st_dev;
        id.inode = folder.st_ino;
    }
    return id;
}

struct file_id identify_file(const char *path, int standard)
{
    struct stat file;
    if ((strcmp(path, "-") == 0 ? fstat(standard, &file) : stat(path, &file)) != 0)
        return errno == ENOENT ? identify_new_file(path) : (struct file_id){0};
    return (struct file_id){
        .type = file.st_mode & S_IFMT, .device = file.st_dev, .inode = file.st_ino};
}

bool is_one_file(const struct file_id *a, const struct file_id *b)
{
    return a->type != 0 && a->type == b->type && a->device == b->device && a->inode == b->inode &&
           strcmp(a->new_name, b->new_name) == 0;
}
