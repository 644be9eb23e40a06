#include "tests/support/coding.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "io/memory.h"
#include "tests/support/reference_decoder.h"

static uint64_t resident_bytes(void)
{
    char text[128] = "";
    const int file = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    const bool was_read = read(file, text, sizeof text - 1) > 0;
    close(file);
    return was_read ? strtoul(strchr(text, ' '), NULL, 10) * (uint64_t)getpagesize() : 0;
}

static void *write_in_odd_pieces(void *argument)
{
    struct carried *carried = argument;
    /* A reader that fails leaves early. */
    sigset_t broken_pipe;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, NULL);

    const struct bytes bytes = carried->bytes;
    uint64_t seed = bytes.size;
    for (size_t at = 0; at < bytes.size;) {
        const size_t piece = random_between(&seed, 1, 1U << random_between(&seed, 0, 17));
        const ssize_t written =
            write(carried->ends[1], bytes.data + at, MIN(piece, bytes.size - at));
        if (written < 0)
            break;
        at += (size_t)written;
        if (at >= bytes.size / 2 && carried->resident_halfway == 0)
            carried->resident_halfway = resident_bytes();
    }
    carried->resident_at_end = resident_bytes();
    close(carried->ends[1]);
    return NULL;
}

void carry(struct carried *carried, enum carrier carrier, struct bytes bytes)
{
    *carried = (struct carried){.carrier = carrier, .bytes = bytes};
    if (carrier == IN_FILE)
        carried->path = scratch_file("carried", bytes.data, bytes.size);
    if (carrier != IN_PIPE)
        return;
    assert_int_equal(pipe(carried->ends), 0);
    snprintf(carried->path.text, sizeof carried->path.text, "/dev/fd/%d", carried->ends[0]);
    assert_int_equal(pthread_create(&carried->writer, NULL, write_in_odd_pieces, carried), 0);
}

void end_carrying(struct carried *carried)
{
    if (carried->carrier == IN_FILE)
        assert_int_equal(unlink(carried->path.text), 0);
    if (carried->carrier != IN_PIPE)
        return;
    close(carried->ends[0]);
    assert_int_equal(pthread_join(carried->writer, NULL), 0);
}

static weir_output *open_output(void)
{
    weir_error error;
    weir_output *output;
    assert_ok(weir_output_open(&output, scratch_path("coded").text, NULL, &error), &error);
    return output;
}

static void collect(struct coded *coded, weir_engine *engine, weir_source *source,
                    weir_output *output)
{
    weir_error error;
    assert_ok(weir_output_close(output, true, &error), &error);
    coded->output = read_file(scratch_path("coded").text);
    assert_int_equal(unlink(scratch_path("coded").text), 0);
    assert_int_equal(weir_engine_counter(engine, WEIR_OUTPUT_BYTES), coded->output.size);
    coded->input_bytes = weir_engine_counter(engine, WEIR_INPUT_BYTES);
    coded->matches = weir_engine_counter(engine, WEIR_MATCHES);
    coded->redundant_bytes = weir_engine_counter(engine, WEIR_REDUNDANT_BYTES);
    coded->source_size = weir_source_size(source);
    coded->was_stopped_early = weir_source_was_stopped_early(source);
    weir_source_close(source);
}

struct coded encode_source(weir_engine *engine, const weir_match_options *options,
                           weir_source *source)
{
    struct coded coded = {0};
    weir_output *output = open_output();
    coded.error.status = weir_engine_encode(engine, options, source, output, &coded.error);
    collect(&coded, engine, source, output);
    return coded;
}

struct coded decode_source(weir_engine *engine, weir_source *source)
{
    struct coded coded = {0};
    weir_output *output = open_output();
    coded.error.status = weir_engine_decode(engine, source, output, &coded.error);
    collect(&coded, engine, source, output);
    return coded;
}

struct coded encode_bytes(weir_engine *engine, const weir_match_options *options,
                          enum carrier carrier, struct bytes bytes)
{
    struct carried carried;
    carry(&carried, carrier, bytes);
    weir_error error;
    weir_source *source;
    assert_ok(carrier == IN_MEMORY
                  ? weir_source_open_memory(&source, bytes.data, bytes.size, &error)
                  : weir_source_open_bytes(&source, carried.path.text, WEIR_BYTES_RAW, &error),
              &error);
    const struct coded coded = encode_source(engine, options, source);
    end_carrying(&carried);
    return coded;
}

struct coded decode_bytes(weir_engine *engine, enum carrier carrier, struct bytes stream)
{
    struct carried carried;
    carry(&carried, carrier, stream);
    struct coded coded = {0};
    weir_source *source;
    if (weir_source_open_encoded(&source, carried.path.text, UINT64_MAX, &coded.error) == WEIR_OK)
        coded = decode_source(engine, source);
    if (coded.error.status != WEIR_OK)
        assert_contains(coded.error.message, carried.path.text);
    end_carrying(&carried);
    return coded;
}

void assert_prefix(struct bytes found, struct bytes content, size_t size)
{
    assert_int_equal(found.size, size);
    assert_true(size <= content.size);
    /* cmocka's own comparison is slow, and serves only to show the difference. */
    if (size > 0 && memcmp(found.data, content.data, size) != 0)
        assert_memory_equal(found.data, content.data, size);
}

void expect_decodes(weir_engine *engine, enum carrier carrier, struct bytes stream,
                    struct bytes content)
{
    struct reference reference = reference_decode(stream);
    assert_true(reference.is_valid);
    assert_prefix(reference.content, content, content.size);
    free(reference.content.data);

    struct coded decoded = decode_bytes(engine, carrier, stream);
    assert_ok(decoded.error.status, &decoded.error);
    assert_prefix(decoded.output, content, content.size);
    assert_false(decoded.was_stopped_early);
    assert_int_equal(decoded.source_size, carrier == IN_FILE ? stream.size : 0);
    assert_int_equal(decoded.input_bytes, stream.size);
    assert_int_equal(decoded.matches, reference.matches);
    assert_int_equal(decoded.redundant_bytes, reference.matched_bytes);
    free(decoded.output.data);
}

weir_engine *cpu_engine(uint32_t threads, size_t batch_size)
{
    weir_error error;
    weir_engine *engine;
    assert_ok(weir_engine_create(&engine, &error), &error);
    assert_ok(weir_engine_set(engine, WEIR_BACKEND, WEIR_BACKEND_CPU, &error), &error);
    assert_ok(weir_engine_set(engine, WEIR_THREADS, threads, &error), &error);
    assert_ok(weir_engine_set(engine, WEIR_BATCH_SIZE, batch_size, &error), &error);
    return engine;
}
