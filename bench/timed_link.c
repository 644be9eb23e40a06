#include "bench/timed_link.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

enum { BURST = 32, ROOM = BURST * (WEIR_LINK_MAX_PACKET + WEIR_LINK_MAX_GROWTH) };

/* A burst's messages lie end to end. */
struct messages {
    size_t count, begin[BURST + 1];
    uint8_t bytes[ROOM];
};

struct timed_link {
    weir_link_encoder *encoder;
    weir_link_decoder *decoder;
    struct messages encoded, decoded, feedback;
};

static uint8_t *end_of(struct messages *messages)
{
    return messages->bytes + messages->begin[messages->count];
}

static void add_message(struct messages *messages, size_t size)
{
    messages->begin[messages->count + 1] = messages->begin[messages->count] + size;
    messages->count++;
}

static const uint8_t *bytes_of(const struct messages *messages, size_t i)
{
    return messages->bytes + messages->begin[i];
}

static size_t size_of(const struct messages *messages, size_t i)
{
    return messages->begin[i + 1] - messages->begin[i];
}

static void encode(struct timed_link *link, const weir_packet *packets, size_t count)
{
    weir_error error;
    for (size_t i = 0; i < link->feedback.count; i++)
        require_ok(weir_link_read_feedback(link->encoder, bytes_of(&link->feedback, i),
                                           size_of(&link->feedback, i), &error),
                   &error);
    link->encoded.count = 0;
    for (size_t i = 0, size; i < count; i++) {
        require_ok(weir_link_encode(link->encoder, packets[i].data, packets[i].length,
                                    end_of(&link->encoded), &size, &error),
                   &error);
        add_message(&link->encoded, size);
    }
}

static void decode(struct timed_link *link)
{
    weir_error error;
    link->decoded.count = link->feedback.count = 0;
    for (size_t i = 0, size; i < link->encoded.count; i++) {
        require_ok(weir_link_decode(link->decoder, bytes_of(&link->encoded, i),
                                    size_of(&link->encoded, i), end_of(&link->decoded),
                                    WEIR_LINK_MAX_PACKET, &size, &error),
                   &error);
        add_message(&link->decoded, size);
        if (weir_link_feedback_is_due(link->decoder))
            add_message(&link->feedback,
                        weir_link_write_feedback(link->decoder, end_of(&link->feedback)));
    }
}

static void compare(const struct messages *decoded, const weir_packet *packets)
{
    for (size_t i = 0; i < decoded->count; i++)
        if (size_of(decoded, i) != packets[i].length ||
            memcmp(bytes_of(decoded, i), packets[i].data, packets[i].length) != 0)
            die("wrong result: a packet differs after the link");
}

struct link_times timed_link_send(struct timed_link *link, const weir_packet *packets, size_t count)
{
    struct link_times times = {0};
    const double start = seconds_now();
    const clock_t start_on_core = clock();
    for (size_t first = 0; first < count; first += BURST) {
        const double begun = seconds_now();
        encode(link, packets + first, MIN(BURST, count - first));
        const double sent = seconds_now();
        decode(link);
        times.decoding += seconds_now() - sent;
        times.encoding += sent - begun;
        compare(&link->decoded, packets + first);
    }
    /* CPU time is too slow to read for each burst, so it is shared out by the time of day. */
    const double on_core =
        (double)(clock() - start_on_core) / CLOCKS_PER_SEC / (seconds_now() - start);
    return (struct link_times){times.encoding * on_core, times.decoding * on_core};
}

struct timed_link *timed_link_create(void)
{
    struct timed_link *link = allocate(1, sizeof *link);
    weir_error error;
    require_ok(weir_link_encoder_create(&link->encoder, NULL, &error), &error);
    require_ok(weir_link_decoder_create(&link->decoder, NULL, &error), &error);
    return link;
}

void timed_link_destroy(struct timed_link *link)
{
    weir_link_encoder_destroy(link->encoder);
    weir_link_decoder_destroy(link->decoder);
    free(link);
}
