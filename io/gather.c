#include "io/gather.h"

static void add_part(struct gather *gather, const uint8_t *bytes, size_t size)
{
    if (size > 0)
        byte_buffer_add(&gather->parts, &(struct iovec){(void *)bytes, size}, sizeof(struct iovec));
}

static void end_made_part(struct gather *gather)
{
    add_part(gather, NULL, gather->made.size - gather->made_in_parts);
    gather->made_in_parts = gather->made.size;
}

void gather_lend(struct gather *gather, const uint8_t *bytes, size_t size)
{
    end_made_part(gather);
    add_part(gather, bytes, size);
}

weir_status gather_write(struct gather *gather, weir_output *output, weir_error *error)
{
    end_made_part(gather);
    if (byte_buffer_check(&gather->made, error) || byte_buffer_check(&gather->parts, error))
        return error->status;
    struct iovec *parts = (struct iovec *)gather->parts.data;
    const size_t count = gather->parts.size / sizeof *parts;
    uint8_t *made = gather->made.data;
    for (size_t i = 0; i < count; i++) {
        if (!parts[i].iov_base) {
            parts[i].iov_base = made;
            made += parts[i].iov_len;
        }
    }
    return weir_output_write_parts(output, parts, count, error);
}

void gather_clear(struct gather *gather)
{
    gather->made.size = gather->made_in_parts = gather->parts.size = 0;
}

void gather_free(struct gather *gather)
{
    byte_buffer_free(&gather->made);
    byte_buffer_free(&gather->parts);
}
