/* Both ends of a lossy link. The input is a script for the sender, the channel and a forger.
 *
 * Whatever happens, a packet that the encoder made is given exactly or not at all. While the
 * channel only loses, repeats and reorders, none is refused. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "pipeline/link/ends.h"
#include "pipeline/link/wire.h"
#include "tests/fuzz/target.h"

enum { IN_FLIGHT = 16, MOST_SENT = 3 << 20, SOURCE_SIZE = 1 << 20, ZEROS = 4096 };

struct message {
    uint8_t *bytes, *original;
    size_t size, original_size;
    size_t sent_before;
};

/* The latest messages in one direction, any of which may arrive any number of times. */
struct channel {
    struct message messages[IN_FLIGHT];
    size_t count;
};

struct link {
    weir_link_encoder *encoder;
    weir_link_decoder *decoder;
    struct channel packets, feedback;
    uint64_t position; /* of the latest cached packet that states all of it */
    size_t sent;
    bool is_disturbed; /* by a restart or a forgery */
};

static void post(struct channel *channel, struct message message)
{
    struct message *place = &channel->messages[channel->count++ % IN_FLIGHT];
    free(place->bytes);
    free(place->original);
    *place = message;
}

static const struct message *in_flight(const struct channel *channel, size_t age)
{
    age %= IN_FLIGHT;
    return age < channel->count ? &channel->messages[(channel->count - 1 - age) % IN_FLIGHT] : NULL;
}

/* Packets are pieces of this, so that they repeat. */
static const uint8_t *source_at(size_t offset)
{
    static uint8_t source[SOURCE_SIZE + WEIR_LINK_MAX_PACKET];
    if (source[ZEROS] == 0)
        random_fill(&(uint64_t){1}, source + ZEROS, sizeof source - ZEROS);
    return source + offset % SOURCE_SIZE;
}

static void encode(struct link *link, const uint8_t *bytes, size_t size)
{
    struct message message = {.original = exact_copy(bytes, size), .original_size = size};
    uint8_t *out = malloc(size + WEIR_LINK_MAX_GROWTH);
    weir_error error;
    assert_ok(weir_link_encode(link->encoder, message.original, size, out, &message.size, &error),
              &error);
    message.bytes = exact_copy(out, message.size);
    message.sent_before = link->sent;
    if (out[0] & KIND_LONG)
        link->position = header_get(out, KIND_CACHED | KIND_LONG).position;
    link->sent += size;
    post(&link->packets, message);
    free(out);
}

/* `bytes` stand for the message, and `room` may be too little. */
static bool decode(struct link *link, const struct message *message, const uint8_t *bytes,
                   size_t size, size_t room)
{
    uint8_t *out = malloc(room); // NOLINT(clang-analyzer-optin.portability.UnixAPI)
    size_t given;
    weir_error error;
    const bool is_given = !weir_link_decode(link->decoder, bytes, size, out, room, &given, &error);
    assert_true(given <= (is_given ? room : 0));
    if (is_given && message)
        assert_true(given == message->original_size && memcmp(out, message->original, given) == 0);
    free(out);
    return is_given;
}

static void deliver(struct link *link, size_t age)
{
    const struct message *message = in_flight(&link->packets, age);
    if (message && !decode(link, message, message->bytes, message->size, message->original_size))
        assert_true(link->is_disturbed || link->sent - message->sent_before > LEAST_SLACK);
}

static void write_feedback(struct link *link)
{
    uint8_t out[WEIR_LINK_MAX_FEEDBACK];
    const size_t size = weir_link_write_feedback(link->decoder, out);
    post(&link->feedback, (struct message){exact_copy(out, size), .size = size});
}

static void read_feedback(struct link *link, size_t age)
{
    const struct message *message = in_flight(&link->feedback, age);
    weir_error error;
    if (message)
        assert_ok(weir_link_read_feedback(link->encoder, message->bytes, message->size, &error),
                  &error);
}

static void send_pieces(struct link *link, struct draw *script)
{
    struct bytes packet = {0};
    for (uint32_t pieces = draw_number(script, 1) % 4 + 1; pieces > 0; pieces--) {
        const uint8_t *piece = source_at(draw_number(script, 2));
        bytes_append(&packet, piece, 4 * (size_t)draw_number(script, 1));
    }
    encode(link, packet.data, packet.size);
    free(packet.data);
}

/* Many packets in a row, with a pattern of losses, reach the ends of the rings and the sets. */
static void send_train(struct link *link, struct draw *script)
{
    const size_t offset = 16 * (size_t)draw_number(script, 2);
    const size_t size = (size_t)WEIR_LINK_MAX_PACKET >> draw_number(script, 1) % 13;
    const size_t count = draw_number(script, 1) / (size < 1024 ? 1 : 32);
    const uint32_t losses = draw_number(script, 1);
    for (size_t i = 0; i < count && link->sent < MOST_SENT; i++) {
        encode(link, source_at(offset + i * size), size);
        if (!(losses >> i % 7 & 1))
            deliver(link, 0);
        if (losses >> 7 || !weir_link_feedback_is_due(link->decoder))
            continue;
        write_feedback(link);
        read_feedback(link, 0);
    }
}

