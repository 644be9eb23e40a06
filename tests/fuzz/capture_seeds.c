#include "tests/fuzz/capture_seeds.h"

#include <pcap/dlt.h>
#include <stdlib.h>

#include "tests/support/compress.h"
#include "tests/support/random_captures.h"

static const uint8_t zeros[64];

static void add_options(struct built_capture *capture, uint64_t *seed)
{
    for (uint32_t left = random_between(seed, 0, 3); left > 0; left--) {
        const uint16_t code = (uint16_t)random_between(seed, 1, 9);
        add_number_option(capture, code == 9 ? 2989 : code, code == OPTION_PACKET_FLAGS ? 4 : 8, 1);
    }
}

/* Blocks of every type, with options, and frames that may hold what looks like a record. */
static struct built_capture rich_pcapng(uint64_t *seed)
{
    static const uint16_t link_types[] = {ETHERNET, ETHERNET, DLT_NFLOG, DLT_LINUX_SLL};
    static const uint8_t resolutions[] = {6, 9, 12, 3, 0x80 | 10, 0x80 | 4};
    static const uint32_t others[][2] = {{NAME_RESOLUTION, 4},     {INTERFACE_STATISTICS, 12},
                                         {DECRYPTION_SECRETS, 8},  {CUSTOM_NOT_TO_COPY, 4},
                                         {SIMPLE_PACKET_BLOCK, 4}, {0xbad, 4}};
    struct built_capture capture = {0};
    put_section(&capture, random_between(seed, 0, 1));
    add_options(&capture, seed);
    for (uint16_t id = 0; id < 2; id++) {
        put_interface(&capture, &(struct built_interface){link_types[random_between(seed, 0, 3)], 0,
                                                          resolutions[random_between(seed, 0, 5)]});
        add_number_option(&capture, OPTION_FCS_LENGTH, 1, 4);
        add_options(&capture, seed);
        for (uint64_t i = 0; i < 3; i++) {
            uint8_t frame[sizeof zeros] = {0};
            const uint32_t length = random_between(seed, 0, sizeof frame);
            if (i > 0)
                memcpy(frame, capture.file.data + capture.last_block, MIN_BLOCK);
            put_packet_block(&capture, i == 1 ? OBSOLETE_PACKET : ENHANCED_PACKET,
                             (struct packet_facts){0, length, length, .interface = id},
                             (i + id) * 512000, frame);
            add_options(&capture, seed);
        }
        const uint32_t *other = others[random_between(seed, 0, COUNT_OF(others) - 1)];
        put_block(&capture, other[0], zeros, other[1]);
        add_options(&capture, seed);
    }
    return capture;
}

static struct built_capture capture_with_long_run(uint32_t dialect)
{
    static const uint8_t frame[LONG_RUN_SIZE + 16];
    struct built_capture capture = spaced_capture(dialect, 0, 2);
    const size_t run =
        capture.file.size + MIN_ENHANCED_PACKET - 4; /* in the frame, in any dialect */
    add_packet_at(&capture, 0, frame, sizeof frame);
    add_packet_at(&capture, NANOSECONDS, frame, 20);
    uint8_t *rest = mempcpy(capture.file.data + run, LONG_RUN, strlen(LONG_RUN));
    memmove(rest, capture.file.data + run + LONG_RUN_SIZE, capture.file.size - run - LONG_RUN_SIZE);
    capture.file.size -= LONG_RUN_SIZE - strlen(LONG_RUN);
    return capture;
}

static struct built_capture any_capture(uint64_t *seed)
{
    const uint32_t dialect = random_between(seed, 0, 2 * CAPTURE_DIALECTS);
    if (dialect >= CAPTURE_DIALECTS)
        return rich_pcapng(seed);
    if (random_between(seed, 0, 5) == 0)
        return capture_with_long_run(dialect);
    return random_between(seed, 0, 1) ? random_capture(seed, dialect, 3)
                                      : spaced_capture(dialect, 0, 12);
}

static void append_file(struct bytes *input, uint64_t *seed)
{
    static const char *const codecs[] = {"gzip", "zstd", "lz4", "xz", "bzip2"};
    struct built_capture capture = any_capture(seed);
    const uint32_t codec = random_between(seed, 0, 40);
    struct bytes packed = {0};
    if (codec < COUNT_OF(codecs))
        packed = compress_as(codecs[codec], capture.file.data, capture.file.size);
    const struct bytes file = packed.data ? packed : capture.file;
    bytes_append(input, file.data, file.size);
    free(packed.data);
    built_capture_free(&capture);
}

void make_seeds(uint64_t *seed)
{
    for (uint32_t i = 0; i < 200; i++) {
        struct bytes input = {0};
        append_file(&input, seed);
        if (i % 3 == 0) {
            bytes_append(&input, FILE_BORDER, strlen(FILE_BORDER));
            append_file(&input, seed);
        }
        struct capture_choices choices;
        random_fill(seed, (uint8_t *)&choices, sizeof choices);
        choices.size /= 4;
        choices.extra %= 8;
        choices.filters = i % 8 == 0;
        add_seed(&choices, sizeof choices, input.data, input.size);
        free(input.data);
    }
}
