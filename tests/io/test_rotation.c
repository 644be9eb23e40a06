/* Live outputs, the writing of live sources, and rotation. */
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/capture.h"
#include "io/source.h"
#include "tests/support/random_captures.h"
#include "tests/support/rewrite.h"

enum { FRAME = 61, PCAP_RECORD = 16 + FRAME };
static const uint8_t frame[FRAME] = {1, 2, 3};
static const struct live_input inputs[] = {{"tap-a", ETHERNET}, {"tap-b", RAW_IP}};
static weir_error error;

struct recording {
    weir_source source;
    weir_output *output;
    weir_writer *writer;
    uint64_t count;
    struct bytes sent; /* of struct packet_facts */
};

static void start_live(struct recording *live, const char *name, size_t input_count,
                       weir_rotation rotation, weir_selection selection)
{
    *live = (struct recording){.source = {.live_inputs = inputs, .live_input_count = input_count}};
    const weir_output_options options = {.live = true, .rotation = rotation};
    assert_ok(weir_output_open_with(&live->output, scratch_path(name).text, &options, &error),
              &error);
    assert_ok(weir_writer_open(&live->writer, &live->source, live->output, WEIR_FORMAT_AS_INPUT,
                               selection, &error),
              &error);
}

/* A block of one packet, or an idle one. */
static void deliver_live(struct recording *live, uint32_t count, bool is_duplicate)
{
    const uint16_t id = (uint16_t)(live->count % live->source.live_input_count);
    const struct packet_facts facts = {1700000000123456789 + (int64_t)live->count,
                                       FRAME,
                                       99,
                                       checksum_of(frame, FRAME),
                                       id,
                                       inputs[id].link_type};
    const struct block block = {
        .packets = {live->count + 1, count, frame, &(uint32_t){0}, &facts.length,
                    &facts.wire_length, &facts.time, &id, &facts.link_type, &(uint8_t){1},
                    &(uint8_t){(uint8_t)(id + 1)}},
        .data_begin = 7777,
    };
    const weir_verdict verdict = {is_duplicate, WEIR_KIND_SAME_ID, 0, 1, 0};
    const weir_results results = {.packets = &block.packets, .verdicts = &verdict};
    assert_ok(weir_writer_sink(live->writer).deliver(live->writer, &results, NULL, 0, &error),
              &error);
    live->count += count;
    bytes_append(&live->sent, &facts, count * sizeof facts);
}

static void finish(struct recording *recording)
{
    assert_ok(weir_writer_close(recording->writer, &error), &error);
    assert_ok(weir_output_close(recording->output, true, &error), &error);
    free(recording->sent.data);
}

static void assert_text(const char *name, const char *text)
{
    struct bytes found = read_file(scratch_path(name).text);
    assert_int_equal(found.size, strlen(text));
    assert_memory_equal(found.data, text, found.size);
    free(found.data);
}

