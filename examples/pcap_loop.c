/* pcap_loop IN OUT: a libpcap loop that copies a capture. The marked lines drop its duplicates. */
#include <stdio.h>

#include <pcap/pcap.h>
#include <weir/weir.h>

/* Gives false, after a message, on failure. */
static bool copy_packets(pcap_t *in, pcap_dumper_t *out)
{
    weir_dedup *dedup;                                      /* weir */
    weir_error error;                                       /* weir */
    weir_status status = weir_dedup_create(&dedup, &error); /* weir */

    struct pcap_pkthdr *header;
    const u_char *bytes;
    int result = 0;
    while (status == WEIR_OK && (result = pcap_next_ex(in, &header, &bytes)) == 1) {
        /* weir: libpcap reuses its buffer, so each burst is one packet. The link types that weir
         * parses may be given by their DLT_ values, as here. */
        const weir_packet packet = {
            .data = bytes,
            .length = header->caplen,
            .wire_length = header->len,
            .time = header->ts.tv_sec * INT64_C(1000000000) + header->ts.tv_usec,
            .link_type = (uint16_t)pcap_datalink(in),
        };
        weir_verdict verdict;                                           /* weir */
        status = weir_dedup_burst(dedup, &packet, 1, &verdict, &error); /* weir */
        if (!verdict.is_duplicate)                                      /* weir */
            pcap_dump((u_char *)out, header, bytes);
    }
    weir_dedup_destroy(dedup); /* weir */

    if (status != WEIR_OK || result == PCAP_ERROR)
        fprintf(stderr, "%s\n", status != WEIR_OK ? error.message : pcap_geterr(in));
    else if (pcap_dump_flush(out) != 0 || ferror(pcap_dump_file(out)))
        perror("cannot write the capture");
    else
        return true;
    return false;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: pcap_loop IN OUT\n", stderr);
        return 2;
    }
    /* This puts nanoseconds in tv_usec. Under libpcap's default, multiply that by 1,000. */
    char cause[PCAP_ERRBUF_SIZE];
    pcap_t *in =
        pcap_open_offline_with_tstamp_precision(argv[1], PCAP_TSTAMP_PRECISION_NANO, cause);
    if (!in) {
        fprintf(stderr, "%s\n", cause);
        return 1;
    }
    pcap_dumper_t *out = pcap_dump_open(in, argv[2]);
    bool succeeded = out && copy_packets(in, out);
    if (out)
        pcap_dump_close(out);
    else
        pcap_perror(in, "cannot write the capture");
    pcap_close(in);
    return !succeeded;
}
