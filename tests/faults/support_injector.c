#include "tests/faults/injector.h"

#include <dirent.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "io/memory.h"

enum { MOST_BLOCKS = 1 << 16, LARGEST_WHOLE_READ = 128 /* a signalfd's record */ };

static struct injection *plan;

void injector_start(struct injection *injection)
{
    plan = injection;
}

/* Sets errno if it does. */
static bool fails(const char *call, int cause)
{
    if (!plan)
        return false;
    const uint64_t number = ++plan->calls;
    if (plan->trouble != FAIL_ONCE && plan->trouble != FAIL_ON)
        return false;
    if (number == plan->nth) {
        backtrace(plan->stack, STACK_DEPTH);
        plan->call = call;
        plan->cause = cause;
    } else if (cause != plan->cause) {
        return false;
    } else if (plan->trouble == FAIL_ONCE) {
        plan->has_recurred = true;
        return false;
    }
    errno = cause;
    return true;
}

/* 0 under any other trouble. */
static uint64_t luck(void)
{
    if (!plan || plan->trouble != INTERRUPTS)
        return 0;
    const uint64_t mixed = (++plan->calls + (plan->nth << 20)) * UINT64_C(0x9e3779b97f4a7c15);
    return (mixed ^ mixed >> 29) * UINT64_C(0xbf58476d1ce4e5b9) >> 32;
}

static bool fails_or_is_interrupted(const char *call, int cause)
{
    if (luck() % 2 == 0)
        return fails(call, cause);
    errno = EINTR;
    return true;
}

static size_t shortened(size_t size)
{
    const uint64_t chance = luck();
    if (chance == 0 || size <= LARGEST_WHOLE_READ)
        return size;
    return 1 + chance / 2 % (chance % 2 ? size : 16);
}

/* Memory. Blocks are listed, since the C library also hands out some that no wrapper has seen. */

static pthread_mutex_t blocks_lock = PTHREAD_MUTEX_INITIALIZER;
static void *blocks[MOST_BLOCKS];

static void *taken(void *block)
{
    if (!plan || !block)
        return block;
    pthread_mutex_lock(&blocks_lock);
    if (plan->blocks == MOST_BLOCKS)
        abort();
    blocks[plan->blocks++] = block;
    pthread_mutex_unlock(&blocks_lock);
    return block;
}

static void *given_back(void *block)
{
    if (!plan || !block)
        return block;
    pthread_mutex_lock(&blocks_lock);
    int64_t end = plan->blocks;
    while (end > 0 && blocks[end - 1] != block)
        end--;
    if (end > 0)
        blocks[end - 1] = blocks[--plan->blocks];
    pthread_mutex_unlock(&blocks_lock);
    return block;
}

