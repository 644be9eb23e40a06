/* The decoder takes all that the format allows, from any input, and can be stopped. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "io/memory_available.h"
#include "io/weir_format.h"
#include "tests/support/built_stream.h"
#include "tests/support/coding.h"
#include "tests/support/compress.h"

static weir_error error;

static void expect_shape_decodes(struct stream_shape shape, uint32_t threads, size_t batch_size)
{
    uint64_t seed = shape.reach + threads;
    struct built_stream stream = random_stream(&seed, shape);
    weir_engine *engine = cpu_engine(threads, batch_size);
    expect_decodes(engine, IN_FILE, stream.file, stream.content);
    expect_decodes(engine, IN_PIPE, stream.file, stream.content);
    weir_engine_destroy(engine);
    built_stream_free(&stream);
}

/* With few threads the ring is short, and its end falls inside literals, matches and sources. */
static void uneven_frames_wrap_the_ring(void **state)
{
    (void)state;
    static const uint64_t reaches[] = {1, 1000, 65536, 700001};
    for (size_t i = 0; i < COUNT_OF(reaches); i++)
        for (uint32_t threads = 1; threads <= 2; threads++)
            expect_shape_decodes((struct stream_shape){reaches[i], 50, MAX_FRAME_SIZE}, threads,
                                 64);
}

static void any_threads_and_batch_size_agree(void **state)
{
    (void)state;
    const struct stream_shape shape = {1 << 20, 200, 50000};
    expect_shape_decodes(shape, 3, 300000);
    expect_shape_decodes(shape, 8, 1 << 20);
    expect_shape_decodes(shape, 40, 4096);
    expect_shape_decodes(shape, 2, 1 << 30);
}

static void tiny_frames_decode(void **state)
{
    (void)state;
    expect_shape_decodes((struct stream_shape){100, 30000, 1}, 4, MAX_FRAME_SIZE);
    expect_shape_decodes((struct stream_shape){5000, 20000, 100}, 4, MAX_FRAME_SIZE);
}

/* As many matches as a frame can list, each of which waits for the one before it. */
static void the_densest_list_decodes(void **state)
{
    (void)state;
    static uint8_t zeros[MAX_FRAME_SIZE];
    struct bytes list = {0};
    for (size_t i = 0; i < MAX_FRAME_SIZE / 3; i++)
        bytes_append(&list, (uint8_t[]){i == 0, 3, i == 0 ? 2 : 0}, 3);
    struct built_stream stream = start_stream(STREAM_VERSION, 1);
    for (int frame = 0; frame < 5; frame++)
        put_frame(&stream, (struct bytes){zeros, sizeof zeros, 0}, list,
                  (struct bytes){zeros, 1, 0});
    put_end(&stream);
    weir_engine *engine = cpu_engine(2, 2 * MAX_FRAME_SIZE);
    expect_decodes(engine, IN_FILE, stream.file, stream.content);
    weir_engine_destroy(engine);
    built_stream_free(&stream);
    free(list.data);
}

static void compressed_streams_decode_unless_cut(void **state)
{
    (void)state;
    static const char *const codecs[] = {"gzip", "zstd", "lz4", "xz", "bzip2"};
    uint64_t seed = 1;
    struct built_stream stream = random_stream(&seed, (struct stream_shape){1 << 16, 20, 30000});
    weir_engine *engine = cpu_engine(3, 4096);
    for (size_t i = 0; i < 2 * COUNT_OF(codecs); i++) {
        const enum carrier carrier = i % 2 ? IN_PIPE : IN_FILE;
        struct bytes packed = compress_as(codecs[i / 2], stream.file.data, stream.file.size);
        struct coded whole = decode_bytes(engine, carrier, packed);
        assert_ok(whole.error.status, &whole.error);
        assert_prefix(whole.output, stream.content, stream.content.size);
        assert_int_equal(whole.input_bytes, stream.file.size);
        assert_int_equal(whole.source_size, 0);

        packed.size--;
        struct coded cut = decode_bytes(engine, carrier, packed);
        assert_int_equal(cut.error.status, WEIR_ERROR_DAMAGED);
        assert_contains(cut.error.message, "after decompression");
        assert_prefix(cut.output, stream.content, cut.output.size);
        free(cut.output.data);
        free(whole.output.data);
        free(packed.data);
    }
    weir_engine_destroy(engine);
    built_stream_free(&stream);
}

