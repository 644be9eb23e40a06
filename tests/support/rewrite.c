#include "tests/support/rewrite.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "io/source.h"

struct relay {
    struct rewritten *result;
    struct rewrite_options options;
    weir_source *source;
    weir_sink writer;
};

struct rewrite_options plain_rewrite(uint64_t *seed)
{
    return (struct rewrite_options){.shape = random_shape(seed), .format = WEIR_FORMAT_AS_INPUT};
}

weir_verdict made_up_verdict(uint32_t drop_every, uint64_t number)
{
    if (drop_every == 0 || (number * 0x9e3779b97f4a7c15 >> 40) % drop_every != 0)
        return (weir_verdict){0};
    if (number % 2 == 0)
        return (weir_verdict){true, WEIR_KIND_SAME_ID, 0, 1, -7000};
    return (weir_verdict){true, WEIR_KIND_OTHER_POINT, WEIR_DIFFERS_LINK | WEIR_DIFFERS_TTL, 1,
                          12500};
}

static weir_status deliver(void *context, const weir_results *results, const void *rendered,
                           size_t rendered_size, weir_error *error)
{
    struct relay *relay = context;
    struct rewritten *result = relay->result;
    const weir_packets *packets = results->packets;
    collecting_sink(&result->seen).deliver(&result->seen, results, rendered, rendered_size, error);
    bytes_append(&result->directions, packets->direction, packets->count);

    weir_verdict *verdicts = calloc(packets->count + 1, sizeof *verdicts);
    for (uint32_t i = 0; i < packets->count; i++)
        if (packets->keep[i])
            verdicts[i] = made_up_verdict(relay->options.drop_every, packets->first_number + i);
    const weir_results judged = {.packets = packets, .verdicts = verdicts};
    weir_status status = relay->writer.deliver(relay->writer.context, &judged, NULL, 0, error);
    free(verdicts);
    if (relay->options.progress)
        relay->options.progress(relay->options.context, relay->source, result->seen.keep.size);
    return status;
}

/* False after the last block. */
static bool seal_and_deliver(struct relay *relay, struct block *block)
{
    weir_source *source = relay->source;
    struct collection *seen = &relay->result->seen;
    seen->status = source_seal(source, block, &seen->error);
    seen->counter[WEIR_INPUT_BYTES] += block->input_bytes;
    if (deliver(relay, &(weir_results){.packets = &block->packets}, NULL, 0, &seen->error)) {
        seen->status = seen->error.status;
        return false;
    }
    if (source->ops->release)
        source->ops->release(block);
    return !block->is_last;
}

static void run(struct relay *relay)
{
    weir_source *source = relay->source;
    const size_t count = relay->options.fills_ahead && !source->is_sequential ? 2 : 1;
    void *buffers[2];
    struct block *blocks[2];
    source->batch_size = relay->options.shape.batch_size;
    for (size_t i = 0; i < count; i++) {
        buffers[i] = malloc(source->ops->buffer_size(source->batch_size));
        blocks[i] = source->ops->create_block(buffers[i], source->batch_size);
    }
    uint64_t filled = 0;
    uint64_t sealed = 0;
    do {
        for (; filled < sealed + count; filled++)
            source->ops->fill(source, blocks[filled % count], filled);
    } while (seal_and_deliver(relay, blocks[sealed++ % count]));
    for (size_t i = 0; i < count; i++) {
        source->ops->destroy_block(blocks[i]);
        free(buffers[i]);
    }
}