#define ALLOCATOR(name, arguments, ...)                                                            \
    WRAPPER(void *, name, __VA_ARGS__)                                                             \
    {                                                                                              \
        return fails(#name, ENOMEM) ? NULL : taken(real_##name arguments);                         \
    }

ALLOCATOR(malloc, (size), size_t size)
ALLOCATOR(calloc, (count, size), size_t count, size_t size)
ALLOCATOR(aligned_alloc, (alignment, size), size_t alignment, size_t size)
ALLOCATOR(realloc, (given_back(block), size), void *block, size_t size)
ALLOCATOR(reallocarray, (given_back(block), count, size), void *block, size_t count, size_t size)
ALLOCATOR(strdup, (text), const char *text)
ALLOCATOR(strndup, (text, size), const char *text, size_t size)

WRAPPER(void, free, void *block)
{
    real_free(given_back(block));
}

WRAPPER(char *, realpath, const char *path, char *buffer)
{
    if (fails("realpath", ENOMEM))
        return NULL;
    return buffer ? real_realpath(path, buffer) : taken(real_realpath(path, NULL));
}

__attribute__((format(printf, 2, 0)))
WRAPPER(int, vasprintf, char **text, const char *format, va_list arguments)
{
    const int size = fails("asprintf", ENOMEM) ? -1 : real_vasprintf(text, format, arguments);
    if (size >= 0)
        taken(*text);
    return size;
}

__attribute__((format(printf, 2, 3))) WRAPPER(int, asprintf, char **text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int size = wrapped_vasprintf(text, format, arguments);
    va_end(arguments);
    return size;
}

// NOLINTBEGIN(performance-no-int-to-ptr): MAP_FAILED is libc's
static void *mapped(void *memory, size_t old_size, size_t size)
{
    if (plan && memory != MAP_FAILED)
        plan->mapped_bytes += (int64_t)whole_pages(size) - (int64_t)whole_pages(old_size);
    return memory;
}

WRAPPER(void *, mmap, void *at, size_t size, int protection, int flags, int file, off_t offset)
{
    if (fails("mmap", ENOMEM))
        return MAP_FAILED;
    return mapped(real_mmap(at, size, protection, flags, file, offset),
                  flags & MAP_FIXED ? size : 0, size);
}

WRAPPER(void *, mremap, void *memory, size_t old_size, size_t size, int flags, void *to)
{
    if (fails("mremap", ENOMEM))
        return MAP_FAILED;
    return mapped(real_mremap(memory, old_size, size, flags, to), old_size, size);
}
// NOLINTEND(performance-no-int-to-ptr)

WRAPPER(int, munmap, void *memory, size_t size)
{
    return real_munmap(mapped(memory, size, 0), size);
}

/* Threads. */

static int counted_thread(int failure, int change)
{
    if (plan && !failure)
        plan->threads += change;
    return failure;
}

/* It leaves errno alone, as the real one may. */
WRAPPER(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes,
        void *(*start)(void *), void *context)
{
    const int before = errno;
    if (!fails("pthread_create", EAGAIN))
        return counted_thread(real_pthread_create(thread, attributes, start, context), 1);
    errno = before;
    return EAGAIN;
}

WRAPPER(int, pthread_join, pthread_t thread, void **result)
{
    return counted_thread(real_pthread_join(thread, result), -1);
}

WRAPPER(int, pthread_detach, pthread_t thread)
{
    return counted_thread(real_pthread_detach(thread), -1);
}

/* Calls that only fail. */

#define FALLIBLE(type, failure, cause, name, arguments, ...)                                       \
    WRAPPER(type, name, __VA_ARGS__)                                                               \
    {                                                                                              \
        return fails(#name, cause) ? (failure) : real_##name arguments;                            \
    }

FALLIBLE(void *, NULL, ENOMEM, tsearch, (key, root, compare), const void *key, void **root,
         int (*compare)(const void *, const void *))
FALLIBLE(FILE *, NULL, ENOMEM, fmemopen, (bytes, size, mode), void *bytes, size_t size,
         const char *mode)
FALLIBLE(FILE *, NULL, ENOMEM, open_memstream, (text, size), char **text, size_t *size)
FALLIBLE(DIR *, NULL, EMFILE, opendir, (path), const char *path)
FALLIBLE(struct dirent *, NULL, EIO, readdir, (folder), DIR *folder)
FALLIBLE(int, -1, EMFILE, eventfd, (count, flags), unsigned count, int flags)
FALLIBLE(int, -1, EMFILE, signalfd, (file, set, flags), int file, const sigset_t *set, int flags)
FALLIBLE(int, -1, EMFILE, socket, (family, type, protocol), int family, int type, int protocol)
FALLIBLE(int, -1, EIO, fstat, (file, status), int file, struct stat *status)
FALLIBLE(int, -1, ENOSPC, fsync, (file), int file)
FALLIBLE(int, -1, ENOSPC, fdatasync, (file), int file)
FALLIBLE(int, -1, ENOSPC, ftruncate, (file, size), int file, off_t size)
FALLIBLE(int, -1, ENOSPC, rename, (from, to), const char *from, const char *to)

/* weir never waits in these. */
FALLIBLE(ssize_t, -1, EIO, recv, (file, bytes, size, flags), int file, void *bytes, size_t size,
         int flags)
FALLIBLE(ssize_t, -1, EIO, send, (file, bytes, size, flags), int file, const void *bytes,
         size_t size, int flags)
FALLIBLE(int, -1, EIO, sendmmsg, (file, messages, count, flags), int file, struct mmsghdr *messages,
         unsigned count, int flags)

/* Linux frees the descriptor even so. */
WRAPPER(int, close, int file)
{
    const int result = real_close(file);
    return fails("close", EIO) ? -1 : result;
}

/* Calls that a signal can interrupt too. */

#define INTERRUPTIBLE(type, cause, name, arguments, ...)                                           \
    WRAPPER(type, name, __VA_ARGS__)                                                               \
    {                                                                                              \
        return fails_or_is_interrupted(#name, cause) ? -1 : real_##name arguments;                 \
    }

INTERRUPTIBLE(int, EMFILE, open, (path, flags, mode), const char *path, int flags, mode_t mode)
INTERRUPTIBLE(int, ENOMEM, poll, (events, count, timeout), struct pollfd *events, nfds_t count,
              int timeout)
INTERRUPTIBLE(int, ENOMEM, ppoll, (events, count, timeout, mask), struct pollfd *events,
              nfds_t count, const struct timespec *timeout, const sigset_t *mask)
INTERRUPTIBLE(ssize_t, EIO, read, (file, bytes, shortened(size)), int file, void *bytes,
              size_t size)
INTERRUPTIBLE(ssize_t, EIO, pread, (file, bytes, shortened(size), at), int file, void *bytes,
              size_t size, off_t at)
INTERRUPTIBLE(ssize_t, ENOSPC, write, (file, bytes, shortened(size)), int file, const void *bytes,
              size_t size)

WRAPPER(ssize_t, writev, int file, const struct iovec *parts, int count)
{
    if (fails_or_is_interrupted("writev", ENOSPC))
        return -1;
    if (luck() % 2 && count > 0 && parts->iov_len > 0)
        return real_write(file, parts->iov_base, shortened(parts->iov_len));
    return real_writev(file, parts, count);
}

/* A stream's own reads and writes are inside the C library, so each gets another on top. */

static ssize_t read_stream(void *stream, char *bytes, size_t size)
{
    if (fails("fread", EIO))
        return -1;
    const size_t got = fread(bytes, 1, size, stream);
    return ferror(stream) ? -1 : (ssize_t)got;
}

static ssize_t write_stream(void *stream, const char *bytes, size_t size)
{
    return fails("fwrite", ENOSPC) ? 0 : (ssize_t)fwrite(bytes, 1, size, stream);
}

static int close_stream(void *stream)
{
    const int result = fclose(stream);
    return fails("fclose", EIO) ? EOF : result;
}

WRAPPER(FILE *, fopen, const char *path, const char *mode)
{
    FILE *stream = fails("fopen", EMFILE) ? NULL : real_fopen(path, mode);
    if (!stream || !plan)
        return stream;
    return fopencookie(stream, mode,
                       (cookie_io_functions_t){read_stream, write_stream, NULL, close_stream});
}