static weir_status open_with_reach(uint64_t reach, uint64_t memory)
{
    struct built_stream stream = start_stream(STREAM_VERSION, reach);
    const struct path path = scratch_file("reach", stream.file.data, stream.file.size);
    built_stream_free(&stream);
    weir_source *source;
    const weir_status status = weir_source_open_encoded(&source, path.text, memory, &error);
    assert_int_equal(source == NULL, status != WEIR_OK);
    weir_source_close(source);
    return status;
}

static void a_reach_over_the_memory_is_refused_on_opening(void **state)
{
    (void)state;
    assert_ok(open_with_reach(5000000, 5000000), &error);
    assert_int_equal(open_with_reach(5000001, 5000000), WEIR_ERROR_SYSTEM);
    assert_contains(error.message, "5000001 bytes, but only 5000000 bytes");

    assert_ok(open_with_reach(1 << 20, 0), &error);
    if (memory_available() > WEIR_MAX_CACHE / 2)
        skip_because("the machine has room for any reach");
    assert_int_equal(open_with_reach(WEIR_MAX_CACHE, 0), WEIR_ERROR_SYSTEM);
    assert_contains(error.message, "are free");
}

static weir_source *open_stream(const struct built_stream *stream)
{
    weir_source *source;
    const struct path path = scratch_file("stream", stream->file.data, stream->file.size);
    assert_ok(weir_source_open_encoded(&source, path.text, 0, &error), &error);
    return source;
}

static void files_say_whether_the_stop_came_early(void **state)
{
    (void)state;
    weir_engine *engine = cpu_engine(2, MAX_FRAME_SIZE);
    for (uint64_t is_long = 0; is_long <= 1; is_long++) {
        uint64_t seed = 1;
        struct built_stream stream =
            random_stream(&seed, (struct stream_shape){1000, is_long ? 100 : 3, 20000});
        weir_source *source = open_stream(&stream);
        weir_source_stop(source);
        struct coded decoded = decode_source(engine, source);
        assert_ok(decoded.error.status, &decoded.error);
        assert_int_equal(decoded.was_stopped_early, is_long);
        assert_int_equal(decoded.output.size < stream.content.size, is_long);
        assert_prefix(decoded.output, stream.content,
                      border_before(&stream, decoded.input_bytes).position);
        free(decoded.output.data);
        built_stream_free(&stream);
    }
    weir_engine_destroy(engine);
}

struct idle_pipe {
    int ends[2];
    weir_source *source;
    const weir_engine *engine;
    uint64_t due; /* the content of the whole frames in the pipe */
};

static void *stop_when_drained(void *argument)
{
    const struct idle_pipe *idle = argument;
    for (int unread; ioctl(idle->ends[0], FIONREAD, &unread) == 0 && unread > 0;)
        usleep(1000);
    while (weir_engine_counter(idle->engine, WEIR_OUTPUT_BYTES) < idle->due)
        usleep(1000);
    weir_source_stop(idle->source);
    return NULL;
}

