#include "bench/calls/copying.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "bench/objects.h"

enum { PIECE = 256 << 10, MOST = 256 << 20, RUNS = 3 };

struct copying {
    const uint8_t *from;
    struct held_bytes to;
    uint32_t threads;
    atomic_size_t next;
};

static void *copy_pieces(void *context)
{
    struct copying *copying = context;
    const size_t size = copying->to.capacity;
    for (size_t at; (at = atomic_fetch_add(&copying->next, PIECE)) < size;)
        memcpy(copying->to.bytes + at, copying->from + at, MIN(PIECE, size - at));
    return NULL;
}

static double copy(void *context)
{
    struct copying *copying = context;
    copying->next = 0;
    pthread_t *threads = allocate(copying->threads, sizeof *threads);
    const double start = seconds_now();
    for (uint32_t i = 1; i < copying->threads; i++)
        if (pthread_create(&threads[i], NULL, copy_pieces, copying) != 0)
            die("cannot start a thread");
    copy_pieces(copying);
    for (uint32_t i = 1; i < copying->threads; i++)
        pthread_join(threads[i], NULL);
    const double seconds = seconds_now() - start;
    free(threads);
    return seconds;
}

double copying_rate(const uint8_t *bytes, size_t size, uint32_t threads)
{
    size = MIN(size, MOST);
    struct copying copying = {bytes, held_bytes_create(size),
                              .threads = (uint32_t)MIN(threads, howmany(size, PIECE))};
    const double seconds = median_seconds(copy, &copying, RUNS);
    if (memcmp(copying.to.bytes, bytes, size) != 0)
        die("wrong result: the copy differs");
    held_bytes_free(&copying.to);
    return (double)size / seconds;
}
