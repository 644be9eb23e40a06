/* What stays as it is goes out from the block's own memory, a run of records at a time. */
#include "io/writer_draft.h"

#include "io/writer_comment.h"

static void add_run(struct draft *draft, const struct block *block, uint32_t from, uint32_t to)
{
    if (from < to)
        gather_add(&draft->out, block->packets.data + from, to - from);
}

/* A chain clears a duplicate's `keep`, so only its verdict tells it from a filtered packet. */
static bool is_chosen(weir_selection selection, const weir_packets *packets,
                      const weir_verdict *verdicts, uint32_t i)
{
    if (verdicts[i].is_duplicate)
        return selection != WEIR_SELECT_KEPT;
    return packets->keep[i] && selection != WEIR_SELECT_DUPLICATES;
}

static void add_marked(struct draft *draft, struct pcapng_block record, uint64_t number,
                       weir_verdict verdict)
{
    char comment[MAX_COMMENT];
    const bool is_renumbered = draft->is_rotated || number != draft->packets;
    print_comment(comment, number, is_renumbered, verdict);
    encode_commented(&draft->out.made, record, comment);
}

weir_status draft_pcap_copy(struct draft *draft, const struct block *block,
                            const weir_verdict *verdicts, weir_error *error)
{
    (void)error;
    const weir_packets packets = block->packets;
    const weir_selection selection = draft->selection;
    const uint32_t header_size = draft->converter.input.record_header_size;
    if (!draft->has_begun)
        byte_buffer_add(&draft->out.made, draft->source->capture_header, CAPTURE_HEADER_SIZE);
    uint32_t run = block->data_begin;
    draft->packets += packets.count;
    for (uint32_t i = 0; i < packets.count; i++) {
        if (is_chosen(selection, &packets, verdicts, i))
            continue;
        add_run(draft, block, run, packets.offset[i] - header_size);
        run = packets.offset[i] + packets.length[i];
        draft->packets--;
    }
    add_run(draft, block, run, block->data_end);
    return WEIR_OK;
}

/* Among the blocks from `at` to `end`, which are not packets, gives each section header the one
 * version that may be written, and an unknown length. Gives where the run from `run` now begins. */
static uint32_t amend_sections(struct draft *draft, const struct block *block, uint32_t run,
                               uint32_t at, uint32_t end)
{
    enum { MINOR_VERSION_AT = 14 };
    static const uint8_t version_and_length[] = {0, 0, 255, 255, 255, 255, 255, 255, 255, 255};
    bool *is_swapped = &draft->converter.input.is_swapped;
    while (at < end) {
        const struct pcapng_block other = pcapng_block_at(block->packets.data + at, *is_swapped);
        *is_swapped = other.is_swapped;
        if (other.type == SECTION_HEADER) {
            add_run(draft, block, run, at + MINOR_VERSION_AT);
            byte_buffer_add(&draft->out.made, version_and_length, sizeof version_and_length);
            run = at + MINOR_VERSION_AT + (uint32_t)sizeof version_and_length;
        }
        at += other.size;
    }
    return run;
}

weir_status draft_pcapng_copy(struct draft *draft, const struct block *block,
                              const weir_verdict *verdicts, weir_error *error)
{
    (void)error;
    const weir_packets packets = block->packets;
    const weir_selection selection = draft->selection;
    uint32_t run = block->data_begin;
    uint32_t at = run;
    for (uint32_t i = 0; i < packets.count; i++) {
        const uint32_t begin = pcapng_packet_begin(&packets, i);
        if (at != begin)
            run = amend_sections(draft, block, run, at, begin);
        const struct pcapng_block record = pcapng_packet_block(&packets, i);
        at = begin + record.size;

        const bool is_written = is_chosen(selection, &packets, verdicts, i);
        const bool is_marked = selection == WEIR_SELECT_ALL_MARKED && verdicts[i].is_duplicate &&
                               record.type != SIMPLE_PACKET;
        draft->packets += is_written;
        if (is_written && !is_marked)
            continue;
        add_run(draft, block, run, begin);
        run = at;
        if (is_written)
            add_marked(draft, record, packets.first_number + i, verdicts[i]);
    }
    run = amend_sections(draft, block, run, at, block->data_end);
    add_run(draft, block, run, block->data_end);
    return WEIR_OK;
}