static void write_capture(struct relay *relay)
{
    struct rewritten *result = relay->result;
    weir_error error;
    weir_output *output;
    weir_writer *writer;
    unlink(result->path.text);
    const weir_output_options options = {.rotation = relay->options.rotation};
    assert_ok(weir_output_open_with(&output, result->path.text, &options, &error), &error);
    result->seen.status = weir_writer_open(&writer, relay->source, output, relay->options.format,
                                           relay->options.selection, &result->seen.error);
    if (result->seen.status == WEIR_OK) {
        relay->writer = weir_writer_sink(writer);
        run(relay);
        result->packets_written = weir_writer_count(writer, WEIR_PACKETS_WRITTEN);
        result->notes_left_out = weir_writer_count(writer, WEIR_NOTES_LEFT_OUT);
    }
    assert_ok(weir_writer_close(writer, &error), &error);
    assert_ok(weir_output_close(output, true, &error), &error);
    if (!options.rotation.size && !options.rotation.time)
        result->file = read_file(result->path.text);
}

struct rewritten rewrite_source(weir_source *source, struct rewrite_options options)
{
    struct rewritten result = {.path = scratch_path("rewritten")};
    if (options.shape.limit)
        weir_source_set_limit(source, *options.shape.limit);
    result.source_size = weir_source_size(source);
    write_capture(&(struct relay){.result = &result, .options = options, .source = source});
    weir_source_close(source);
    assert_false(result.seen.was_out_of_order);
    return result;
}

struct rewritten rewrite_all(const char *const *paths, size_t count, struct rewrite_options options)
{
    struct rewritten failed = {.path = scratch_path("rewritten")};
    weir_source *source;
    failed.seen.status =
        weir_source_open_files(&source, paths, count, options.shape.filter, &failed.seen.error);
    return failed.seen.status == WEIR_OK ? rewrite_source(source, options) : failed;
}

struct rewritten rewrite(const char *path, struct rewrite_options options)
{
    return rewrite_all(&path, 1, options);
}

struct collection forward_all(weir_source *source, uint64_t batch_size)
{
    struct collection seen = {0};
    const weir_sink sink = collecting_sink(&seen);
    weir_error error;
    weir_engine *engine;
    assert_ok(weir_engine_create(&engine, &error), &error);
    assert_ok(weir_engine_set(engine, WEIR_THREADS, 3, &error), &error);
    assert_ok(weir_engine_set(engine, WEIR_BATCH_SIZE, batch_size, &error), &error);
    seen.status = weir_engine_forward(engine, source, &sink, &seen.error);
    assert_false(seen.was_out_of_order);
    weir_engine_destroy(engine);
    return seen;
}

void rewritten_free(struct rewritten *result)
{
    collection_free(&result->seen);
    free(result->directions.data);
    free(result->file.data);
}

size_t count_facts(struct bytes packets)
{
    return packets.size / sizeof(struct packet_facts);
}

const struct packet_facts *facts_in(struct bytes packets)
{
    return (const struct packet_facts *)packets.data;
}

void assert_holds(const char *path, struct bytes packets)
{
    struct collection found =
        collect(path, (struct collect_options){.threads = 1, .batch_size = 1 << 16});
    assert_ok(found.status, &found.error);
    assert_int_equal(count_facts(found.packets), count_facts(packets));
    for (size_t i = 0; i < count_facts(packets); i++) {
        struct packet_facts facts = facts_in(found.packets)[i];
        facts.interface = facts_in(packets)[i].interface;
        assert_memory_equal(&facts, &facts_in(packets)[i], sizeof facts);
    }
    collection_free(&found);
}

size_t count_text(struct bytes bytes, const char *text)
{
    size_t count = 0;
    for (size_t at = 0; at + strlen(text) <= bytes.size; at++)
        count += memcmp(bytes.data + at, text, strlen(text)) == 0;
    return count;
}

struct bytes wireshark_says(const char *arguments, const char *path)
{
    const struct path said = scratch_path("said");
    char command[2048];
    snprintf(command, sizeof command, "%s '%s' >'%s' 2>/dev/null", arguments, path, said.text);
    assert_int_equal(system(command), 0);
    return read_file(said.text);
}

void need_wireshark(void)
{
    if (system("command -v tshark >/dev/null && command -v capinfos >/dev/null") != 0)
        skip_because("tshark or capinfos is not installed");
}
