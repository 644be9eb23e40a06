#include "bench/breadth/limits.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/bench.h"
#ifdef WEIR_WITH_CUDA
#include "bench/cuda_hybrid.h"
#include "bench/cuda_lane.h"
#endif

enum { PIECE = 256 << 10, RUNS = 3 };

struct reading {
    int descriptor;
    atomic_long offset;
};

static void *read_pieces(void *context)
{
    struct reading *reading = context;
    void *piece = allocate(PIECE, 1);
    while (pread(reading->descriptor, piece, PIECE, atomic_fetch_add(&reading->offset, PIECE)) > 0)
        continue;
    free(piece);
    return NULL;
}

static double read_on_every_core(void *context)
{
    struct reading *reading = context;
    reading->offset = 0;
    const uint32_t count = core_count();
    pthread_t *threads = allocate(count, sizeof *threads);
    const double start = seconds_now();
    for (uint32_t i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, read_pieces, reading) != 0)
            die("cannot start a thread");
    for (uint32_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
    return seconds_now() - start;
}

double file_reading_rate(const char *path, uint64_t size)
{
    struct reading reading = {.descriptor = open(path, O_RDONLY | O_CLOEXEC)};
    if (reading.descriptor < 0)
        die("cannot open %s", path);
    const double seconds = median_seconds(read_on_every_core, &reading, RUNS);
    close(reading.descriptor);
    return (double)size / seconds;
}

static double upload_for_a_while(void)
{
#ifdef WEIR_WITH_CUDA
    enum { SIZE = 512 << 20, MICROSECONDS = 200000 };
    if (has_gpu()) {
        start_uploading(pinned_memory(SIZE), SIZE);
        usleep(MICROSECONDS);
        return 1e9 * stop_uploading();
    }
#endif
    return 0;
}

double link_rate(void)
{
    int ends[2];
    double rate = 0;
    const pid_t child = pipe(ends) == 0 ? fork() : -1;
    if (child < 0)
        die("cannot start a child");
    if (child == 0) {
        rate = upload_for_a_while();
        _exit(write(ends[1], &rate, sizeof rate) != sizeof rate);
    }
    close(ends[1]);
    if (read(ends[0], &rate, sizeof rate) != sizeof rate || waitpid(child, NULL, 0) < 0)
        die("cannot measure the link");
    close(ends[0]);
    return rate;
}
