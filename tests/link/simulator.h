/* A seeded link in one process, for the tests and the benchmark. Time is counted in ticks, and the
 * sender sends one packet in each: one that has not arrived in time, or else the next. */
#ifndef TESTS_LINK_SIMULATOR_H
#define TESTS_LINK_SIMULATOR_H

#include <stdlib.h>
#include <string.h>

#include <pcap/pcap.h>

#include "io/generate_record.h"
#include "pipeline/link/ends.h"

enum { WHEEL_TICKS = 1 << 14 }; /* more than any delay */

/* Packets that lie end to end. */
struct packet_list {
    uint8_t *bytes;
    size_t *begin; /* has one more than `count` */
    size_t count;
};

/* What befalls messages in one direction. The doubles are chances. */
struct path_model {
    double loss;
    uint32_t burst; /* each loss also takes so many of the messages after it */
    double repeat, damage, reorder;
    uint32_t delay, most_reorder; /* a reordered or repeated message is up to so much later */
};

struct message {
    struct message *next;
    size_t packet, size;
    uint8_t bytes[];
};

struct direction {
    struct path_model model;
    uint32_t burst_left;
    struct message *wheel[WHEEL_TICKS];
};

struct link_totals {
    uint64_t sent, sent_bytes, encoded_bytes; /* with retransmissions */
    uint64_t lost, damaged;                   /* by the link, on the way out */
    uint64_t refused, wrong;                  /* by the decoder */
    uint64_t feedback_bytes, most_growth;
};

struct simulator {
    const struct packet_list *packets;
    weir_link_encoder *encoder;
    weir_link_decoder *decoder;
    struct direction out, back;
    uint32_t timeout; /* after which the sender knows whether a packet arrived */
    uint64_t seed, draws, now, last_refusal;
    size_t next, arrived;
    bool *has_arrived;
    size_t awaited[WHEEL_TICKS]; /* the packet sent at each tick, plus one */
    struct link_totals totals;
    uint8_t buffer[WEIR_LINK_MAX_PACKET + WEIR_LINK_MAX_GROWTH];
};

static inline void *must_have(void *memory)
{
    if (!memory)
        abort();
    return memory;
}

/* As far as libpcap reads the capture. */
static inline struct packet_list packet_list_read(const char *path)
{
    struct packet_list list = {must_have(malloc(1)), must_have(calloc(1, sizeof(size_t))), 0};
    char cause[PCAP_ERRBUF_SIZE];
    pcap_t *capture = pcap_open_offline(path, cause);
    struct pcap_pkthdr *header;
    const u_char *bytes;
    for (size_t room = 0, slots = 0; capture && pcap_next_ex(capture, &header, &bytes) == 1;) {
        const size_t end = list.begin[list.count] + header->caplen;
        if (end > room)
            list.bytes = must_have(realloc(list.bytes, room = 2 * end));
        if (list.count + 2 > slots)
            list.begin = must_have(realloc(list.begin, (slots = 2 * slots + 2) * sizeof(size_t)));
        memcpy(list.bytes + list.begin[list.count], bytes, header->caplen);
        list.begin[++list.count] = end;
    }
    if (capture)
        pcap_close(capture);
    return list;
}

static inline void packet_list_free(struct packet_list *list)
{
    free(list->bytes);
    free(list->begin);
}

static inline const uint8_t *packet_bytes(const struct packet_list *list, size_t packet)
{
    return list->bytes + list->begin[packet];
}

static inline size_t packet_size(const struct packet_list *list, size_t packet)
{
    return list->begin[packet + 1] - list->begin[packet];
}

static inline uint64_t draw(struct simulator *link)
{
    return trace_random(link->seed, link->draws++);
}

static inline bool happens(struct simulator *link, double chance)
{
    return (double)(draw(link) >> 11) < chance * (double)(UINT64_C(1) << 53);
}

static inline void restart_encoder(struct simulator *link, const weir_match_options *options)
{
    weir_error error;
    weir_link_encoder_destroy(link->encoder);
    if (link_encoder_create(&link->encoder, options, draw(link), &error))
        abort();
}

static inline void restart_decoder(struct simulator *link, const weir_match_options *options)
{
    weir_error error;
    weir_link_decoder_destroy(link->decoder);
    if (link_decoder_create(&link->decoder, options, draw(link), &error))
        abort();
}

/* Both directions get the model, and the timeout is the longest round trip. */
static inline struct simulator *simulator_create(const struct packet_list *packets,
                                                 const weir_match_options *options,
                                                 struct path_model model, uint64_t seed)
{
    struct simulator *link = must_have(calloc(1, sizeof *link));
    link->packets = packets;
    link->has_arrived = must_have(calloc(packets->count + 1, sizeof(bool)));
    link->out.model = link->back.model = model;
    link->timeout = 2 * (model.delay + model.most_reorder) + 1;
    link->seed = seed;
    restart_encoder(link, options);
    restart_decoder(link, options);
    return link;
}