/* A new capture keeps the input's byte order, since some link headers are in it. */
static void add_section(struct draft *draft)
{
    draft->out.made.is_swapped = draft->converter.input.is_swapped;
    encode_block_end(&draft->out.made, encode_section_start(&draft->out.made));
}

weir_status draft_pcapng_from_packets(struct draft *draft, const struct block *block,
                                      const weir_verdict *verdicts, weir_error *error)
{
    const weir_packets *packets = &block->packets;
    const struct capture *input = &draft->converter.input;
    if (!draft->has_begun) {
        const struct live_input *live = draft->source->live_inputs;
        add_section(draft);
        for (uint32_t id = 0; id < input->interface_count; id++)
            encode_interface(&draft->out.made, &input->interfaces[id], live ? live[id].name : NULL);
    }
    struct byte_buffer plain = {.is_swapped = draft->out.made.is_swapped};
    for (uint32_t i = 0; i < packets->count; i++) {
        if (!is_chosen(draft->selection, packets, verdicts, i))
            continue;
        const bool is_marked =
            draft->selection == WEIR_SELECT_ALL_MARKED && verdicts[i].is_duplicate;
        draft->packets++;
        plain.size = 0;
        const uint16_t id = packets->interface[i];
        encode_enhanced_packet(is_marked ? &plain : &draft->out.made, &input->interfaces[id], id,
                               packets, i);
        if (plain.size > 0)
            add_marked(draft, pcapng_block_at(plain.data, plain.is_swapped),
                       packets->first_number + i, verdicts[i]);
    }
    weir_status status = byte_buffer_check(&plain, error);
    byte_buffer_free(&plain);
    return status;
}

weir_status draft_pcap_from_pcapng(struct draft *draft, const struct block *block,
                                   const weir_verdict *verdicts, weir_error *error)
{
    const weir_packets *packets = &block->packets;
    struct pcap_converter *converter = &draft->converter;
    uint32_t i = 0;
    for (uint32_t at = block->data_begin; at < block->data_end;) {
        const struct pcapng_block record =
            pcapng_block_at(packets->data + at, converter->input.is_swapped);
        weir_status status = WEIR_OK;
        if (i == packets->count || at != pcapng_packet_begin(packets, i)) {
            status = pcap_convert_other(converter, record, error);
        } else if (is_chosen(draft->selection, packets, verdicts, i++)) {
            status = pcap_convert_packet(converter, &draft->out.made, packets, i - 1, error);
            draft->packets += status == WEIR_OK;
        }
        if (status != WEIR_OK)
            return status;
        at += record.size;
    }
    return WEIR_OK;
}

weir_status draft_pcap_from_live(struct draft *draft, const struct block *block,
                                 const weir_verdict *verdicts, weir_error *error)
{
    (void)error;
    const weir_packets packets = block->packets;
    const struct interface *interface = draft->converter.input.interfaces;
    if (!draft->has_begun)
        encode_pcap_header(&draft->out.made, interface);
    for (uint32_t i = 0; i < packets.count; i++) {
        if (is_chosen(draft->selection, &packets, verdicts, i)) {
            encode_pcap_packet(&draft->out.made, interface, &packets, i);
            draft->packets++;
        }
    }
    return WEIR_OK;
}

void draft_empty_capture(struct draft *draft, bool is_pcap)
{
    if (is_pcap)
        pcap_convert_nothing(&draft->converter, &draft->out.made);
    else
        add_section(draft);
}
