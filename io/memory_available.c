#include "io/memory_available.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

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

uint64_t memory_available(void)
{
    const uint64_t kibibytes = number_in("/proc/meminfo", "MemAvailable:");
    const uint64_t limit = number_in("/sys/fs/cgroup/memory.max", "");
    const uint64_t old_limit = number_in("/sys/fs/cgroup/memory/memory.limit_in_bytes", "");
    return MIN(kibibytes, MIN(limit, old_limit) / 1024) * 1024;
}
