#include "io/merge_pcapng.h"

#include <search.h>
#include <stdlib.h>

enum { COMMENT_INDEX = -1, MAX_FIRST_SECTION = 1 << 20, MAX_INTERFACES_CHECKED = 64 };

/* An interface description or a section's comment, held once however many inputs have it. */
struct known {
    int32_t index; /* of the interface in its input's section, or COMMENT_INDEX */
    uint32_t size;
    const uint8_t *bytes;
    uint64_t section; /* the latest in the output to describe the interface, or 0 */
    uint32_t id;      /* in that section */
};

static int compare_known(const void *left, const void *right)
{
    const struct known *a = left;
    const struct known *b = right;
    if (a->index != b->index)
        return a->index < b->index ? -1 : 1;
    if (a->size != b->size)
        return a->size < b->size ? -1 : 1;
    return memcmp(a->bytes, b->bytes, a->size);
}

static struct known *find(const struct pcapng_merge *merge, struct known key)
{
    struct known **found = tfind(&key, &merge->known, compare_known);
    return found ? *found : NULL;
}

static struct known *remember(struct pcapng_merge *merge, struct known key)
{
    struct known *known = find(merge, key);
    if (known)
        return known;
    known = malloc(sizeof *known + key.size);
    if (known) {
        *known = key;
        known->bytes = memcpy(known + 1, key.bytes, key.size);
        if (tsearch(known, &merge->known, compare_known))
            return known;
    }
    free(known);
    merge->has_failed = true;
    return NULL;
}

static uint32_t interface_count(const struct pcapng_member *member)
{
    return (uint32_t)(member->interfaces.size / sizeof(void *));
}

static struct known *interface_at(const struct pcapng_member *member, uint32_t index)
{
    return ((struct known **)member->interfaces.data)[index];
}

static void learn_interface(struct pcapng_merge *merge, struct pcapng_member *member,
                            const uint8_t *bytes, size_t size)
{
    const struct known key = {(int32_t)interface_count(member), (uint32_t)size, .bytes = bytes};
    void *description = remember(merge, key);
    if (description && !byte_buffer_add(&member->interfaces, &description, sizeof description))
        merge->has_failed = true;
}

static void learn_section(struct pcapng_member *member, struct pcapng_block block)
{
    member->capture.is_swapped = block.is_swapped;
    member->interfaces.size = 0;
}

static struct known comment_at(const struct options *options)
{
    return (struct known){COMMENT_INDEX, options->length, .bytes = options->value};
}

static bool find_new_comment(const struct pcapng_merge *merge, struct options *options)
{
    while (options_find(options, OPTION_COMMENT))
        if (!find(merge, comment_at(options)))
            return true;
    return false;
}

static void add_comment(struct pcapng_merge *merge, struct byte_buffer *out,
                        const struct options *options)
{
    remember(merge, comment_at(options));
    encode_option(out, OPTION_COMMENT, options->value, options->length);
}

void pcapng_merge_start(struct pcapng_merge *merge, bool is_swapped)
{
    merge->first_section.is_swapped = is_swapped;
    encode_section_start(&merge->first_section);
    merge->has_failed = merge->first_section.has_failed;
}

void pcapng_merge_free(struct pcapng_merge *merge)
{
    tdestroy(merge->known, free);
    byte_buffer_free(&merge->first_section);
}

void pcapng_member_free(struct pcapng_member *member)
{
    free(member->capture.interfaces);
    byte_buffer_free(&member->interfaces);
}

void pcapng_merge_survey_pcap(struct pcapng_merge *merge, struct pcapng_member *member)
{
    const struct interface *interface = member->capture.interfaces;
    struct byte_buffer description = {.is_swapped = link_has_byte_order(interface->link_type)
                                                        ? member->capture.is_swapped
                                                        : merge->first_section.is_swapped};
    encode_interface(&description, interface, NULL);
    if (description.has_failed)
        merge->has_failed = true;
    else
        learn_interface(merge, member, description.data, description.size);
    byte_buffer_free(&description);
}

