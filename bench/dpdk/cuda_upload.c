/* Two ways for frames to get from a port's queues into GPU memory, with a thread for each queue.
 * Both read one port, whose mbufs have pinned external buffers of a NIC's usual size. */
#define ALLOW_EXPERIMENTAL_API
#include <rte_errno.h>
#include <rte_ethdev.h>

#include "bench/dpdk/cuda_gather.h"
#include "bench/dpdk/rows.h"
#include "dpdk/copy.h"
#include "io/generate_record.h"
#include "io/memory.h"

enum {
    SLOTS = 4,
    BURST = 64,
    MAX_BATCH = 16384, /* packets */
    MIXED_BATCH = 4096,
    MBUFS = 2 * SLOTS * MAX_BATCH, /* for each queue */
    BUFFER = 2048,
    SLOT_BYTES = MIXED_BATCH * BUFFER,
};

enum method { COPIED, GATHERED };

struct slot {
    uint8_t *staged, *on_device;
    struct gathered_frame *frames, *frames_on_device;
    struct rte_mbuf *held[MAX_BATCH];
    uint32_t held_count;
    uint64_t first; /* its first packet's position in the feed */
    cudaStream_t stream;
};

struct uploader {
    _Alignas(RTE_CACHE_LINE_SIZE) struct feed *feed;
    uint16_t port, queue;
    enum method method;
    uint32_t batch;
    double packets_a_second, bytes_a_second;
    struct slot slots[SLOTS];
    pthread_t thread;
};

static void require_cuda(cudaError_t code)
{
    if (code != cudaSuccess)
        die("CUDA failed: %s", cudaGetErrorString(code));
}

static void fill_mbuf(struct rte_mempool *pool, void *context, void *object, unsigned index)
{
    (void)pool;
    const struct uploader *self = context;
    uint8_t record[TRACE_RECORD_ROOM];
    struct rte_mbuf *mbuf = object;
    mbuf->pkt_len = mbuf->data_len =
        (uint16_t)feed_put_record(self->feed, self->queue, index, record);
    memcpy(rte_pktmbuf_mtod(mbuf, void *), record + TRACE_RECORD_HEADER, mbuf->data_len);
}

static void *prepare(void *context)
{
    struct uploader *self = context;
    struct feed_queue *queue = &self->feed->queues[self->queue];
    queue->size = (size_t)MBUFS * BUFFER;
    queue->memory = memory_map_huge(queue->size);
    char name[RTE_MEMPOOL_NAMESIZE];
    snprintf(name, sizeof name, "pinned%u", self->queue);
    const struct rte_pktmbuf_extmem buffers = {queue->memory, RTE_BAD_IOVA, queue->size, BUFFER};
    if (!queue->memory || !(queue->pool = rte_pktmbuf_pool_create_extbuf(
                                name, MBUFS, 0, 0, BUFFER, SOCKET_ID_ANY, &buffers, 1)))
        die("cannot make a pinned pool: %s", rte_strerror(rte_errno));
    rte_mempool_obj_iter(queue->pool, fill_mbuf, self);
    require_cuda(cudaHostRegister(queue->memory, queue->size, cudaHostRegisterMapped));

    const size_t list_size = MAX_BATCH * sizeof(struct gathered_frame);
    for (struct slot *slot = self->slots; slot < self->slots + SLOTS; slot++) {
        require_cuda(cudaMallocHost((void **)&slot->staged, SLOT_BYTES));
        require_cuda(cudaMallocHost((void **)&slot->frames, list_size));
        require_cuda(cudaMalloc((void **)&slot->on_device, SLOT_BYTES));
        require_cuda(cudaMalloc((void **)&slot->frames_on_device, list_size));
        require_cuda(cudaStreamCreateWithFlags(&slot->stream, cudaStreamNonBlocking));
    }
    return NULL;
}

static void release(struct uploader *self)
{
    for (struct slot *slot = self->slots; slot < self->slots + SLOTS; slot++) {
        cudaFreeHost(slot->staged);
        cudaFreeHost(slot->frames);
        cudaFree(slot->on_device);
        cudaFree(slot->frames_on_device);
        cudaStreamDestroy(slot->stream);
    }
    cudaHostUnregister(self->feed->queues[self->queue].memory);
}

static void await(struct slot *slot)
{
    require_cuda(cudaStreamSynchronize(slot->stream));
    rte_pktmbuf_free_bulk(slot->held, slot->held_count);
    slot->held_count = 0;
}

/* Gives the frames' bytes. `used` is the room that they take. */
static uint64_t receive_batch(struct uploader *self, struct slot *slot, uint32_t *used)
{
    struct feed_queue *queue = &self->feed->queues[self->queue];
    const bool copies = self->method == COPIED;
    uint64_t bytes = 0;
    uint32_t to = 0;
    for (uint32_t done = 0; done < self->batch; done += BURST) {
        struct rte_mbuf **mbufs = copies ? slot->held : slot->held + done;
        if (rte_eth_rx_burst(self->port, self->queue, mbufs, BURST) != BURST)
            die("the port ran dry");
        for (size_t i = 0; i < BURST; i++)
            rte_mbuf_prefetch_part1(mbufs[i]);
        const bool streams = copies && copy_begin(mbufs, BURST);
        for (size_t i = 0; i < BURST; i++) {
            const uint8_t *frame = rte_pktmbuf_mtod(mbufs[i], const uint8_t *);
            const uint32_t length = mbufs[i]->data_len;
            slot->frames[done + i] =
                (struct gathered_frame){(uint32_t)(frame - queue->memory), to, length};
            if (copies)
                copy_next(slot->staged + to, mbufs + i, BURST - (uint32_t)i, streams);
            to += (length + COPY_LINE - 1) / COPY_LINE * COPY_LINE;
            bytes += length;
        }
        copy_end(streams);
        if (copies)
            rte_pktmbuf_free_bulk(mbufs, BURST);
    }
    slot->held_count = copies ? 0 : self->batch;
    slot->first = queue->position;
    queue->position += self->batch;
    *used = to;
    return bytes;
}

