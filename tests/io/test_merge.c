/* A merge gives every packet of every input, in order of time, as records of one capture. */
#include <pcap/dlt.h>
#include <unistd.h>

#include "io/merge.h"
#include "io/records.h"
#include "tests/io/merging.h"

static void merges_by_time_in_any_shape(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (uint32_t round = 0; round < 60; round++) {
        const size_t count = random_between(&seed, 2, 12);
        make_inputs(&seed, count, round % 2 ? 1 : CAPTURE_DIALECTS, round % 5 ? 20 : 400);
        uint64_t size = 0;
        for (size_t i = 0; i < count; i++) {
            save_input(i, round % 7 == 0 && i % 2 ? "zstd" : NULL);
            size += inputs[i].file.size;
        }
        struct rewritten result = rewrite_all(names, count, plain_rewrite(&seed));
        assert_merged(&result, count, WEIR_OK);
        assert_int_equal(result.seen.counter[WEIR_INPUT_BYTES], size);
        assert_int_equal(result.source_size, round % 7 == 0 ? 0 : size);
        if (round % 2 && inputs[0].magic != 0)
            assert_int_equal(result.file.size, size - (count - 1) * CAPTURE_HEADER_SIZE);
        finish(&result);
    }
}

static int compare_facts(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct packet_facts));
}

static void assert_same_packets(struct bytes a, struct bytes b)
{
    assert_int_equal(a.size, b.size);
    if (a.size == 0 || b.size == 0)
        return;
    qsort(a.data, count_facts(a), sizeof(struct packet_facts), compare_facts);
    qsort(b.data, count_facts(b), sizeof(struct packet_facts), compare_facts);
    assert_bytes_equal(a, b);
}

/* These have sections, interfaces, blocks of every kind and times in no order. */
static void merges_any_captures_alike_in_every_shape(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (uint32_t round = 0; round < 60; round++) {
        const size_t count = random_between(&seed, 2, 5);
        struct bytes all = {0};
        for (size_t i = 0; i < count; i++) {
            inputs[i] = random_capture(&seed, random_between(&seed, 5, 7), round);
            bytes_append(&all, inputs[i].packets.data, inputs[i].packets.size);
        }
        struct rewritten first = merge(count, plain_rewrite(&seed));
        struct rewritten second = merge(count, plain_rewrite(&seed));
        assert_ok(first.seen.status, &first.seen.error);
        assert_bytes_equal(first.file, second.file);
        assert_holds(first.path.text, first.seen.packets);
        assert_same_packets(first.seen.packets, all);
        free(all.data);
        rewritten_free(&second);
        finish(&first);
    }
}

/* Long enough for several chunks. Times go back a little, and now and then stray by about as much
 * as makes them doubtful. Gives the last. */
static int64_t make_long_input(uint64_t *seed, size_t input, int64_t time, uint32_t count)
{
    const uint32_t stride = random_between(seed, 2, 40);
    int64_t stray = 0;
    for (uint32_t n = 0, strays_left = 0; n < count; n++) {
        time += ((int64_t)random_between(seed, 0, stride) - 1) * MICROSECOND;
        if (random_between(seed, 0, 2000) == 0) {
            strays_left = random_between(seed, 1, 7);
            stray = ((int64_t)random_between(seed, 0, 90000) - 30000) * MICROSECOND;
        }
        add_at(input, time + (strays_left > 0 ? stray : 0), random_between(seed, 16, 200));
        strays_left -= strays_left > 0;
    }
    return time;
}

