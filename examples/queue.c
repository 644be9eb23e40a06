/* queue IN: prints the number of each duplicate in a capture, and of the packet that it copies.
 * It reads batches with libpcap while the engine judges those before. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <pcap/pcap.h>
#include <weir/weir.h>

enum { BATCHES = 4, BATCH_PACKETS = 4096, BATCH_BYTES = 1 << 20, MAX_PACKET = 256 << 10 };

struct batch {
    size_t count;
    weir_packet packets[BATCH_PACKETS];
    weir_verdict verdicts[BATCH_PACKETS];
    uint8_t bytes[BATCH_BYTES + MAX_PACKET];
};

/* At the end of the capture it leaves the batch empty. */
static weir_status read_batch(pcap_t *in, struct batch *batch, weir_error *error)
{
    batch->count = 0;
    for (size_t used = 0; batch->count < BATCH_PACKETS && used < BATCH_BYTES;) {
        struct pcap_pkthdr *header;
        const u_char *bytes;
        int result = pcap_next_ex(in, &header, &bytes);
        if (result == PCAP_ERROR)
            return weir_fail(error, WEIR_ERROR_DAMAGED, "%s", pcap_geterr(in));
        if (result != 1)
            break;
        if (header->caplen > MAX_PACKET)
            return weir_fail(error, WEIR_ERROR_FORMAT, "a packet is too long for a batch");
        batch->packets[batch->count++] = (weir_packet){
            .data = memcpy(batch->bytes + used, bytes, header->caplen),
            .length = header->caplen,
            .wire_length = header->len,
            .time = header->ts.tv_sec * INT64_C(1000000000) + header->ts.tv_usec,
            .link_type = (uint16_t)pcap_datalink(in),
        };
        used += header->caplen;
    }
    return WEIR_OK;
}

/* The batches are a ring. They come back in the order that they were submitted. */
static weir_status list_duplicates(pcap_t *in, weir_queue *queue, struct batch *batches,
                                   weir_error *error)
{
    uint64_t number = 1;
    for (size_t submitted = 0, collected = 0;; collected++) {
        for (; submitted < collected + BATCHES; submitted++) {
            struct batch *next = &batches[submitted % BATCHES];
            if (read_batch(in, next, error))
                return error->status;
            if (next->count == 0)
                break;
            if (weir_queue_submit(queue, next->packets, next->count, next->verdicts, error))
                return error->status;
        }

        weir_verdict *verdicts;
        if (weir_queue_collect(queue, true, &verdicts, error))
            return error->status;
        if (!verdicts)
            return WEIR_OK;
        for (size_t i = 0; i < batches[collected % BATCHES].count; i++, number++)
            if (verdicts[i].is_duplicate)
                printf("%" PRIu64 "\t%" PRIu64 "\n", number, number - verdicts[i].distance);
    }
}

int main(int argc, char **argv)
{
    /* This puts nanoseconds in tv_usec. */
    char cause[PCAP_ERRBUF_SIZE];
    pcap_t *in = pcap_open_offline_with_tstamp_precision(argc > 1 ? argv[1] : "-",
                                                         PCAP_TSTAMP_PRECISION_NANO, cause);
    if (!in) {
        fprintf(stderr, "%s\n", cause);
        return 1;
    }
    static struct batch batches[BATCHES];
    weir_engine *engine = NULL;
    weir_dedup *dedup = NULL;
    weir_queue *queue = NULL;
    weir_error error;

    /* Packets in lent memory are read where they lie. */
    bool failed = weir_engine_create(&engine, &error) || weir_dedup_create(&dedup, &error) ||
                  weir_queue_open(&queue, engine, dedup, &error) ||
                  weir_queue_lend(queue, batches, sizeof batches, &error) ||
                  list_duplicates(in, queue, batches, &error);
    weir_error later;
    failed |= weir_queue_close(queue, failed ? &later : &error) != WEIR_OK;
    if (failed)
        fprintf(stderr, "%s\n", error.message);

    weir_dedup_destroy(dedup);
    weir_engine_destroy(engine);
    pcap_close(in);
    return failed;
}