/* Changes some bytes, and cuts or lengthens the message. Free the copy. */
static struct message damaged(const struct message *message, struct draw *script)
{
    const size_t at = draw_number(script, 1) % (message->size + 1);
    const uint32_t choice = draw_number(script, 1);
    const struct draw patch = draw_bytes(script, choice % 32);
    const size_t size = MAX(choice & 32 ? 0 : message->size, at + patch.size);
    uint8_t *bytes = realloc(exact_copy(message->bytes, MIN(size, message->size)), MAX(size, 1));
    /* The fuzzer learns checksums from comparisons, and would forge a message if it could state
     * one. */
    for (size_t i = 0; i < patch.size; i++)
        bytes[at + i] = patch.data[i] ^ message->bytes[(at + i) % message->size];
    return (struct message){bytes, .size = size};
}

static void damage_packet(struct link *link, struct draw *script)
{
    const struct message *message = in_flight(&link->packets, draw_number(script, 1));
    if (!message)
        return;
    const struct message copy = damaged(message, script);
    const size_t room = draw_number(script, 1) % 2 ? WEIR_LINK_MAX_PACKET : message->size / 2;
    decode(link, message, copy.bytes, copy.size, room);
    free(copy.bytes);
}

static void forge_feedback(struct link *link, struct draw *script)
{
    const uint32_t choice = draw_number(script, 1);
    const struct message *message = in_flight(&link->feedback, choice);
    if (!message)
        return;
    const struct message copy = damaged(message, script);
    const size_t checked = copy.size - PLAIN_CHECK_SIZE;
    if (choice < 224 && copy.size >= PLAIN_CHECK_SIZE)
        put_little(copy.bytes + checked, content_hash(copy.bytes, checked), PLAIN_CHECK_SIZE);
    weir_error error;
    link->is_disturbed |= !weir_link_read_feedback(link->encoder, copy.bytes, copy.size, &error);
    free(copy.bytes);
}

/* Puts other bytes in the decoder's cache, near the encoder's or anywhere. */
static void forge_packet(struct link *link, struct draw *script)
{
    const int64_t away = (int16_t)draw_number(script, 2);
    const uint64_t position =
        (link->position + ((uint64_t)away << draw_number(script, 1) % 42)) & POSITION_MASK;
    const uint8_t *packet = source_at(draw_number(script, 2));
    const size_t size = draw_number(script, 1);
    const uint32_t kind = KIND_CACHED | KIND_LONG;
    uint8_t bytes[WEIR_LINK_MAX_GROWTH + UINT8_MAX];
    const uint64_t check = check_of(kind, position, content_hash(packet, size));
    header_put(bytes, (struct link_header){kind, position, check});
    memcpy(bytes + header_size(kind), packet, size);
    decode(link, NULL, bytes, header_size(kind) + size, size);
    link->is_disturbed = true;
}

static weir_match_options draw_options(struct draw *script)
{
    const uint32_t choice = draw_number(script, 1);
    return (weir_match_options){WEIR_MIN_CACHE + (choice % 16 * 20011), 4 + choice / 16 % 5};
}

/* Small numbers give streams that overlap, and positions that wrap. */
static uint64_t draw_identity(struct draw *script)
{
    const uint64_t number = draw_number(script, 2);
    return -(number << draw_number(script, 1) % 48);
}

static void restart_encoder(struct link *link, struct draw *script)
{
    link->is_disturbed |= link->encoder != NULL;
    weir_link_encoder_destroy(link->encoder);
    const weir_match_options options = draw_options(script);
    weir_error error;
    assert_ok(link_encoder_create(&link->encoder, &options, draw_identity(script), &error), &error);
}

static void restart_decoder(struct link *link, struct draw *script)
{
    link->is_disturbed |= link->decoder != NULL;
    weir_link_decoder_destroy(link->decoder);
    const weir_match_options options = draw_options(script);
    weir_error error;
    assert_ok(link_decoder_create(&link->decoder, &options, draw_identity(script), &error), &error);
}

static void deliver_any(struct link *link, struct draw *script)
{
    deliver(link, draw_number(script, 1));
}

static void read_any_feedback(struct link *link, struct draw *script)
{
    write_feedback(link);
    read_feedback(link, draw_number(script, 1));
}

static void exchange(struct link *link, struct draw *script)
{
    send_pieces(link, script);
    deliver(link, 0);
    write_feedback(link);
    read_feedback(link, 0);
}

void check_input(struct draw input)
{
    static void (*const steps[])(struct link *, struct draw *) = {
        exchange,          exchange,       exchange,     send_pieces,     send_pieces,
        deliver_any,       deliver_any,    send_train,   damage_packet,   damage_packet,
        read_any_feedback, forge_feedback, forge_packet, restart_encoder, restart_decoder,
    };
    struct link link = {0};
    restart_encoder(&link, &input);
    restart_decoder(&link, &input);
    while (input.size > 0)
        steps[draw_number(&input, 1) % COUNT_OF(steps)](&link, &input);
    for (size_t i = 0; i < IN_FLIGHT; i++) {
        post(&link.packets, (struct message){0});
        post(&link.feedback, (struct message){0});
    }
    weir_link_encoder_destroy(link.encoder);
    weir_link_decoder_destroy(link.decoder);
}

void make_seeds(uint64_t *seed)
{
    for (size_t size = 16; size <= 128; size += 4) {
        uint8_t script[128];
        random_fill(seed, script, size);
        add_seed("", 0, script, size);
    }
}