/* The names that match, in order, each followed by a space. */
static void assert_files(const char *pattern, const char *expected)
{
    glob_t found = {0};
    char names[1024] = "";
    char *end = names;
    glob(scratch_path(pattern).text, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        end = stpcpy(stpcpy(end, strrchr(found.gl_pathv[i], '/') + 1), " ");
    globfree(&found);
    assert_string_equal(names, expected);
}

static struct collection read_back(const char *path)
{
    return collect(path, (struct collect_options){.threads = 1, .batch_size = 1 << 16});
}

static void live_output_replaces_only_when_told(void **state)
{
    (void)state;
    const struct path path = scratch_file("kept", "earlier", 7);
    weir_output *output;
    weir_output_options options = {.live = true};
    assert_int_equal(weir_output_open_with(&output, path.text, &options, &error),
                     WEIR_ERROR_ARGUMENT);
    assert_contains(error.message, "overwrite");
    assert_int_equal(symlink("nowhere", scratch_path("link").text), 0);
    assert_int_equal(weir_output_open_with(&output, scratch_path("link").text, &options, &error),
                     WEIR_ERROR_ARGUMENT);
    options.overwrite = true;
    options.in_use = (const char *[]){path.text, NULL};
    assert_int_equal(weir_output_open_with(&output, path.text, &options, &error),
                     WEIR_ERROR_ARGUMENT);
    assert_contains(error.message, "in use");

    options.in_use = NULL;
    assert_ok(weir_output_open_with(&output, path.text, &options, &error), &error);
    assert_ok(weir_output_close(output, false, &error), &error);
    assert_text("kept", "earlier");
    assert_ok(weir_output_open_with(&output, path.text, &options, &error), &error);
    assert_ok(weir_output_write(output, "new", 3, &error), &error);
    assert_text("kept", "new");
    assert_ok(weir_output_close(output, true, &error), &error);
    assert_ok(weir_output_open_with(&output, path.text, &options, &error), &error);
    assert_ok(weir_output_close(output, true, &error), &error);
    assert_text("kept", "");
}

static void finishing_ends_the_stream_and_renames_nothing(void **state)
{
    (void)state;
    weir_output *output;
    assert_ok(weir_output_open(&output, scratch_file("old.gz", "old", 3).text, NULL, &error),
              &error);
    assert_ok(weir_output_finish(output, &error), &error);
    assert_ok(weir_output_finish(output, &error), &error);
    assert_text("old.gz", "old");
    struct bytes finished = read_file(weir_output_path(output));
    assert_ok(weir_output_close(output, true, &error), &error);
    struct bytes closed = read_file(scratch_path("old.gz").text);
    assert_true(finished.size > 0);
    assert_bytes_equal(finished, closed);
    free(finished.data);
    free(closed.data);
}

static void one_input_gives_pcap_that_is_readable_as_it_goes(void **state)
{
    (void)state;
    const char *names[] = {"a.pcap", "a.gz", "a.zst", "a.lz4", "a.xz", "a.bz2"};
    struct recording live[COUNT_OF(names)];
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        start_live(&live[i], names[i], 1, (weir_rotation){0}, WEIR_SELECT_KEPT);
        for (int packet = 0; packet < 3; packet++)
            deliver_live(&live[i], 1, false);
        deliver_live(&live[i], 1, true);
    }
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct collection found = {0};
        for (int tries = 0; tries < 1000 && count_facts(found.packets) < 3; tries++) {
            usleep(10000);
            deliver_live(&live[i], 0, false);
            collection_free(&found);
            found = read_back(scratch_path(names[i]).text);
        }
        live[i].sent.size -= sizeof(struct packet_facts);
        assert_bytes_equal(found.packets, live[i].sent);
        collection_free(&found);
        finish(&live[i]);
    }
    struct bytes file = read_file(scratch_path(names[0]).text);
    assert_int_equal(load_32(file.data, false), PCAP_NANOSECONDS);
    free(file.data);
}

static void several_inputs_give_names_directions_and_marks(void **state)
{
    (void)state;
    struct recording live;
    start_live(&live, "two", 2, (weir_rotation){0}, WEIR_SELECT_ALL_MARKED);
    deliver_live(&live, 1, false);
    deliver_live(&live, 1, true);
    weir_writer *refused;
    assert_int_equal(weir_writer_open(&refused, &live.source, live.output, WEIR_FORMAT_PCAP,
                                      WEIR_SELECT_KEPT, &error),
                     WEIR_ERROR_ARGUMENT);
    struct collection found = read_back(scratch_path("two").text);
    assert_bytes_equal(found.packets, live.sent);
    collection_free(&found);
    finish(&live);

    need_wireshark();
    struct bytes said = wireshark_says("tshark -T fields -e frame.interface_name "
                                       "-e frame.packet_flags_direction -e frame.comment -r",
                                       scratch_path("two").text);
    assert_string_equal(said.data,
                        "tap-a\t0x00000001\t\n"
                        "tap-b\t0x00000002\tweir: duplicate of packet 1 (same_id, gap 0 us)\n");
    free(said.data);
}

static void an_idle_link_ends_a_file_on_time_and_makes_no_more(void **state)
{
    (void)state;
    for (size_t input_count = 1; input_count <= 2; input_count++) {
        struct recording live;
        start_live(&live, "idle.pcap.zst", input_count, (weir_rotation){.time = 1},
                   WEIR_SELECT_KEPT);
        deliver_live(&live, 0, false);
        deliver_live(&live, 1, false);
        struct path first;
        snprintf(first.text, sizeof first.text, "%s", weir_output_path(live.output));
        for (int i = 0; i < 5; i++) {
            usleep(1);
            deliver_live(&live, 0, false);
        }
        assert_holds(first.text, live.sent);
        assert_int_equal(weir_writer_count(live.writer, WEIR_FILES_WRITTEN), 2);
        finish(&live);
    }
    assert_files("idle*", "idle.000001.pcap.zst idle.000002.pcap.zst idle.000003.pcap.zst "
                          "idle.000004.pcap.zst ");
    assert_holds(scratch_path("idle.000002.pcap.zst").text, (struct bytes){0});
    assert_holds(scratch_path("idle.000004.pcap.zst").text, (struct bytes){0});
}