/* A batch with room for one packet takes no short cut, so it shows what the others must give. */
static void weaves_and_whole_chunks_keep_the_order_of_single_packets(void **state)
{
    (void)state;
    uint64_t seed = 9;
    for (uint32_t round = 0; round < 12; round++) {
        const size_t count = (size_t[]){2, 3, 20}[round % 3];
        const bool is_rotated = round % 4 == 0;
        int64_t end = START;
        for (size_t i = 0; i < count; i++) {
            start_capture(&inputs[i], round % 2 ? random_between(&seed, 0, 7) : round / 2 + 1);
            end = make_long_input(&seed, i, is_rotated ? end : START, 24000 / (uint32_t)count);
            save_input(i, round > 6 && i % 2 ? "lz4" : NULL);
        }
        struct rewrite_options options = {.shape.batch_size = 16, .format = WEIR_FORMAT_AS_INPUT};
        struct rewritten singly = rewrite_all(names, count, options);
        assert_ok(singly.seen.status, &singly.seen.error);
        options.shape.batch_size = LARGE_CHUNK;
        options.fills_ahead = true;
        struct rewritten woven = rewrite_all(names, count, options);
        assert_bytes_equal(woven.file, singly.file);

        weir_source *source;
        weir_error error;
        assert_ok(weir_source_open_files(&source, names, count, "len > 20", &error), &error);
        struct collection parallel = forward_all(source, round % 5 == 1 ? 16384 : LARGE_CHUNK);
        assert_bytes_equal(parallel.packets, singly.seen.packets);
        weir_source_close(source);
        collection_free(&parallel);
        rewritten_free(&woven);
        finish(&singly);
    }
}

/* A CAN frame's identifier is in the byte order of its section. */
static void frames_with_a_byte_order_keep_it(void **state)
{
    (void)state;
    uint64_t seed = 10;
    for (uint32_t is_can = 0; is_can <= 1; is_can++) {
        const uint8_t cooked[36] = {[15] = is_can ? 0x0c : 0x04};
        for (size_t i = 0; i < 2; i++) {
            put_pcap_header(&inputs[i], PCAP_MICROSECONDS, i, DLT_LINUX_SLL);
            for (int64_t n = 0; n < 20; n++)
                add_packet_at(&inputs[i], START + (int64_t)i * NANOSECONDS, cooked, sizeof cooked);
        }
        struct rewritten result = merge(2, plain_rewrite(&seed));
        assert_merged(&result, 2, WEIR_OK);
        assert_int_equal(count_text(result.file, "\x1a\x2b\x3c\x4d"), is_can);
        finish(&result);
    }
}

static void like_pcaps_make_a_pcap_with_the_largest_snap_length(void **state)
{
    (void)state;
    uint64_t seed = 3;
    for (size_t i = 0; i < 3; i++) {
        put_pcap_header(&inputs[i], PCAP_MODIFIED, true, ETHERNET);
        add_at(i, START - (int64_t)i * MICROSECOND, 20);
    }
    inputs[1].file.data[18] = 1;
    struct rewritten result = merge(3, plain_rewrite(&seed));
    assert_memory_equal(result.file.data, inputs[1].file.data, 24);
    for (size_t i = 0; i < 3; i++)
        assert_memory_equal(result.file.data + 24 + 44 * i, inputs[2 - i].file.data + 24, 44);
    rewritten_free(&result);

    inputs[2].file.data[20] = 0x24; /* an FCS */
    result = merge(3, plain_rewrite(&seed));
    assert_non_null(pcapng_format_of(result.file.data));
    assert_merged(&result, 3, WEIR_OK);
    finish(&result);
}

static void wrong_and_missing_times_disturb_nothing(void **state)
{
    (void)state;
    uint64_t seed = 4;
    for (uint32_t round = 0; round < 60; round++) {
        /* Long packets put the odd one at every place in the reader's blocks. */
        const uint32_t length = round % 2 ? 20 : random_between(&seed, 20000, 70000);
        for (size_t i = 0; i < 3; i++) {
            start_capture(&inputs[i], random_between(&seed, 0, 7));
            const uint32_t odd = random_between(&seed, 0, 7);
            const uint32_t kind = random_between(&seed, 0, inputs[i].magic ? 1 : 2);
            for (uint32_t n = 0; n < 10; n++) {
                if (n == odd && kind == 2)
                    add_packet(&inputs[i], filler, length);
                else if (n == odd)
                    add_at(i, kind ? START + YEARS : START - YEARS, length);
                else
                    add_at(i, START + (3 * n + (int64_t)i) * NANOSECONDS, length);
            }
        }
        struct rewritten result = merge(3, plain_rewrite(&seed));
        assert_merged(&result, 3, WEIR_OK);
        finish(&result);
    }
}