static inline struct message *take_due(struct direction *direction, uint64_t tick)
{
    struct message **slot = &direction->wheel[tick % WHEEL_TICKS];
    struct message *message = *slot;
    if (message)
        *slot = message->next;
    return message;
}

static inline void simulator_destroy(struct simulator *link)
{
    for (uint64_t tick = 0; tick < WHEEL_TICKS; tick++)
        for (struct message *message;
             (message = take_due(&link->out, tick)) || (message = take_due(&link->back, tick));)
            free(message);
    weir_link_encoder_destroy(link->encoder);
    weir_link_decoder_destroy(link->decoder);
    free(link->has_arrived);
    free(link);
}

/* Sends the start of the buffer. */
static inline void carry(struct simulator *link, struct direction *direction, size_t packet,
                         size_t size)
{
    const struct path_model *model = &direction->model;
    if (direction->burst_left > 0 || happens(link, model->loss)) {
        direction->burst_left =
            direction->burst_left > 0 ? direction->burst_left - 1 : model->burst;
        link->totals.lost += direction == &link->out;
        return;
    }
    for (uint32_t copies = 1 + happens(link, model->repeat); copies > 0; copies--) {
        uint64_t due = link->now + model->delay;
        if (copies > 1 || happens(link, model->reorder))
            due += draw(link) % (model->most_reorder + 1);
        struct message *message = must_have(malloc(sizeof *message + size));
        *message = (struct message){direction->wheel[due % WHEEL_TICKS], packet, size};
        direction->wheel[due % WHEEL_TICKS] = message;
        memcpy(message->bytes, link->buffer, size);
        if (happens(link, model->damage)) {
            message->bytes[draw(link) % size] ^= (uint8_t)(1 + draw(link) % 255);
            link->totals.damaged += direction == &link->out;
        }
    }
}

static inline void send_packet(struct simulator *link, size_t packet)
{
    const size_t size = packet_size(link->packets, packet);
    size_t encoded;
    weir_error error;
    if (weir_link_encode(link->encoder, packet_bytes(link->packets, packet), size, link->buffer,
                         &encoded, &error))
        abort();
    link->totals.sent++;
    link->totals.sent_bytes += size;
    link->totals.encoded_bytes += encoded;
    if (encoded > size + link->totals.most_growth)
        link->totals.most_growth = encoded - size;
    link->awaited[(link->now + link->timeout) % WHEEL_TICKS] = packet + 1;
    carry(link, &link->out, packet, encoded);
}

static inline void receive_packet(struct simulator *link, const struct message *message)
{
    size_t size;
    weir_error error;
    if (weir_link_decode(link->decoder, message->bytes, message->size, link->buffer,
                         WEIR_LINK_MAX_PACKET, &size, &error)) {
        link->totals.refused++;
        link->last_refusal = link->now;
    } else if (size != packet_size(link->packets, message->packet) ||
               memcmp(link->buffer, packet_bytes(link->packets, message->packet), size) != 0) {
        link->totals.wrong++;
    } else if (!link->has_arrived[message->packet]) {
        link->has_arrived[message->packet] = true;
        link->arrived++;
    }
    if (weir_link_feedback_is_due(link->decoder)) {
        size = weir_link_write_feedback(link->decoder, link->buffer);
        link->totals.feedback_bytes += size;
        carry(link, &link->back, 0, size);
    }
}

static inline void simulator_tick(struct simulator *link)
{
    size_t *awaited = &link->awaited[link->now % WHEEL_TICKS];
    if (*awaited > 0 && !link->has_arrived[*awaited - 1])
        send_packet(link, *awaited - 1);
    else if (link->next < link->packets->count)
        send_packet(link, link->next++);
    *awaited = 0;

    weir_error error;
    for (struct message *message; (message = take_due(&link->out, link->now)); free(message))
        receive_packet(link, message);
    for (struct message *message; (message = take_due(&link->back, link->now)); free(message))
        weir_link_read_feedback(link->encoder, message->bytes, message->size, &error);
    link->now++;
}

/* Runs until so many packets have arrived. False if that takes so long as to be a stall. */
static inline bool simulator_run(struct simulator *link, size_t arrived)
{
    const uint64_t limit = link->now + 2 * link->packets->count + 20 * (uint64_t)link->timeout;
    while (link->arrived < arrived && link->now < limit)
        simulator_tick(link);
    return link->arrived >= arrived;
}

/* The share of the sent bytes that did not have to cross. */
static inline double link_savings(const struct link_totals *totals)
{
    return 1 - (double)totals->encoded_bytes / (double)totals->sent_bytes;
}

#endif
