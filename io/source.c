/* What is the same for every source. */
#include "io/source.h"

#include "io/pcapng.h"

static uint32_t record_end(const weir_source *source, const weir_packets *packets, uint32_t i)
{
    if (pcapng_format_of(source->capture_header))
        return pcapng_packet_end(packets, i);
    return packets->offset[i] + packets->length[i];
}

/* Cuts the block after the last packet wanted, and says whether that has come. */
static bool apply_limit(weir_source *source, struct block *block)
{
    weir_packets *packets = &block->packets;
    uint32_t count = 0;
    for (; count < packets->count && source->packets_wanted > 0; count++)
        source->packets_wanted -= packets->keep[count] != 0;
    if (source->packets_wanted > 0)
        return false;

    if (!source->capture_header) {
        for (uint32_t i = count; i < packets->count; i++)
            block->input_bytes -= packets->length[i];
    } else {
        uint32_t end = count == 0 ? block->data_begin : record_end(source, packets, count - 1);
        block->input_bytes -= block->data_end - end;
        block->data_end = end;
    }
    packets->count = count;
    return true;
}

weir_status source_check_unused(const weir_source *source, enum block_kind kind, weir_error *error)
{
    static const char *const names[] = {"packets", "bytes to encode", "an encoded stream"};
    if (source->gives != kind)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "this needs a source of %s, not of %s",
                         names[kind], names[source->gives]);
    if (source->has_run)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "a source can be run only once");
    return WEIR_OK;
}

weir_status source_seal(weir_source *source, struct block *block, weir_error *error)
{
    weir_status status = source->ops->seal(source, block, error);
    if (source->is_stopped && !source->ops->stop && !block->is_last && status == WEIR_OK)
        block->is_last = source->was_stopped_early = true;
    if (source->has_limit && apply_limit(source, block)) {
        /* Damage past the last packet wanted is no concern of this run. */
        status = source->stops_at_limit ? status : WEIR_OK;
        block->is_last = true;
        source->was_stopped_early = false;
    }
    block->is_last |= status != WEIR_OK;
    block->packets.first_number = source->packets_sealed + 1;
    source->packets_sealed += block->packets.count;
    block->position = source->bytes_sealed;
    source->bytes_sealed += block->input_bytes;
    return status;
}

void weir_source_set_limit(weir_source *source, uint64_t count)
{
    source->has_limit = source->gives == BLOCKS_OF_PACKETS;
    source->packets_wanted = count;
}

void weir_source_stop(weir_source *source)
{
    source->is_stopped = true;
    if (source->ops->stop)
        source->ops->stop(source);
}

bool weir_source_was_stopped_early(const weir_source *source)
{
    return source->was_stopped_early;
}

uint64_t weir_source_size(const weir_source *source)
{
    return source->size;
}

void weir_source_close(weir_source *source)
{
    if (source)
        source->ops->close(source);
}
