#include "dpdk/dump_file.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FILE_HEADER_SIZE = 24, RECORD_HEADER_SIZE = 16 };

void dump_file_open(struct dump_file *file, const struct device *device)
{
    struct stat now;
    file->descriptor = -1;
    if (!device_find(device, "tx_pcap", 0, &file->path) || stat(file->path.text, &now) != 0 ||
        !S_ISREG(now.st_mode))
        return;
    file->descriptor = open(file->path.text, O_PATH | O_CLOEXEC);
    /* The header goes with the first burst. */
    file->size = (uint64_t)MAX(now.st_size, FILE_HEADER_SIZE);
}

weir_status dump_file_check(struct dump_file *file, const weir_packet *packets, uint32_t *count,
                            weir_error *error)
{
    struct stat now;
    if (*count == 0 || fstat(file->descriptor, &now) != 0)
        return WEIR_OK;
    for (uint32_t i = 0; i < *count; i++) {
        file->size += RECORD_HEADER_SIZE + packets[i].length;
        if (file->size > (uint64_t)now.st_size) {
            *count = i;
            return weir_fail(error, WEIR_ERROR_SYSTEM,
                             "DPDK could not write all of %s; check that its disk has room",
                             file->path.text);
        }
    }
    return WEIR_OK;
}

void dump_file_close(struct dump_file *file)
{
    if (file->descriptor >= 0)
        close(file->descriptor);
}
