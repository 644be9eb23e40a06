/* The capture reader, the decompressors, the merge, the loop and the writer.
 *
 * The input is one or more files. The plainest run is the standard: large blocks, of a file that is
 * not compressed. A run in any other shape must give the same, and what it writes must read back.
 */
#include <glob.h>
#include <pcap/pcap.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "tests/fuzz/capture_seeds.h"
#include "tests/support/compress.h"
#include "tests/support/rewrite.h"

enum { MAX_FILES = 3, LARGE_BLOCK = 1 << 16 };
/* A choice of another value means none of these, which are slow. */
enum { LOOPS = 1, ROTATES, FIRST_CODEC };
static const char *const codecs[] = {"gzip", "zstd", "lz4", "xz", "bzip2"};

struct files {
    size_t count;
    size_t scale; /* of blocks and rotated files, which would be too many after a long run */
    struct draw bytes[MAX_FILES];
    struct path paths[MAX_FILES];
    const char *names[MAX_FILES];
};

/* A change to a block's length seldom comes with the same change at its end. */
static void repair_closing_lengths(struct draw rest)
{
    for (bool is_swapped = false; rest.size >= MIN_BLOCK;) {
        const struct pcapng_block block = pcapng_block_at(rest.data, is_swapped);
        if (block.size < MIN_BLOCK || block.size > rest.size)
            return;
        is_swapped = block.is_swapped;
        draw_bytes(&rest, block.size);
        memmove((uint8_t *)rest.data - 4, block.bytes + 4, 4);
    }
}

static void save(struct files *files, size_t i, const void *bytes, size_t size)
{
    const char name[] = {(char)('a' + i), 0};
    unlink(scratch_path(name).text);
    files->paths[i] = scratch_file(name, bytes, size);
    files->names[i] = files->paths[i].text;
}

static void split(struct files *files, struct draw input, bool repairs)
{
    for (const uint8_t *border = input.data; border && files->count < MAX_FILES; files->count++) {
        border = memmem(input.data, input.size, FILE_BORDER, strlen(FILE_BORDER));
        const struct draw file =
            draw_bytes(&input, border ? (size_t)(border - input.data) : SIZE_MAX);
        draw_bytes(&input, strlen(FILE_BORDER));
        if (repairs && file.size >= 4 && pcapng_format_of(file.data))
            repair_closing_lengths(file);
        files->bytes[files->count] = file;
        save(files, files->count, file.data, file.size);
    }
}

static bool is_plain_capture(struct draw file)
{
    return file.size >= 4 && (pcap_format_of(file.data) || pcapng_format_of(file.data));
}

static void compress_in_two_members(struct files *files, const char *codec, size_t cut)
{
    struct draw rest = files->bytes[0];
    const struct draw first = draw_bytes(&rest, cut);
    struct bytes packed = compress_as(codec, first.data, first.size);
    const struct bytes second = compress_as(codec, rest.data, rest.size);
    bytes_append(&packed, second.data, second.size);
    save(files, 0, packed.data, packed.size);
    free(packed.data);
    free(second.data);
}

static struct rewritten read_plainly(const char *path)
{
    return rewrite(path,
                   (struct rewrite_options){{.batch_size = LARGE_BLOCK}, WEIR_FORMAT_AS_INPUT});
}

static bool writer_refused(const struct rewritten *result)
{
    return result->seen.status != WEIR_OK && strstr(result->seen.error.message, "cannot hold");
}

/* A writer may number interfaces anew. */
static void add_without_interface(struct bytes *list, struct packet_facts facts)
{
    facts.interface = 0;
    bytes_append(list, &facts, sizeof facts);
}

static struct bytes chosen_packets(const struct rewritten *result, struct rewrite_options options)
{
    struct bytes chosen = {0};
    for (size_t i = 0; i < result->seen.keep.size && count_facts(chosen) < result->packets_written;
         i++)
        if (result->seen.keep.data[i] && (options.selection == WEIR_SELECT_ALL_MARKED ||
                                          made_up_verdict(options.drop_every, i + 1).is_duplicate ==
                                              (options.selection == WEIR_SELECT_DUPLICATES)))
            add_without_interface(&chosen, facts_in(result->seen.packets)[i]);
    return chosen;
}

/* Takes the files away. */
static struct bytes packets_in(const char *pattern)
{
    struct bytes packets = {0};
    glob_t found;
    glob(scratch_path(pattern).text, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const struct path path = scratch_path("written");
        assert_int_equal(rename(found.gl_pathv[i], path.text), 0);
        struct rewritten read = read_plainly(path.text);
        if (read.source_size > 0)
            assert_ok(read.seen.status, &read.seen.error);
        for (size_t n = 0; n < count_facts(read.seen.packets); n++)
            add_without_interface(&packets, facts_in(read.seen.packets)[n]);
        rewritten_free(&read);
        unlink(path.text);
    }
    globfree(&found);
    return packets;
}

static void check_written(const struct rewritten *result, struct rewrite_options options)
{
    const struct bytes found = packets_in(options.rotation.size ? "rewritten.*" : "rewritten");
    const struct bytes chosen = chosen_packets(result, options);
    assert_bytes_equal(found, chosen);
    assert_int_equal(count_facts(found), result->packets_written);
    free(found.data);
    free(chosen.data);
}

