#include "io/encoded_header.h"

#include <inttypes.h>
#include <sys/param.h>

#include <weir/codec.h>

#include "io/capture.h"
#include "io/memory_available.h"
#include "io/weir_format.h"

/* With that, damage to the magic number or the version is told from another kind of file. */
static bool has_check_of_this_version(struct stream_header header)
{
    memcpy(header.magic, STREAM_MAGIC, STREAM_MAGIC_SIZE);
    header.version = htole32(STREAM_VERSION);
    return le64toh(header.check) == stream_header_check(&header);
}

static weir_status refuse_other_file(const struct input *input, const uint8_t *start, size_t size,
                                     weir_error *error)
{
    const char *hint = size == 0 ? ": it is empty" : "";
    if (pcap_format_of(start) || pcapng_format_of(start))
        hint = ": it looks like a capture, which needs no decoding";
    return weir_fail(error, WEIR_ERROR_FORMAT, "%s: not a weir stream%s", input_name(input), hint);
}

/* Only `size` bytes were read, and the rest are zero. */
static weir_status check_header(const struct input *input, const struct stream_header *header,
                                size_t size, weir_error *error)
{
    const uint32_t version = le32toh(header->version);
    const bool has_magic =
        size > 0 && memcmp(header->magic, STREAM_MAGIC, MIN(size, STREAM_MAGIC_SIZE)) == 0;
    const bool has_check = has_check_of_this_version(*header);
    if (!has_check && !has_magic)
        return refuse_other_file(input, header->magic, size, error);
    if (!has_check && version > STREAM_VERSION)
        return weir_fail(error, WEIR_ERROR_FORMAT,
                         "%s: the stream has format version %" PRIu32
                         ", but this release reads only up to version %d",
                         input_name(input), version, STREAM_VERSION);
    if (size < sizeof *header)
        return input_fail(input, size, WEIR_ERROR_DAMAGED, "the stream is cut inside its header",
                          error);
    if (!has_check || !has_magic || version != STREAM_VERSION)
        return input_fail(input, 0, WEIR_ERROR_DAMAGED, "the header fails its check", error);
    if (le64toh(header->reach) > WEIR_MAX_CACHE)
        return input_fail(input, 0, WEIR_ERROR_DAMAGED,
                          "the header asks for a cache over the limit of 256 GiB", error);
    return WEIR_OK;
}

static weir_status check_memory(const struct input *input, uint64_t reach, uint64_t memory,
                                weir_error *error)
{
    const uint64_t limit = memory ? memory : memory_available();
    if (reach <= limit)
        return WEIR_OK;
    return weir_fail(error, WEIR_ERROR_SYSTEM,
                     "%s: the stream needs a cache of %" PRIu64 " bytes, but only %" PRIu64
                     " bytes of memory are %s",
                     input_name(input), reach, limit, memory ? "allowed" : "free");
}

weir_status encoded_header_read(struct input *input, uint64_t memory, uint64_t *reach,
                                weir_error *error)
{
    struct stream_header header = {0};
    struct input_read read;
    weir_error cause;
    if (input_read_fully(input, 0, (uint8_t *)&header, sizeof header, &read, &cause))
        return input_fail(input, read.size, cause.status, cause.message, error);
    if (check_header(input, &header, read.size, error))
        return error->status;
    *reach = le64toh(header.reach);
    return check_memory(input, *reach, memory, error);
}