static void deletes_only_its_own_files(void **state)
{
    (void)state;
    scratch_file("own.000007.pcap", "earlier", 7);
    struct recording live;
    start_live(&live, "own.pcap", 1, (weir_rotation){.size = 1, .files = 2}, WEIR_SELECT_KEPT);
    deliver_live(&live, 1, false);
    deliver_live(&live, 1, false);
    /* Of the same size, and on many file systems with the same inode number. */
    const uint8_t impostor[24 + PCAP_RECORD] = {0};
    assert_int_equal(unlink(scratch_path("own.000008.pcap").text), 0);
    scratch_file("own.000008.pcap", impostor, sizeof impostor);
    scratch_file("own.000010.pcap", "in the way", 10);
    for (int i = 0; i < 3; i++)
        deliver_live(&live, 1, false);
    finish(&live);
    assert_files("own*", "own.000007.pcap own.000008.pcap own.000010.pcap own.000012.pcap "
                         "own.000013.pcap ");
    assert_text("own.000007.pcap", "earlier");
    assert_text("own.000010.pcap", "in the way");
}

static void names_sort_past_a_million(void **state)
{
    (void)state;
    scratch_file("many.999998.gz", "", 0);
    for (int run = 0; run < 2; run++) {
        struct recording live;
        start_live(&live, "many", 1, (weir_rotation){.size = 1}, WEIR_SELECT_KEPT);
        for (int i = run; i < 2; i++)
            deliver_live(&live, 1, false);
        finish(&live);
    }
    assert_files("many*", "many.999998.gz many.999999 many.z000001000000 many.z000001000001 ");
}

static void refuses_what_cannot_rotate(void **state)
{
    (void)state;
    const struct path fifo = scratch_path("fifo");
    assert_int_equal(mkfifo(fifo.text, 0600), 0);
    const char *paths[] = {"-", "/dev/null", fifo.text, ""};
    weir_output *output;
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        assert_int_equal(weir_output_open_with(&output, paths[i],
                                               &(weir_output_options){.rotation.size = 1}, &error),
                         WEIR_ERROR_ARGUMENT);
    assert_int_equal(weir_output_open_with(&output, scratch_path("count").text,
                                           &(weir_output_options){.rotation.files = 1}, &error),
                     WEIR_ERROR_ARGUMENT);
}

