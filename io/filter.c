#include "io/filter.h"

#include <byteswap.h>
#include <pcap/pcap.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct filter_program {
    struct bpf_program code;
    struct filter_program *next;
};

struct filter {
    char *expression;
    pthread_mutex_t lock; /* a merge's readers share the filter */
    struct filter_program *programs;
    const struct filter_program *by_link[2][UINT16_MAX + 1];
};

weir_status filter_create(struct filter **filter, const char *expression, weir_error *error)
{
    *filter = calloc(1, sizeof **filter);
    if (*filter)
        pthread_mutex_init(&(*filter)->lock, NULL);
    if (!*filter || !((*filter)->expression = strdup(expression)))
        return weir_fail_errno(error, "cannot compile the filter");

    /* Any other complaint may be about Ethernet alone, so it waits for the capture's link types. */
    const struct filter_program *program;
    weir_status status = filter_compile(*filter, DLT_EN10MB, false, &program, error);
    return status == WEIR_ERROR_ARGUMENT && !strstr(error->message, "syntax error") ? WEIR_OK
                                                                                    : status;
}

void filter_destroy(struct filter *filter)
{
    if (!filter)
        return;
    while (filter->programs) {
        struct filter_program *program = filter->programs;
        filter->programs = program->next;
        pcap_freecode(&program->code);
        free(program);
    }
    free(filter->expression);
    free(filter);
}

/* libpcap would speak of "savefiles", even to one who reads an interface. */
static const char *complaint_of(pcap_t *handle)
{
    return strstr(pcap_geterr(handle), "when reading savefiles")
               ? "a filter sees only a frame's bytes, so it cannot test the direction or the "
                 "interface; try 'ether src' or 'ether dst'"
               : pcap_geterr(handle);
}

/* Compiles against an empty capture file. A handle from pcap_open_dead would need the DLT_ value,
 * and would match loopback headers as this host writes them rather than as any file may. */
static weir_status compile(const char *expression, uint16_t link_type, bool is_swapped,
                           struct bpf_program *code, weir_error *error)
{
    struct pcap_file_header header = {
        .magic = is_swapped ? bswap_32(0xa1b2c3d4) : 0xa1b2c3d4,
        .version_major = is_swapped ? bswap_16(PCAP_VERSION_MAJOR) : PCAP_VERSION_MAJOR,
        .version_minor = is_swapped ? bswap_16(PCAP_VERSION_MINOR) : PCAP_VERSION_MINOR,
        .linktype = is_swapped ? bswap_32(link_type) : link_type,
    };
    FILE *file = fmemopen(&header, sizeof header, "rb");
    if (!file)
        return weir_fail_errno(error, "cannot compile the filter");
    char cause[PCAP_ERRBUF_SIZE];
    pcap_t *handle = pcap_fopen_offline(file, cause);
    if (!handle) {
        fclose(file);
        return weir_fail(error, WEIR_ERROR_SYSTEM, "cannot compile the filter: %s", cause);
    }

    weir_status status = WEIR_OK;
    /* The optimiser refuses an expression that matches nothing on this link type, as "arp" does on
     * a loopback. A netmask of 0, which tcpdump uses for files, allows "ip broadcast". */
    if (pcap_compile(handle, code, expression, true, 0) != 0 &&
        pcap_compile(handle, code, expression, false, 0) != 0)
        status = weir_fail(error, WEIR_ERROR_ARGUMENT, "bad filter for link type %s: %s",
                           pcap_datalink_val_to_description_or_dlt(pcap_datalink(handle)),
                           complaint_of(handle));
    pcap_close(handle);
    return status;
}

static weir_status find_or_compile(struct filter *filter, uint16_t link_type, bool is_swapped,
                                   const struct filter_program **program, weir_error *error)
{
    *program = filter->by_link[is_swapped][link_type];
    if (*program)
        return WEIR_OK;

    struct filter_program *compiled = malloc(sizeof *compiled);
    if (!compiled)
        return weir_fail_errno(error, "cannot compile the filter");
    weir_status status = compile(filter->expression, link_type, is_swapped, &compiled->code, error);
    if (status != WEIR_OK) {
        free(compiled);
        return status;
    }
    compiled->next = filter->programs;
    filter->programs = compiled;
    *program = filter->by_link[is_swapped][link_type] = compiled;
    return WEIR_OK;
}

weir_status filter_compile(struct filter *filter, uint16_t link_type, bool is_swapped,
                           const struct filter_program **program, weir_error *error)
{
    pthread_mutex_lock(&filter->lock);
    const weir_status status = find_or_compile(filter, link_type, is_swapped, program, error);
    pthread_mutex_unlock(&filter->lock);
    return status;
}

bool filter_accepts(const struct filter_program *program, const uint8_t *frame, uint32_t length,
                    uint32_t wire_length)
{
    struct pcap_pkthdr header = {.caplen = length, .len = wire_length};
    return pcap_offline_filter(&program->code, &header, frame) != 0;
}