static void send_batch(const struct uploader *self, const struct slot *slot, uint32_t used)
{
    require_cuda(cudaMemcpyAsync(slot->frames_on_device, slot->frames,
                                 self->batch * sizeof *slot->frames, cudaMemcpyHostToDevice,
                                 slot->stream));
    if (self->method == COPIED) {
        require_cuda(cudaMemcpyAsync(slot->on_device, slot->staged, used, cudaMemcpyHostToDevice,
                                     slot->stream));
        return;
    }
    void *buffers;
    require_cuda(cudaHostGetDevicePointer(&buffers, self->feed->queues[self->queue].memory, 0));
    require_cuda(gather_frames(slot->on_device, buffers, slot->frames_on_device, self->batch,
                               self->feed->frame_size == MIXED_SIZES ? 32 : 4, slot->stream));
}

static void check(const struct uploader *self, const struct slot *slot)
{
    memset(slot->staged, 0, SLOT_BYTES);
    require_cuda(cudaMemcpy(slot->staged, slot->on_device, SLOT_BYTES, cudaMemcpyDeviceToHost));
    uint8_t record[TRACE_RECORD_ROOM];
    for (uint32_t i = 0; i < self->batch; i++) {
        const uint32_t length =
            feed_put_record(self->feed, self->queue, (uint32_t)((slot->first + i) % MBUFS), record);
        if (memcmp(slot->staged + slot->frames[i].to, record + TRACE_RECORD_HEADER, length) != 0)
            die("wrong result: a frame on the GPU is not the one that was received");
    }
}

static void *upload(void *context)
{
    struct uploader *self = context;
    const double start = seconds_now();
    uint64_t batches = 0;
    uint64_t bytes = 0;
    for (; batches < SLOTS || seconds_now() - start < settings.seconds; batches++) {
        struct slot *slot = &self->slots[batches % SLOTS];
        await(slot);
        uint32_t used;
        bytes += receive_batch(self, slot, &used);
        send_batch(self, slot, used);
    }
    for (uint64_t i = batches; i < batches + SLOTS; i++)
        await(&self->slots[i % SLOTS]);
    const double seconds = seconds_now() - start;
    self->packets_a_second = (double)(batches * self->batch) / seconds;
    self->bytes_a_second = (double)bytes / seconds;
    return NULL;
}

static void on_every_queue(struct uploader *uploaders, void *(*work)(void *))
{
    for (uint32_t i = 0; i < settings.queues; i++)
        start_thread(&uploaders[i].thread, work, &uploaders[i]);
    for (uint32_t i = 0; i < settings.queues; i++)
        pthread_join(uploaders[i].thread, NULL);
}

static void measure(struct uploader *uploaders, uint16_t port, enum method method)
{
    for (uint32_t i = 0; i < settings.queues; i++) {
        uploaders[i].port = port;
        uploaders[i].method = method;
    }
    on_every_queue(uploaders, upload);
    double packets = 0;
    double bytes = 0;
    for (uint32_t i = 0; i < settings.queues; i++) {
        check(&uploaders[i], uploaders[i].slots);
        packets += uploaders[i].packets_a_second;
        bytes += uploaders[i].bytes_a_second;
    }
    printf("  %-50s %8.2f Mpps %7.1f Gb/s\n",
           method == COPIED ? "copied into pinned memory, and uploaded"
                            : "received in pinned memory, and gathered by a kernel",
           packets / MILLION, bytes * 8 / 1e9);
    fflush(stdout);
}

void row_upload(uint32_t frame_size)
{
    print_heading("Into GPU memory, %u queues on as many cores, %s", settings.queues,
                  frame_size == MIXED_SIZES ? "mixed sizes" : "64 bytes");
    struct feed feed = feed_describe(settings.queues, frame_size, MBUFS);
    const size_t size = settings.queues * sizeof(struct uploader);
    struct uploader *uploaders = (struct uploader *)memory_map(size);
    if (!uploaders)
        die("out of memory");
    for (uint32_t i = 0; i < settings.queues; i++) {
        uploaders[i].feed = &feed;
        uploaders[i].queue = (uint16_t)i;
        uploaders[i].batch = frame_size == MIXED_SIZES ? MIXED_BATCH : MAX_BATCH;
    }
    on_every_queue(uploaders, prepare);
    const struct ring_port port = ring_port_open(&feed, NULL, NULL);
    port_start_bare(port.id, settings.queues, feed.queues->pool);
    measure(uploaders, port.id, COPIED);
    measure(uploaders, port.id, GATHERED);
    port_close(port.id);
    for (uint32_t i = 0; i < settings.queues; i++)
        release(&uploaders[i]);
    memory_unmap(uploaders, size);
    feed_free(&feed);
}
