/* link IN: sends a capture's packets over a link that loses and reorders them, and checks that
 * those which arrive are exact. Both ends are in this process. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <pcap/pcap.h>
#include <weir/link.h>

enum { IN_FLIGHT = 8, LOSE_ONE_IN = 50 };

/* A packet on its way, with the original to compare. The slot is free if `encoded_size` is 0. */
struct slot {
    size_t size, encoded_size;
    uint8_t original[WEIR_LINK_MAX_PACKET];
    uint8_t encoded[WEIR_LINK_MAX_PACKET + WEIR_LINK_MAX_GROWTH];
};

static weir_link_encoder *encoder;
static weir_link_decoder *decoder;
static weir_error error;
static size_t sent, lost, refused, sent_bytes, encoded_bytes;

static void fail(const char *message)
{
    fprintf(stderr, "%s\n", message);
    exit(1);
}

static void send_packet(struct slot *slot, const uint8_t *packet, size_t size)
{
    if (weir_link_encode(encoder, packet, size, slot->encoded, &slot->encoded_size, &error))
        fail(error.message);
    memcpy(slot->original, packet, slot->size = size);
    sent++;
    sent_bytes += size;
    encoded_bytes += slot->encoded_size;
    if (random() % LOSE_ONE_IN == 0) {
        slot->encoded_size = 0;
        lost++;
    }
}

static void receive_packet(struct slot *slot)
{
    static uint8_t packet[WEIR_LINK_MAX_PACKET];
    size_t size;
    if (slot->encoded_size == 0)
        return;
    if (weir_link_decode(decoder, slot->encoded, slot->encoded_size, packet, sizeof packet, &size,
                         &error))
        refused++; /* to the layers above, it is one more lost packet */
    else if (size != slot->size || memcmp(packet, slot->original, size) != 0)
        fail("a packet came out wrong");
    slot->encoded_size = 0;

    if (weir_link_feedback_is_due(decoder)) {
        uint8_t feedback[WEIR_LINK_MAX_FEEDBACK];
        size = weir_link_write_feedback(decoder, feedback);
        /* Damaged feedback would be refused, and is then as good as lost. */
        if (random() % LOSE_ONE_IN != 0)
            weir_link_read_feedback(encoder, feedback, size, &error);
    }
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: link IN\n", stderr);
        return 2;
    }
    char cause[PCAP_ERRBUF_SIZE];
    pcap_t *capture = pcap_open_offline(argv[1], cause);
    if (!capture)
        fail(cause);
    if (weir_link_encoder_create(&encoder, NULL, &error) ||
        weir_link_decoder_create(&decoder, NULL, &error))
        fail(error.message);

    /* Each packet takes a random slot, and the one that was there arrives. */
    static struct slot slots[IN_FLIGHT];
    struct pcap_pkthdr *header;
    const u_char *bytes;
    int result;
    while ((result = pcap_next_ex(capture, &header, &bytes)) == 1) {
        struct slot *slot = &slots[random() % IN_FLIGHT];
        receive_packet(slot);
        send_packet(slot, bytes, header->caplen);
    }
    if (result == PCAP_ERROR)
        fail(pcap_geterr(capture));
    for (size_t i = 0; i < IN_FLIGHT; i++)
        receive_packet(&slots[i]);

    printf("%zu packets: %zu lost, %zu refused, the rest exact\n", sent, lost, refused);
    printf("%zu bytes crossed as %zu: %.1f%% saved\n", sent_bytes, encoded_bytes,
           sent_bytes ? 100 - 100 * (double)encoded_bytes / (double)sent_bytes : 0);
    weir_link_encoder_destroy(encoder);
    weir_link_decoder_destroy(decoder);
    pcap_close(capture);
    return 0;
}
