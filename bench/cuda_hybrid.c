#include "bench/cuda_hybrid.h"

#include <pthread.h>

#include "bench/cuda_lane.h"

enum { PIECE = 64 << 20 };

static struct {
    pthread_t thread;
    const uint8_t *memory;
    size_t size;
    void *on_device;
    atomic_bool goes_on;
    double rate;
} uploader;

static void *upload(void *unused)
{
    const double start = seconds_now();
    uint64_t pieces = 0;
    for (; uploader.goes_on; pieces++)
        require_cuda(cudaMemcpy(uploader.on_device,
                                uploader.memory + pieces % (uploader.size / PIECE) * PIECE, PIECE,
                                cudaMemcpyHostToDevice));
    uploader.rate = gigabytes_a_second(pieces * PIECE, seconds_now() - start);
    return unused;
}

void start_uploading(const uint8_t *memory, size_t size)
{
    uploader.memory = memory;
    uploader.size = size;
    uploader.on_device = device_memory(PIECE);
    uploader.goes_on = true;
    if (pthread_create(&uploader.thread, NULL, upload, NULL) != 0)
        die("cannot start a thread");
}

double stop_uploading(void)
{
    uploader.goes_on = false;
    pthread_join(uploader.thread, NULL);
    cudaFree(uploader.on_device);
    return uploader.rate;
}
