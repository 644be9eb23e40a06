/* The header parser and the key of deduplication, on one frame of any link type. */
#include <stdlib.h>
#include <string.h>

#include "kernels/dedup/cpu.h"
#include "kernels/dedup/key.h"
#include "tests/fuzz/random_frames.h"
#include "tests/fuzz/target.h"
#include "tests/support/frames.h"

struct choices {
    uint16_t link_type;
    uint16_t uncaptured;
    uint8_t max_bytes; /* 0 for all */
    bool whole_frame : 1, inner : 1, per_vlan : 1, ignores_checksum : 1;
    uint8_t direction : 2;
    uint16_t stretch; /* from STRETCHED on, so many zeros are added, for a key of several chunks */
};

enum { STRETCHED = UINT16_MAX - 256 };

static void check_payload(const weir_packet *packet)
{
    const enum link_kind link = link_kind_of(packet->link_type);
    const struct span payload = packet_payload(packet->data, packet->length, link);
    assert_true(payload.begin <= payload.end && payload.end <= packet->length);
    if (link == LINK_UNKNOWN)
        assert_int_equal(payload.end - payload.begin, packet->length);
}

static const struct secret *the_secret(void)
{
    static struct secret secret;
    if (secret.head[0] == 0)
        random_fill(&(uint64_t){1}, (uint8_t *)&secret, sizeof secret);
    return &secret;
}

/* The CPU's shortcuts for common frames must agree with threads that share a key, as a GPU's do. */
static void check_key(const weir_packet *packet, const struct key_rule *rule)
{
    enum { SHARES = 3 };
    const struct secret *secret = the_secret();
    struct sighting shared;
    struct key key;
    uint64_t notes[KEY_MAX_NOTES];
    describe_packet(&shared, &key, notes, packet, rule);
    assert_true(key.lead.size <= KEY_MAX_LEAD && key.notes.size <= sizeof notes);
    wide_word sum = 0;
    for (uint32_t i = 0; i < SHARES; i++)
        sum += hash_key(&key, secret, (struct share){i, SHARES});
    finish_sighting(&shared, sum, &key, rule, secret);

    struct sighting alone;
    sight_packets(&alone, packet, 1, rule, secret);
    assert_memory_equal(&alone, &shared, sizeof alone);
}

void check_input(struct draw input)
{
    struct choices choices;
    draw_into(&input, &choices, sizeof choices);
    const size_t length = input.size + (choices.stretch < STRETCHED ? 0 : choices.stretch);
    uint8_t *frame = calloc(length, 1); // NOLINT(clang-analyzer-optin.portability.UnixAPI)
    const weir_packet packet = {
        .data = memcpy(frame, input.data, input.size),
        .length = (uint32_t)length,
        .wire_length = (uint32_t)length + choices.uncaptured,
        .link_type = choices.link_type,
        .direction = choices.direction,
    };
    check_payload(&packet);
    check_key(&packet, &(struct key_rule){choices.max_bytes ? choices.max_bytes : UINT32_MAX,
                                          choices.whole_frame, choices.inner, choices.per_vlan,
                                          choices.ignores_checksum});
    free(frame);
}

static void add_built_frame(const struct built_frame *frame, void *context)
{
    (void)context;
    const struct choices choices = {frame->link_type};
    add_seed(&choices, sizeof choices, frame->bytes, frame->length);
}

static void add_random_frame(const weir_packet *packet)
{
    const struct choices choices = {packet->link_type, .inner = packet->length % 2};
    add_seed(&choices, sizeof choices, packet->data, packet->length);
}

void make_seeds(uint64_t *seed)
{
    for_each_built_frame(add_built_frame, NULL);
    for_each_random_frame(seed, add_random_frame);
}