void pcapng_merge_survey(struct pcapng_merge *merge, struct pcapng_member *member,
                         struct pcapng_block block)
{
    if (block.type == INTERFACE_DESCRIPTION)
        learn_interface(merge, member, block.bytes, block.size);
    if (block.type != SECTION_HEADER)
        return;
    learn_section(member, block);
    struct options options = options_of(block);
    while (merge->first_section.size < MAX_FIRST_SECTION && find_new_comment(merge, &options))
        add_comment(merge, &merge->first_section, &options);
}

void pcapng_merge_add_header(struct pcapng_merge *merge, struct byte_buffer *out)
{
    encode_block_end(&merge->first_section, 0);
    out->is_swapped = merge->first_section.is_swapped;
    byte_buffer_add(out, merge->first_section.data, merge->first_section.size);
    out->has_failed |= merge->has_failed || merge->first_section.has_failed;
    merge->section = 1;
}

/* The header stays open for options. Gives where it begins. */
static size_t open_section(struct pcapng_merge *merge, struct byte_buffer *out, bool is_swapped)
{
    merge->section++;
    merge->interface_count = 0;
    out->is_swapped = is_swapped;
    return encode_section_start(out);
}

static void add_section(struct pcapng_merge *merge, struct byte_buffer *out, bool is_swapped)
{
    encode_block_end(out, open_section(merge, out, is_swapped));
}

/* Makes sure that the section describes the interface. A simple packet needs it to be the first. */
static void describe(struct pcapng_merge *merge, struct byte_buffer *out, struct known *description,
                     bool must_be_first)
{
    if (description->section == merge->section && (!must_be_first || description->id == 0))
        return;
    const struct pcapng_block block = pcapng_block_at(
        description->bytes, load_32(description->bytes, false) != INTERFACE_DESCRIPTION);
    const bool has_place = merge->interface_count < (must_be_first ? 1 : CAPTURE_MAX_INTERFACES);
    const bool suits_order = block.is_swapped == out->is_swapped ||
                             !link_has_byte_order(load_16(block.bytes + 8, block.is_swapped));
    if (!has_place || !suits_order || !encode_block(out, block)) {
        add_section(merge, out, block.is_swapped);
        encode_block(out, block);
    }
    description->section = merge->section;
    description->id = merge->interface_count++;
}

void pcapng_merge_add_interfaces(struct pcapng_merge *merge, struct byte_buffer *out,
                                 const struct pcapng_member *member)
{
    /* Any that would make the first block too long are described when they are met. */
    for (uint32_t i = 0; i < interface_count(member) && out->size < WEIR_MAX_RECORD; i++)
        describe(merge, out, interface_at(member, i), false);
}

/* Sets the interface in the copy of a block that has just been added. */
static void renumber_last(struct byte_buffer *out, struct pcapng_block block, uint32_t id)
{
    if (out->has_failed)
        return;
    uint8_t *field = out->data + out->size - block.size + 8;
    if (block.type == OBSOLETE_PACKET)
        store_16(field, (uint16_t)id, out->is_swapped);
    else if (block.type != SIMPLE_PACKET)
        store_32(field, id, out->is_swapped);
}

/* Adds a block, which names the interface of `description` unless that is NULL. */
static void add_block(struct pcapng_merge *merge, struct byte_buffer *out,
                      struct pcapng_block block, struct known *description)
{
    for (;;) {
        if (description)
            describe(merge, out, description, block.type == SIMPLE_PACKET);
        if (encode_block(out, block))
            break;
        add_section(merge, out, block.is_swapped);
    }
    if (description)
        renumber_last(out, block, description->id);
}

/* An input's section header matters to the output only for a comment that is not yet there. */
static void add_new_comments(struct pcapng_merge *merge, struct byte_buffer *out,
                             struct pcapng_block block)
{
    struct options options = options_of(block);
    if (!find_new_comment(merge, &options))
        return;
    const size_t begin = open_section(merge, out, out->is_swapped);
    do
        add_comment(merge, out, &options);
    while (find_new_comment(merge, &options));
    encode_block_end(out, begin);
}