static void an_idle_pipe_gives_its_whole_frames_and_can_stop(void **state)
{
    (void)state;
    uint64_t seed = 1;
    struct built_stream stream = random_stream(&seed, (struct stream_shape){1000, 5, 2000});
    const size_t fourth = border_of(&stream, 3).offset;
    const size_t sizes[] = {fourth, fourth + 5, border_of(&stream, 4).offset - 1, stream.file.size};
    alarm(120);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        weir_engine *engine = cpu_engine(1 + i % 2, MAX_FRAME_SIZE);
        struct idle_pipe idle = {.engine = engine,
                                 .due = border_before(&stream, sizes[i]).position};
        assert_int_equal(pipe(idle.ends), 0);
        assert_int_equal(write(idle.ends[1], stream.file.data, sizes[i]), sizes[i]);
        char path[32];
        snprintf(path, sizeof path, "/dev/fd/%d", idle.ends[0]);
        assert_ok(weir_source_open_encoded(&idle.source, path, 0, &error), &error);
        pthread_t stopper;
        assert_int_equal(pthread_create(&stopper, NULL, stop_when_drained, &idle), 0);
        const weir_status status = weir_engine_decode(engine, idle.source, NULL, &error);
        pthread_join(stopper, NULL);
        assert_ok(status, &error);
        assert_int_equal(weir_source_was_stopped_early(idle.source), sizes[i] < stream.file.size);
        assert_int_equal(weir_engine_counter(engine, WEIR_OUTPUT_BYTES), idle.due);
        weir_source_close(idle.source);
        weir_engine_destroy(engine);
        close(idle.ends[0]);
        close(idle.ends[1]);
    }
    alarm(0);
    built_stream_free(&stream);
}

static void a_full_output_fails_the_run(void **state)
{
    (void)state;
    uint64_t seed = 1;
    struct built_stream stream = random_stream(&seed, (struct stream_shape){1000, 50, 50000});
    weir_engine *engine = cpu_engine(3, MAX_FRAME_SIZE);
    weir_source *source = open_stream(&stream);
    weir_output *output;
    assert_ok(weir_output_open(&output, "/dev/full", NULL, &error), &error);
    assert_int_equal(weir_engine_decode(engine, source, output, &error), WEIR_ERROR_SYSTEM);
    assert_contains(error.message, "cannot write /dev/full");
    assert_int_equal(weir_engine_counter(engine, WEIR_OUTPUT_BYTES), 0);
    weir_output_close(output, false, &error);
    weir_source_close(source);
    weir_engine_destroy(engine);
    built_stream_free(&stream);
}

static void a_source_serves_one_run_of_its_own_kind(void **state)
{
    (void)state;
    uint64_t seed = 1;
    struct built_stream stream = random_stream(&seed, (struct stream_shape){1000, 2, 100});
    weir_engine *engine = cpu_engine(1, MAX_FRAME_SIZE);
    weir_source *source = open_stream(&stream);
    assert_int_equal(weir_engine_encode(engine, NULL, source, NULL, &error), WEIR_ERROR_ARGUMENT);
    assert_int_equal(weir_engine_run(engine, source, NULL, &error), WEIR_ERROR_ARGUMENT);
    assert_ok(weir_engine_decode(engine, source, NULL, &error), &error);
    assert_int_equal(weir_engine_decode(engine, source, NULL, &error), WEIR_ERROR_ARGUMENT);
    weir_source_close(source);

    assert_ok(weir_source_open_memory(&source, stream.file.data, stream.file.size, &error), &error);
    assert_int_equal(weir_engine_decode(engine, source, NULL, &error), WEIR_ERROR_ARGUMENT);
    weir_source_close(source);
    weir_engine_destroy(engine);
    built_stream_free(&stream);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(uneven_frames_wrap_the_ring),
        cmocka_unit_test(any_threads_and_batch_size_agree),
        cmocka_unit_test(tiny_frames_decode),
        cmocka_unit_test(the_densest_list_decodes),
        cmocka_unit_test(compressed_streams_decode_unless_cut),
        cmocka_unit_test(a_reach_over_the_memory_is_refused_on_opening),
        cmocka_unit_test(files_say_whether_the_stop_came_early),
        cmocka_unit_test(an_idle_pipe_gives_its_whole_frames_and_can_stop),
        cmocka_unit_test(a_full_output_fails_the_run),
        cmocka_unit_test(a_source_serves_one_run_of_its_own_kind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