static void check_same(const struct rewritten *a, const struct rewritten *b)
{
    assert_bytes_equal(a->file, b->file);
    assert_int_equal(a->packets_written, b->packets_written);
    assert_int_equal(a->seen.status, b->seen.status);
    if (writer_refused(a))
        return;
    assert_bytes_equal(a->seen.packets, b->seen.packets);
    assert_bytes_equal(a->seen.keep, b->seen.keep);
    assert_bytes_equal(a->directions, b->directions);
    assert_int_equal(a->notes_left_out, b->notes_left_out);
}

/* libpcap reads less, and checks less of what it reads. */
static void check_with_libpcap(const char *path, const struct collection *seen)
{
    char cause[PCAP_ERRBUF_SIZE];
    pcap_t *reader = pcap_open_offline(path, cause);
    if (!reader)
        return;
    struct pcap_pkthdr *header;
    const u_char *bytes;
    size_t count = 0;
    int result;
    while ((result = pcap_next_ex(reader, &header, &bytes)) == 1 && count < seen->keep.size) {
        const struct packet_facts facts = facts_in(seen->packets)[count++];
        assert_int_equal(header->caplen, MIN(facts.length, (uint32_t)pcap_snapshot(reader)));
    }
    if (seen->status == WEIR_OK)
        assert_true(result == PCAP_ERROR ||
                    (result == PCAP_ERROR_BREAK && count == seen->keep.size));
    pcap_close(reader);
}

/* The order of the packets does not change it. */
static uint64_t sum_of(struct bytes packets)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count_facts(packets); i++)
        sum += checksum_of((const uint8_t *)&facts_in(packets)[i], sizeof(struct packet_facts));
    return sum;
}

static void check_against_each_file(const struct files *files, const struct rewritten *whole)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < files->count; i++) {
        struct rewritten alone = read_plainly(files->names[i]);
        check_with_libpcap(files->names[i], &alone.seen);
        sum += sum_of(alone.seen.packets);
        rewritten_free(&alone);
    }
    if (whole->seen.status == WEIR_OK || whole->seen.keep.size > 0)
        assert_int_equal(sum_of(whole->seen.packets), sum);
}

static void check_loop(const struct files *files, struct rewrite_options options)
{
    weir_source *source;
    weir_error error;
    if (weir_source_open_loop(&source, files->names, files->count, options.shape.filter,
                              &(weir_loop_options){.passes = 3}, &error))
        return;
    struct rewritten result = rewrite_source(source, options);
    check_written(&result, options);
    rewritten_free(&result);
}

static void check_shapes(struct files *files, struct rewrite_options options,
                         struct capture_choices choices)
{
    struct rewritten standard = rewrite_all(files->names, files->count, options);
    check_written(&standard, options);
    if (!options.shape.filter && !options.shape.limit && !writer_refused(&standard))
        check_against_each_file(files, &standard);

    const size_t codec = (size_t)choices.extra - FIRST_CODEC;
    const bool compresses = codec < COUNT_OF(codecs) && is_plain_capture(files->bytes[0]);
    if (compresses)
        compress_in_two_members(files, codecs[codec], choices.size);
    options.shape.batch_size = files->scale * (64 + 3U * choices.size);
    options.fills_ahead = choices.fills_ahead;
    struct rewritten small = rewrite_all(files->names, files->count, options);
    check_same(&standard, &small);
    if (standard.seen.status != WEIR_OK && !compresses)
        assert_string_equal(standard.seen.error.message, small.seen.error.message);
    rewritten_free(&standard);
    rewritten_free(&small);

    if (choices.extra == LOOPS)
        check_loop(files, options);
    if (choices.extra == ROTATES) {
        options.rotation = (weir_rotation){files->scale * (256 + 8U * choices.size),
                                           choices.limit * UINT64_C(1) << 50};
        struct rewritten rotated = rewrite_all(files->names, files->count, options);
        check_written(&rotated, options);
        rewritten_free(&rotated);
    }
}

static struct bytes with_long_run(struct draw input)
{
    static const uint8_t zeros[LONG_RUN_SIZE];
    struct bytes bytes = {0};
    const uint8_t *run = memmem(input.data, input.size, LONG_RUN, strlen(LONG_RUN));
    if (run) {
        const struct draw before = draw_bytes(&input, (size_t)(run - input.data));
        draw_bytes(&input, strlen(LONG_RUN));
        bytes_append(&bytes, before.data, before.size);
        bytes_append(&bytes, zeros, sizeof zeros);
    }
    bytes_append(&bytes, input.data, input.size);
    return bytes;
}

void check_input(struct draw input)
{
    struct capture_choices choices;
    draw_into(&input, &choices, sizeof choices);
    const struct bytes bytes = with_long_run(input);
    struct files files = {.scale = bytes.size > input.size ? 101 : 1};
    split(&files, (struct draw){bytes.data, bytes.size}, !choices.keeps_closing_lengths);

    const uint64_t limit = choices.limit - 1U;
    const struct rewrite_options options = {
        .shape = {.batch_size = LARGE_BLOCK,
                  .filter = choices.filters ? "ether[0] & 1 = 1" : NULL,
                  .limit = limit < 16 ? &limit : NULL},
        .format = choices.format % 3,
        .selection = choices.selection % 3,
        .drop_every = choices.drop_every,
    };
    check_shapes(&files, options, choices);
    unlink(scratch_path("rewritten").text);
    free(bytes.data);
}
