#include <pthread.h>
#include <string.h>

#include "io/encoder_adapter.h"

struct slice {
    slice_function *compress;
    const uint8_t *in;
    uint8_t *out;
    size_t in_size, out_size;
    pthread_t thread;
    bool has_thread;
};

static void *compress_slice(void *argument)
{
    struct slice *slice = argument;
    slice->out_size = slice->compress(slice->in, slice->in_size, slice->out);
    return NULL;
}

static size_t cut_slices(struct slice *slices, slice_function *compress,
                         struct codec_buffers *buffers)
{
    size_t count = 0;
    do {
        size_t size = buffers->in_size < SLICE_SIZE ? buffers->in_size : SLICE_SIZE;
        slices[count] = (struct slice){.compress = compress,
                                       .in = buffers->in,
                                       .in_size = size,
                                       .out = buffers->out + count * SLICE_ROOM};
        codec_advance(buffers, size, 0);
        count++;
    } while (buffers->in_size > 0);
    return count;
}

/* A slice takes milliseconds, which dwarfs starting a thread. This thread does the first, and any
 * for which none would start. */
static void compress_all(struct slice *slices, size_t count)
{
    for (size_t i = 1; i < count; i++)
        slices[i].has_thread =
            pthread_create(&slices[i].thread, NULL, compress_slice, &slices[i]) == 0;
    for (size_t i = 0; i < count; i++)
        if (slices[i].has_thread)
            pthread_join(slices[i].thread, NULL);
        else
            compress_slice(&slices[i]);
}

enum encoder_outcome encode_slices(slice_function *compress, struct codec_buffers *buffers)
{
    struct slice slices[SLICE_COUNT_MAX];
    size_t count = cut_slices(slices, compress, buffers);
    compress_all(slices, count);
    for (size_t i = 0; i < count; i++) {
        if (slices[i].out_size == 0)
            return ENCODER_OUT_OF_MEMORY;
        memmove(buffers->out, slices[i].out, slices[i].out_size);
        codec_advance(buffers, 0, slices[i].out_size);
    }
    return ENCODER_DONE;
}