static void a_few_times_that_are_a_little_ahead_hold_nothing_up(void **state)
{
    (void)state;
    enum { COUNT = 200, FIRST_STRAY = 20, STRAYS = 4 };
    uint64_t seed = 11;
    for (size_t i = 0; i < 2; i++) {
        start_capture(&inputs[i], 0);
        for (int64_t n = 0; n < COUNT; n++) {
            const bool is_stray = i == 0 && n >= FIRST_STRAY && n < FIRST_STRAY + STRAYS;
            add_at(i, START + n * MICROSECOND + is_stray * NANOSECONDS / 10, 20);
        }
    }
    struct rewritten result = merge(2, plain_rewrite(&seed));
    const struct packet_facts *merged = facts_in(result.seen.packets);
    for (size_t i = 2 * (size_t)(FIRST_STRAY + STRAYS); i < 2 * (size_t)COUNT; i++)
        assert_int_equal(merged[i].time, START + (int64_t)i / 2 * MICROSECOND);
    finish(&result);
}

static void the_limit_counts_merged_packets_that_pass_the_filter(void **state)
{
    (void)state;
    uint64_t seed = 5;
    for (uint64_t limit = 0; limit < 40; limit++) {
        make_inputs(&seed, 3, limit % 2 ? 1 : CAPTURE_DIALECTS, 40);
        struct rewrite_options options = plain_rewrite(&seed);
        options.shape.filter = "len & 1 = 1";
        options.shape.limit = &limit;
        struct rewritten result = merge(3, options);
        assert_ok(result.seen.status, &result.seen.error);
        struct bytes all = merged_by_model(3);
        struct bytes passed = {0};
        size_t seen = 0;
        for (; seen < count_facts(all) && count_facts(passed) < limit; seen++)
            if (facts_in(all)[seen].wire_length % 2)
                bytes_append(&passed, &facts_in(all)[seen], sizeof(struct packet_facts));
        assert_int_equal(count_facts(result.seen.packets), seen);
        assert_holds(result.path.text, passed);
        free(passed.data);
        free(all.data);
        finish(&result);
    }
}

static void a_cut_input_ends_the_run_after_all_whole_packets(void **state)
{
    (void)state;
    uint64_t seed = 6;
    for (uint32_t round = 0; round < 24; round++) {
        make_inputs(&seed, 12, CAPTURE_DIALECTS, 3);
        const size_t cut = round % 12;
        add_at(cut, START, 100);
        inputs[cut].file.size -= random_between(&seed, 1, 100);
        inputs[cut].packets.size -= sizeof(struct packet_facts);
        /* A limit that is reached after the damage must not hide it. */
        uint64_t limit = 0;
        add_at((cut + 1) % 12, START + NANOSECONDS, 20);
        for (size_t i = 0; i < 12; i++)
            limit += built_count(&inputs[i]);
        struct rewrite_options options = plain_rewrite(&seed);
        options.shape.limit = round < 12 ? &limit : NULL;
        struct rewritten result = merge(12, options);
        assert_merged(&result, 12, WEIR_ERROR_DAMAGED);
        assert_contains(result.seen.error.message, names[cut]);
        assert_contains(result.seen.error.message, "cut short");
        finish(&result);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(merges_by_time_in_any_shape),
        cmocka_unit_test(merges_any_captures_alike_in_every_shape),
        cmocka_unit_test(weaves_and_whole_chunks_keep_the_order_of_single_packets),
        cmocka_unit_test(frames_with_a_byte_order_keep_it),
        cmocka_unit_test(like_pcaps_make_a_pcap_with_the_largest_snap_length),
        cmocka_unit_test(wrong_and_missing_times_disturb_nothing),
        cmocka_unit_test(a_few_times_that_are_a_little_ahead_hold_nothing_up),
        cmocka_unit_test(the_limit_counts_merged_packets_that_pass_the_filter),
        cmocka_unit_test(a_cut_input_ends_the_run_after_all_whole_packets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