static bool names_an_interface(const struct pcapng_member *member, struct pcapng_block statistics)
{
    return statistics.size >= MIN_INTERFACE_STATISTICS &&
           pcapng_interface_id(statistics) < interface_count(member);
}

void pcapng_merge_add_other(struct pcapng_merge *merge, struct byte_buffer *out,
                            struct pcapng_member *member, struct pcapng_block block)
{
    switch (block.type) {
    case SECTION_HEADER:
        learn_section(member, block);
        add_new_comments(merge, out, block);
        break;
    case INTERFACE_DESCRIPTION:
        learn_interface(merge, member, block.bytes, block.size);
        if (!merge->has_failed)
            describe(merge, out, interface_at(member, interface_count(member) - 1), false);
        break;
    case INTERFACE_STATISTICS:
        if (names_an_interface(member, block))
            add_block(merge, out, block, interface_at(member, pcapng_interface_id(block)));
        else
            merge->notes_left_out++;
        break;
    case CUSTOM_NOT_TO_COPY:
        merge->notes_left_out++;
        break;
    default:
        add_block(merge, out, block, NULL);
    }
    out->has_failed |= merge->has_failed;
}

static bool has_other_order(const struct byte_buffer *out, const struct pcapng_member *member)
{
    return member->capture.is_swapped != out->is_swapped;
}

static struct recast recast_for(const struct byte_buffer *out, const struct pcapng_member *member,
                                uint32_t index)
{
    const int32_t shift = (int32_t)interface_at(member, index)->id - (int32_t)index;
    if (capture_is_pcap(&member->capture))
        return (struct recast){FROM_PCAP, out->is_swapped, shift};
    return (struct recast){shift == 0 ? AS_IT_IS : RENUMBERED, out->is_swapped, shift};
}

struct recast pcapng_merge_admit(struct pcapng_merge *merge, struct byte_buffer *out,
                                 const struct pcapng_member *member, const weir_packets *packets,
                                 uint32_t i)
{
    struct known *description = interface_at(member, packets->interface[i]);
    if (has_other_order(out, member) && frame_has_byte_order(packets, i))
        add_section(merge, out, member->capture.is_swapped);
    describe(merge, out, description, packets->time[i] == WEIR_NO_TIME);
    if (capture_is_pcap(&member->capture) || !has_other_order(out, member))
        return recast_for(out, member, packets->interface[i]);
    add_block(merge, out, pcapng_packet_block(packets, i), description);
    return (struct recast){.way = ALREADY_ADDED};
}

bool pcapng_merge_admits_all(const struct pcapng_merge *merge, const struct byte_buffer *out,
                             const struct pcapng_member *member, struct recast *recast)
{
    const uint32_t count = interface_count(member);
    if (count == 0 || count > MAX_INTERFACES_CHECKED || has_other_order(out, member))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        const struct known *description = interface_at(member, i);
        if (description->section != merge->section ||
            description->id != interface_at(member, 0)->id + i)
            return false;
    }
    *recast = recast_for(out, member, 0);
    return true;
}

uint32_t pcapng_merge_recast(struct byte_buffer *out, struct recast recast,
                             const struct capture *capture, const weir_packets *packets, uint32_t i)
{
    const uint32_t id = (uint32_t)(packets->interface[i] + recast.id_shift);
    out->is_swapped = recast.is_swapped;
    if (recast.way == FROM_PCAP) {
        const size_t begin = out->size;
        encode_enhanced_packet(out, capture->interfaces, id, packets, i);
        return (uint32_t)begin + MIN_ENHANCED_PACKET - 4;
    }
    const struct pcapng_block block = pcapng_packet_block(packets, i);
    if (recast.way != ALREADY_ADDED) {
        byte_buffer_add(out, block.bytes, block.size);
        renumber_last(out, block, id);
    }
    return (uint32_t)out->size - block.size + packets->offset[i] - pcapng_packet_begin(packets, i);
}
