#include "io/input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "io/codec.h"
#include "io/cores.h"

enum {
    PIPE_SIZE = 1 << 20,
    HELD_CAPACITY = 256 << 10, /* two of zstd's largest blocks, and small enough to stay in cache */
    MAX_DECODER_THREADS = 16,
    MIN_FETCH = 16 << 10,
};

enum flow { FLOWING, DRAINED, INTERRUPTED };

struct input {
    char *name;
    int descriptor;
    int interruption; /* an eventfd; -1 for a regular file, which never waits */
    bool seekable, compressed, is_raw;
    uint64_t start, size; /* of a seekable input within its file */
    off_t position;       /* of the descriptor, while it is given up */

    /* The rest serves an input that is read in order. */
    enum flow flow;
    weir_error failure; /* given again to later reads, since a decoder cannot resume */
    struct decoder decoder;
    const uint8_t *held; /* in `buffer`: fetched, but not yet decoded or handed on */
    size_t held_size;
    uint8_t buffer[]; /* of HELD_CAPACITY, and touched only as far as it is needed */
};

/* Reads until the bytes are full or the file ends. False, with errno, on failure. */
static bool read_at(const struct input *input, uint64_t offset, uint8_t *bytes, size_t capacity,
                    size_t *size)
{
    *size = 0;
    while (*size < capacity) {
        off_t position = (off_t)(input->start + offset + *size);
        ssize_t count = pread(input->descriptor, bytes + *size, capacity - *size, position);
        if (count == 0)
            break;
        if (count > 0)
            *size += (size_t)count;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

static weir_status read_seekable(const struct input *input, uint64_t offset, uint8_t *bytes,
                                 size_t capacity, struct input_read *read, weir_error *error)
{
    bool succeeded = read_at(input, offset, bytes, capacity, &read->size);
    read->ended = read->size < capacity;
    if (!succeeded)
        return weir_fail_errno(error, "cannot read");
    if (read->ended && offset + read->size < input->size)
        return weir_fail(error, WEIR_ERROR_DAMAGED, "the file shrank while it was being read");
    return WEIR_OK;
}

/* One read of what is ready. It gives nothing only if the flow stops, or if it may not wait.
 * False, with errno, on failure. */
static bool fetch(struct input *input, bool may_wait, uint8_t *bytes, size_t capacity, size_t *size)
{
    *size = 0;
    while (input->flow == FLOWING && *size == 0) {
        struct pollfd events[] = {{.fd = input->interruption, .events = POLLIN},
                                  {.fd = input->descriptor, .events = POLLIN}};
        int ready = poll(events, 2, may_wait ? -1 : 0);
        if (ready == 0)
            break;
        if (events[0].revents) {
            input->flow = INTERRUPTED;
            break;
        }
        ssize_t count = ready < 0 ? -1 : read(input->descriptor, bytes, capacity);
        if (count > 0)
            *size = (size_t)count;
        else if (count == 0)
            input->flow = DRAINED;
        else if (errno != EINTR && errno != EAGAIN)
            return false;
    }
    return true;
}

static weir_status read_plain(struct input *input, uint8_t *bytes, size_t capacity,
                              struct input_read *read, weir_error *error)
{
    read->size = input->held_size < capacity ? input->held_size : capacity;
    memcpy(bytes, input->held, read->size);
    input->held += read->size;
    input->held_size -= read->size;

    while (read->size < capacity) {
        size_t fetched = 0;
        if (!fetch(input, read->size == 0, bytes + read->size, capacity - read->size, &fetched))
            return weir_fail_errno(error, "cannot read");
        if (fetched == 0)
            break;
        read->size += fetched;
    }
    read->ended = input->flow != FLOWING && input->held_size == 0;
    return WEIR_OK;
}

/* Fetches more, until at most `limit` bytes are held. */
static bool hold_more(struct input *input, bool may_wait, size_t limit, size_t *fetched)
{
    input->held = memmove(input->buffer, input->held, input->held_size);
    if (!fetch(input, may_wait, input->buffer + input->held_size, limit - input->held_size,
               fetched))
        return false;
    input->held_size += *fetched;
    return true;
}

static weir_status decode_held(struct input *input, uint8_t *bytes, size_t capacity, size_t *size,
                               weir_error *error)
{
    struct codec_buffers buffers = {.in = input->held, .in_size = input->held_size};
    buffers.is_last = input->flow == DRAINED;
    buffers.out = bytes + *size;
    buffers.out_size = capacity - *size;
    weir_status status = decoder_run(&input->decoder, &buffers, error);
    input->held = buffers.in;
    input->held_size = buffers.in_size;
    *size = capacity - buffers.out_size;
    return status;
}

static weir_status read_compressed(struct input *input, uint8_t *bytes, size_t capacity,
                                   struct input_read *read, weir_error *error)
{
    /* A merge asks for little at a time, so that each of its many inputs holds little. */
    const size_t limit = MIN(MAX(capacity, MIN_FETCH), HELD_CAPACITY);
    size_t fetched = 0;
    enum flow decoded_in;
    do {
        decoded_in = input->flow;
        weir_status status = decode_held(input, bytes, capacity, &read->size, error);
        if (status != WEIR_OK || read->size == capacity)
            return status;
        if (!hold_more(input, read->size == 0, limit, &fetched))
            return weir_fail_errno(error, "cannot read");
    } while (fetched > 0 || input->flow != decoded_in);

    read->ended = input->flow != FLOWING;
    /* An interruption falls anywhere in the stream, and is no damage. */
    if (input->flow != DRAINED)
        return WEIR_OK;
    return decoder_check_end(&input->decoder, input->held_size, error);
}

weir_status input_read(struct input *input, uint64_t offset, uint8_t *bytes, size_t capacity,
                       struct input_read *read, weir_error *error)
{
    *read = (struct input_read){0};
    if (input->seekable)
        return read_seekable(input, offset, bytes, capacity, read, error);

    weir_error *failure = &input->failure;
    if (failure->status == WEIR_OK)
        failure->status = input->compressed ? read_compressed(input, bytes, capacity, read, failure)
                                            : read_plain(input, bytes, capacity, read, failure);
    if (failure->status != WEIR_OK) {
        read->ended = true;
        *error = *failure;
    }
    return failure->status;
}

weir_status input_read_fully(struct input *input, uint64_t offset, uint8_t *bytes, size_t capacity,
                             struct input_read *read, weir_error *error)
{
    *read = (struct input_read){0};
    weir_status status = WEIR_OK;
    while (status == WEIR_OK && read->size < capacity && !read->ended) {
        struct input_read more;
        status = input_read(input, offset + read->size, bytes + read->size, capacity - read->size,
                            &more, error);
        *read = (struct input_read){read->size + more.size, more.ended};
    }
    return status;
}

weir_status input_fail(const struct input *input, uint64_t offset, weir_status status,
                       const char *cause, weir_error *error)
{
    return weir_fail(error, status, "%s: offset %" PRIu64 "%s: %s", input->name, offset,
                     input->compressed ? " after decompression" : "", cause);
}

/* The steps of opening return false, with errno, on failure. */

static int open_for_reading(const char *path)
{
    return (int)TEMP_FAILURE_RETRY(open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY));
}

static bool open_descriptor(struct input *input, const char *path)
{
    bool standard = strcmp(path, "-") == 0;
    input->name = strdup(standard ? "standard input" : path);
    if (!input->name)
        return false;
    /* A copy of standard input can be closed like any other descriptor. */
    if (standard)
        input->descriptor = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    else
        input->descriptor = open_for_reading(path);
    return input->descriptor >= 0;
}

static bool start_regular_file(struct input *input, off_t file_size)
{
    off_t position = lseek(input->descriptor, 0, SEEK_CUR);
    if (position < 0)
        return false;
    input->start = (uint64_t)position;

    uint8_t magic[CODEC_MAGIC_SIZE];
    size_t size = 0;
    if (!read_at(input, 0, magic, sizeof magic, &size))
        return false;
    input->compressed = !input->is_raw && codec_recognizes(magic, size);
    input->seekable = !input->compressed;
    if (input->seekable && file_size > position)
        input->size = (uint64_t)(file_size - position);
    return true;
}

/* A larger pipe means fewer switches between writer and reader. A refusal costs only speed. */
static void enlarge_pipe(int descriptor)
{
    if (fcntl(descriptor, F_GETPIPE_SZ) < PIPE_SIZE)
        fcntl(descriptor, F_SETPIPE_SZ, PIPE_SIZE);
}

static bool start_stream(struct input *input)
{
    input->interruption = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (input->interruption < 0)
        return false;
    size_t fetched = 0;
    while (input->flow == FLOWING && input->held_size < CODEC_MAGIC_SIZE)
        if (!hold_more(input, true, CODEC_MAGIC_SIZE, &fetched))
            return false;
    input->compressed = !input->is_raw && codec_recognizes(input->held, input->held_size);
    return true;
}

/* As in /proc and /sys, whose files state a size that means nothing. */
static bool is_made_as_read(int descriptor, const struct stat *file)
{
    struct statfs system;
    return file->st_blocks == 0 && fstatfs(descriptor, &system) == 0 && system.f_blocks == 0 &&
           system.f_type != TMPFS_MAGIC;
}

static bool start_reading(struct input *input)
{
    struct stat file;
    if (fstat(input->descriptor, &file) != 0)
        return false;
    if (S_ISDIR(file.st_mode)) {
        errno = EISDIR;
        return false;
    }
    /* On a descriptor that is only for writing, poll would wait for ever. */
    if ((fcntl(input->descriptor, F_GETFL) & O_ACCMODE) == O_WRONLY) {
        errno = EBADF;
        return false;
    }
    if (S_ISREG(file.st_mode) && !is_made_as_read(input->descriptor, &file))
        return start_regular_file(input, file.st_size);
    if (S_ISFIFO(file.st_mode))
        enlarge_pipe(input->descriptor);
    return start_stream(input);
}

static weir_status open_input(struct input **input, const char *path, bool is_raw,
                              weir_error *error)
{
    *input = NULL;
    struct input *opened = malloc(sizeof *opened + HELD_CAPACITY);
    if (!opened)
        return weir_fail_errno(error, "cannot open %s", path);
    *opened = (struct input){
        .descriptor = -1, .interruption = -1, .is_raw = is_raw, .held = opened->buffer};

    if (!open_descriptor(opened, path) || !start_reading(opened)) {
        weir_status status =
            weir_fail_errno(error, "cannot open %s", opened->name ? opened->name : path);
        input_close(opened);
        return status;
    }
    *input = opened;
    return WEIR_OK;
}

weir_status input_open(struct input **input, const char *path, weir_error *error)
{
    return open_input(input, path, false, error);
}

void input_allow_threads(struct input *input)
{
    /* On a pipe they would hold packets back during a pause. */
    if (input->compressed && !input_may_wait(input))
        input->decoder.threads = usable_cores(MAX_DECODER_THREADS);
}

weir_status input_open_raw(struct input **input, const char *path, weir_error *error)
{
    return open_input(input, path, true, error);
}

void input_suspend(struct input *input)
{
    input->position = lseek(input->descriptor, 0, SEEK_CUR);
    close(input->descriptor);
    input->descriptor = -1;
}

weir_status input_resume(struct input *input, weir_error *error)
{
    input->descriptor = open_for_reading(input->name);
    if (input->descriptor < 0 || lseek(input->descriptor, input->position, SEEK_SET) < 0)
        return weir_fail_errno(error, "cannot open %s again", input->name);
    return WEIR_OK;
}

const char *input_name(const struct input *input)
{
    return input->name;
}

bool input_is_seekable(const struct input *input)
{
    return input->seekable;
}

uint64_t input_size(const struct input *input)
{
    return input->size;
}

void input_interrupt(struct input *input)
{
    /* The count is never read, so that it wakes every later poll too. */
    if (input->interruption >= 0)
        eventfd_write(input->interruption, 1);
}

bool input_was_interrupted(const struct input *input)
{
    return input->flow == INTERRUPTED;
}

bool input_may_wait(const struct input *input)
{
    return input->interruption >= 0;
}

void input_close(struct input *input)
{
    if (!input)
        return;
    decoder_release(&input->decoder);
    if (input->interruption >= 0)
        close(input->interruption);
    if (input->descriptor >= 0)
        close(input->descriptor);
    free(input->name);
    free(input);
}
