/* The stream decoder must give what the reference decoder gives, and refuse what that refuses.
 *
 * No fuzzer finds a checksum, so the input's are put right first, and its frames' sizes. Its
 * choices can spoil one of these again. */
#include <stdlib.h>
#include <sys/param.h>

#include "io/varint.h"
#include "io/weir_format.h"
#include "tests/fuzz/target.h"
#include "tests/support/built_stream.h"
#include "tests/support/coding.h"
#include "tests/support/reference_decoder.h"

enum { SPOILS_HEADER = 1, SPOILS_CHECK, SPOILS_CONTENT_CHECK, SPOILS_SIZE, SPLICES };
/* Enough to go round the decoder's ring, and to keep its address space small. */
enum { MOST_CONTENT = 3 << 20, MOST_REACH = 1 << 20 };

struct choices {
    bool is_piped : 1, has_two_threads : 1;
    uint8_t spoils : 3, spoiled_frame : 3;
};

static void repair_header(struct stream_header *header, struct choices choices)
{
    if (le64toh(header->reach) <= WEIR_MAX_CACHE)
        header->reach = htole64(le64toh(header->reach) % MOST_REACH);
    if (choices.spoils != SPOILS_HEADER)
        header->check = htole64(stream_header_check(header));
}

/* Adds what the frame would decode to if there were no rules. */
static void expand(struct bytes *content, struct draw list, struct draw literals)
{
    static const uint8_t zeros[MAX_FRAME_SIZE];
    const uint8_t *end = list.data + list.size;
    uint64_t gap;
    uint64_t length;
    uint64_t change;
    for (uint64_t distance = 0; varint_get(&list.data, end, &gap) &&
                                varint_get(&list.data, end, &length) &&
                                varint_get(&list.data, end, &change) && length <= sizeof zeros &&
                                content->size < MOST_CONTENT;) {
        const struct draw before = draw_bytes(&literals, gap);
        bytes_append(content, before.data, before.size);
        bytes_append(content, zeros, length);
        distance += (uint64_t)unzigzag(change);
        for (size_t at = content->size - length; at < content->size; at++)
            content->data[at] = distance <= at ? content->data[at - distance] : 0;
    }
    bytes_append(content, literals.data, literals.size);
}

static void repair_frames(struct draw rest, struct choices choices)
{
    struct bytes content = {0};
    uint64_t digest = 0;
    for (size_t frame = 0; rest.size >= sizeof(struct frame_header); frame++) {
        struct frame_header *header = (void *)draw_bytes(&rest, sizeof *header).data;
        const int spoils = frame == choices.spoiled_frame ? choices.spoils : 0;
        const struct draw list = draw_bytes(&rest, le32toh(header->list_size));
        const size_t position = content.size;
        expand(&content, list, draw_bytes(&rest, le32toh(header->literal_size)));
        const uint32_t size = (uint32_t)(content.size - position);
        const uint64_t check = size > 0 ? content_check(content.data + position, size) : digest;
        digest = digest_with(digest, check + (spoils == SPLICES));
        if (spoils != SPOILS_SIZE)
            header->size = htole32(size);
        header->content_check = htole64(check + (spoils == SPOILS_CONTENT_CHECK));
        header->check = htole64(frame_check((uint8_t *)header, (uint32_t)list.size, position) +
                                (spoils == SPOILS_CHECK));
    }
    free(content.data);
}

void check_input(struct draw input)
{
    static weir_engine *engines[2];
    struct choices choices;
    draw_into(&input, &choices, sizeof choices);
    const struct bytes stream = {exact_copy(input.data, input.size), .size = input.size};
    if (stream.size >= sizeof(struct stream_header)) {
        struct draw rest = {stream.data, stream.size};
        repair_header((void *)draw_bytes(&rest, sizeof(struct stream_header)).data, choices);
        repair_frames(rest, choices);
    }

    weir_engine **engine = &engines[choices.has_two_threads];
    if (!*engine)
        *engine = cpu_engine(1 + choices.has_two_threads, MAX_FRAME_SIZE);
    const struct reference expected = reference_decode(stream);
    const struct coded decoded =
        decode_bytes(*engine, choices.is_piped ? IN_PIPE : IN_FILE, stream);
    assert_int_equal(decoded.error.status == WEIR_OK, expected.is_valid);
    const bool is_taken_back =
        !expected.is_valid && strstr(decoded.error.message, "nothing is kept");
    assert_prefix(decoded.output, expected.content, is_taken_back ? 0 : expected.content.size);
    if (expected.is_valid) {
        assert_int_equal(decoded.matches, expected.matches);
        assert_int_equal(decoded.redundant_bytes, expected.matched_bytes);
    }
    free(decoded.output.data);
    free(expected.content.data);
    free(stream.data);
}

/* Frames that are nearly all one match, which go round the ring in a few hundred bytes. */
static struct built_stream long_stream(void)
{
    enum { FRAMES = 10, SIZE = 260000 };
    static uint8_t content[SIZE];
    struct built_stream stream = start_stream(STREAM_VERSION, 1000);
    for (uint64_t i = 0; i < FRAMES; i++) {
        struct bytes list = {0};
        append_varint(&list, 3);
        append_varint(&list, SIZE - 3);
        append_varint(&list, zigzag(3 + 101 * (int64_t)i));
        put_frame(&stream, (struct bytes){content, SIZE, 0}, list,
                  (struct bytes){(uint8_t *)"abcdefghijkl" + i, 3, 0});
        free(list.data);
    }
    put_end(&stream);
    return stream;
}

void make_seeds(uint64_t *seed)
{
    for (uint8_t i = 0; i < 32; i++) {
        const struct stream_shape shape = {1 + 20U * i, i % 5, 8U * i + 1};
        struct built_stream stream = i == 0 ? long_stream() : random_stream(seed, shape);
        const struct choices choices = {i & 1, i & 2, i < 16 ? 0 : i % 8, i % 3};
        add_seed(&choices, sizeof choices, stream.file.data, stream.file.size);
        built_stream_free(&stream);
    }
}