/* Gives the count of packets in each file, as digits, and deletes the files. */
static struct bytes rotate(const struct built_capture *capture, weir_rotation rotation,
                           weir_capture_format format, uint64_t *seed)
{
    struct rewrite_options options = plain_rewrite(seed);
    options.format = format;
    options.rotation = rotation;
    struct rewritten result = rewrite(save_capture(capture).text, options);
    assert_ok(result.seen.status, &result.seen.error);
    rewritten_free(&result);

    glob_t found = {0};
    struct bytes counts = {0};
    struct bytes packets = {0};
    assert_int_equal(glob(scratch_path("rewritten.*").text, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct collection file = read_back(found.gl_pathv[i]);
        assert_ok(file.status, &file.error);
        const size_t count = count_facts(file.packets);
        if (rotation.size && capture->magic && count > 1)
            assert_in_range(file.counter[WEIR_INPUT_BYTES], 0, rotation.size);
        bytes_append(&counts, &(char){(char)('0' + count)}, 1);
        bytes_append(&packets, file.packets.data, file.packets.size);
        collection_free(&file);
        unlink(found.gl_pathv[i]);
    }
    assert_bytes_equal(packets, capture->packets);
    free(packets.data);
    globfree(&found);
    return counts;
}

static void every_file_is_a_whole_capture(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (uint32_t round = 0; round < 80; round++) {
        struct built_capture capture = random_capture(&seed, round, round % 41);
        const weir_rotation rotation = {.size = random_between(&seed, 1, 6000)};
        free(
            rotate(&capture, rotation, round % 3 ? WEIR_FORMAT_AS_INPUT : WEIR_FORMAT_PCAPNG, &seed)
                .data);
        built_capture_free(&capture);
    }
}

static void cuts_at_the_size_and_by_packet_time(void **state)
{
    (void)state;
    const int64_t seconds[] = {100, 109, 110, 105, 119, 155, 160, 900000000, 161, 170, 171};
    uint64_t seed = 2;
    for (uint32_t dialect = 0; dialect < CAPTURE_DIALECTS; dialect++) {
        struct built_capture capture = {0};
        start_capture(&capture, dialect);
        for (size_t i = 0; i < COUNT_OF(seconds); i++)
            add_packet_at(&capture, seconds[i] * NANOSECONDS, frame, FRAME);
        struct bytes counts = rotate(&capture, (weir_rotation){.time = 10 * NANOSECONDS},
                                     WEIR_FORMAT_AS_INPUT, &seed);
        assert_string_equal(counts.data, "2311121");
        free(counts.data);
        counts = rotate(&capture, (weir_rotation){.size = built_record_end(&capture, 3)},
                        WEIR_FORMAT_AS_INPUT, &seed);
        assert_string_equal(counts.data, "443");
        free(counts.data);
        built_capture_free(&capture);
    }
}

static void put_secret(struct built_capture *capture, const char text[static 8])
{
    uint8_t body[16] = "KSLT\x08"; /* the type and the length, in a little-endian section */
    memcpy(body + 8, text, 8);
    put_block(capture, 10, body, sizeof body);
}

static void later_files_repeat_the_secrets_that_fit(void **state)
{
    (void)state;
    enum { SECRET_SIZE = 28, SECRETS = 12, FILE_SIZE = 600, FITTING = FILE_SIZE / 2 / SECRET_SIZE };
    uint64_t seed = 3;
    struct built_capture capture = {0};
    start_capture(&capture, FIRST_PCAPNG_DIALECT);
    for (int i = 0; i < SECRETS; i++)
        put_secret(&capture, i == 0 ? "earliest" : "a secret");
    for (int section = 0; section < 2; section++) {
        for (int i = 0; i < 10; i++)
            add_packet_at(&capture, 0, frame, FRAME);
        start_capture(&capture, FIRST_PCAPNG_DIALECT + 1);
    }
    for (int is_tight = 0; is_tight <= 1; is_tight++) {
        struct rewrite_options options = plain_rewrite(&seed);
        options.rotation.size = is_tight ? FILE_SIZE : 2 * FILE_SIZE;
        struct rewritten result = rewrite(save_capture(&capture).text, options);
        assert_ok(result.seen.status, &result.seen.error);
        assert_int_equal(result.notes_left_out, is_tight ? SECRETS - FITTING : 0);
        glob_t found;
        assert_int_equal(glob(scratch_path("rewritten.*").text, 0, NULL, &found), 0);
        assert_true(found.gl_pathc > 2);
        for (size_t i = 0; i < found.gl_pathc; i++) {
            struct bytes file = read_file(found.gl_pathv[i]);
            const bool has_all = i == 0 || !is_tight;
            assert_int_equal(count_text(file, "earliest"), has_all);
            assert_int_equal(count_text(file, "a secret"), has_all ? SECRETS - 1 : FITTING);
            struct collection read = read_back(found.gl_pathv[i]);
            assert_ok(read.status, &read.error);
            collection_free(&read);
            free(file.data);
            unlink(found.gl_pathv[i]);
        }
        globfree(&found);
        rewritten_free(&result);
    }
    built_capture_free(&capture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(live_output_replaces_only_when_told),
        cmocka_unit_test(finishing_ends_the_stream_and_renames_nothing),
        cmocka_unit_test(one_input_gives_pcap_that_is_readable_as_it_goes),
        cmocka_unit_test(several_inputs_give_names_directions_and_marks),
        cmocka_unit_test(an_idle_link_ends_a_file_on_time_and_makes_no_more),
        cmocka_unit_test(deletes_only_its_own_files),
        cmocka_unit_test(names_sort_past_a_million),
        cmocka_unit_test(refuses_what_cannot_rotate),
        cmocka_unit_test(every_file_is_a_whole_capture),
        cmocka_unit_test(cuts_at_the_size_and_by_packet_time),
        cmocka_unit_test(later_files_repeat_the_secrets_that_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
