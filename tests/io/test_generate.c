/* The generator's captures, read back with libpcap and counted afresh. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <pcap/pcap.h>
#include <xxhash.h>

#include <weir/generate.h>

#include "tests/support/check.h"

enum { IP = 14, TCP = 34, PAYLOAD = 54, MAX_PACKETS = 4096, MAX_FLOWS = 16 };

struct frame {
    const uint8_t *bytes;
    uint32_t size;
    int64_t time;
};

struct trace {
    weir_trace_totals totals;
    struct bytes file;
    size_t count;
    struct frame frames[MAX_PACKETS];
};

static void index_frames(struct trace *trace, const char *path)
{
    char problem[PCAP_ERRBUF_SIZE];
    pcap_t *pcap =
        pcap_open_offline_with_tstamp_precision(path, PCAP_TSTAMP_PRECISION_NANO, problem);
    assert_non_null(pcap);
    assert_int_equal(pcap_datalink(pcap), DLT_EN10MB);
    size_t end = 24;
    struct pcap_pkthdr *header = NULL;
    for (const uint8_t *bytes = NULL; pcap_next_ex(pcap, &header, &bytes) == 1;) {
        assert_true(trace->count < MAX_PACKETS);
        assert_int_equal(header->caplen, header->len);
        trace->frames[trace->count++] =
            (struct frame){trace->file.data + end + 16, header->caplen,
                           header->ts.tv_sec * INT64_C(1000000000) + header->ts.tv_usec};
        end += 16 + header->caplen;
    }
    pcap_close(pcap);
    assert_int_equal(end, trace->file.size);
}

/* Takes options of one kind or the other. The result lasts until the next call. */
static const struct trace *generate_either(const weir_trace_options *options,
                                           const weir_object_trace_options *objects)
{
    static struct trace trace;
    free(trace.file.data);
    memset(&trace, 0, sizeof trace);

    struct path path = scratch_path("trace.pcap");
    weir_error error;
    weir_output *output = NULL;
    assert_ok(weir_output_open(&output, path.text, NULL, &error), &error);
    assert_ok(options ? weir_generate(options, output, &trace.totals, &error)
                      : weir_generate_objects(objects, output, &trace.totals, &error),
              &error);
    assert_ok(weir_output_close(output, true, &error), &error);
    trace.file = read_file(path.text);
    index_frames(&trace, path.text);

    assert_int_equal(trace.totals.packets, trace.count);
    assert_int_equal(trace.totals.file_bytes, trace.file.size);
    assert_int_equal(trace.totals.frame_bytes, trace.file.size - 24 - 16 * trace.count);
    assert_int_equal(trace.totals.payload_bytes, trace.totals.frame_bytes - PAYLOAD * trace.count);
    return &trace;
}

static const struct trace *generate(const weir_trace_options *options)
{
    return generate_either(options, NULL);
}

static const struct trace *generate_objects(const weir_object_trace_options *options)
{
    return generate_either(NULL, options);
}

static weir_trace_options options_for(uint64_t packets, uint64_t min_frame, uint64_t max_frame)
{
    weir_trace_options options = weir_trace_defaults();
    options.packets = packets;
    options.sizes = WEIR_SIZES_RANGE;
    options.min_frame = min_frame;
    options.max_frame = max_frame;
    options.flows = MAX_FLOWS;
    return options;
}

static uint32_t big_endian(const uint8_t *bytes, size_t size)
{
    uint32_t value = 0;
    for (size_t at = 0; at < size; at++)
        value = value << 8 | bytes[at];
    return value;
}

static bool checksum_holds(uint64_t sum, const uint8_t *bytes, size_t size)
{
    for (size_t at = 0; at < size; at++)
        sum += (uint64_t)bytes[at] << (at % 2 ? 0 : 8);
    return sum % 0xffff == 0;
}

static void check_headers(const struct frame *frame)
{
    assert_int_equal(big_endian(frame->bytes + IP + 2, 2), frame->size - IP);
    assert_int_not_equal(big_endian(frame->bytes + IP + 4, 2), 0);
    assert_true(checksum_holds(0, frame->bytes + IP, TCP - IP));
    assert_true(
        checksum_holds(6 + frame->size - TCP, frame->bytes + IP + 12, frame->size - IP - 12));
}

static void frames_are_valid_at_every_size(void **state)
{
    (void)state;
    const weir_trace_options cases[] = {options_for(2000, 60, 80), options_for(500, 60, 9000),
                                        options_for(20, 65549, 65549)};
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        const struct trace *trace = generate(&cases[index]);
        assert_int_equal(trace->count, cases[index].packets);
        for (size_t at = 0; at < trace->count; at++) {
            assert_in_range(trace->frames[at].size, cases[index].min_frame, cases[index].max_frame);
            check_headers(&trace->frames[at]);
        }
    }
}

static void sequence_numbers_and_times_run_on(void **state)
{
    (void)state;
    weir_trace_options options = options_for(1000, 60, 1514);
    options.rate = 300;
    const struct trace *trace = generate(&options);
    uint32_t next[MAX_FLOWS] = {0};
    for (size_t at = 0; at < trace->count; at++) {
        const struct frame *frame = &trace->frames[at];
        assert_int_equal(frame->time - trace->frames[0].time, at * UINT64_C(1000000000) / 300);
        uint32_t *expected = &next[big_endian(frame->bytes + IP + 12, 4) % MAX_FLOWS];
        uint32_t sequence = big_endian(frame->bytes + TCP + 4, 4);
        assert_true(*expected == 0 || *expected == sequence);
        *expected = sequence + frame->size - PAYLOAD;
    }
    for (size_t flow = 0; flow < MAX_FLOWS; flow++)
        assert_int_not_equal(next[flow], 0);
}

/* The first frame with the same addresses and segment: frame `index` itself unless it is a copy. */
static const struct frame *first_sighting(const struct trace *trace, size_t index)
{
    const struct frame *frame = &trace->frames[index];
    const struct frame *first = trace->frames;
    while (first->size != frame->size ||
           memcmp(first->bytes + IP + 12, frame->bytes + IP + 12, frame->size - IP - 12) != 0)
        first++;
    return first;
}

static void check_duplicates(uint64_t rate)
{
    weir_trace_options options = options_for(2000, 60, 200);
    options.duplicates = 0.25;
    options.rate = rate;
    const struct trace *trace = generate(&options);
    size_t copies = 0;
    size_t exact = 0;
    for (size_t at = 1; at < trace->count; at++) {
        const struct frame *frame = &trace->frames[at];
        const struct frame *first = first_sighting(trace, at);
        check_headers(frame);
        assert_true(frame->time >= frame[-1].time);
        assert_in_range(frame->time - first->time, 0, 5000000);
        copies += first != frame;
        exact += first != frame && memcmp(first->bytes, frame->bytes, frame->size) == 0;
    }
    assert_int_equal(copies, trace->totals.duplicates);
    assert_in_range(copies, 440, 560);
    assert_in_range(exact, copies / 3, 2 * copies / 3);
}

static void duplicates_are_counted_and_close_at_any_rate(void **state)
{
    (void)state;
    check_duplicates(1);
    check_duplicates(1000);
    check_duplicates(1000000000);
}

static void repeats_are_counted_and_come_from_earlier_payloads(void **state)
{
    (void)state;
    weir_trace_options options = options_for(2000, 86, 200);
    options.repeats = 0.3;
    options.duplicates = 0.1;
    const struct trace *trace = generate(&options);
    struct bytes seen = {0};
    bytes_append(&seen, "", 0);
    size_t repeated = 0;
    for (size_t at = 0; at < trace->count; at++) {
        const struct frame *frame = &trace->frames[at];
        if (first_sighting(trace, at) != frame)
            continue;
        if (memmem(seen.data, seen.size, frame->bytes + PAYLOAD, frame->size - PAYLOAD))
            repeated += frame->size - PAYLOAD;
        else
            bytes_append(&seen, frame->bytes + PAYLOAD, frame->size - PAYLOAD);
    }
    assert_int_equal(repeated, trace->totals.repeated_bytes);
    assert_in_range(100 * repeated / (repeated + seen.size), 26, 33);
    free(seen.data);
}

static void payloads_are_of_the_chosen_kind(void **state)
{
    (void)state;
    weir_trace_options options = options_for(1, 9000, 9000);
    options.payload = WEIR_PAYLOAD_ZERO;
    const struct frame *frame = generate(&options)->frames;
    for (size_t at = PAYLOAD; at < frame->size; at++)
        assert_int_equal(frame->bytes[at], 0);

    options.payload = WEIR_PAYLOAD_TEXT;
    frame = generate(&options)->frames;
    check_headers(frame);
    for (size_t at = PAYLOAD; at < frame->size; at++)
        assert_true(isprint(frame->bytes[at]) || frame->bytes[at] == '\n');
}

static void the_first_limit_ends_the_file(void **state)
{
    (void)state;
    weir_trace_options options = options_for(5, 84, 84);
    options.file_bytes = 24;
    assert_int_equal(generate(&options)->count, 0);
    options.file_bytes = 323;
    assert_int_equal(generate(&options)->count, 2);
    options.file_bytes = 324;
    assert_int_equal(generate(&options)->count, 3);
    options.file_bytes = 9999;
    assert_int_equal(generate(&options)->count, 5);
}

static void the_seed_decides_the_bytes(void **state)
{
    (void)state;
    weir_trace_options options = options_for(1000, 1000, 1000);
    const struct bytes *file = &generate(&options)->file;
    struct bytes first = {0};
    bytes_append(&first, file->data, file->size);
    assert_memory_equal(generate(&options)->file.data, first.data, first.size);
    options.seed++;
    assert_memory_not_equal(generate(&options)->file.data, first.data, first.size);
    free(first.data);
}

static void bad_options_are_refused(void **state)
{
    (void)state;
    weir_trace_options cases[] = {options_for(0, 60, 60), options_for(1, 59, 60),
                                  options_for(1, 60, 65550), options_for(1, 60, 60),
                                  options_for(1, 60, 60)};
    cases[3].rate = 0;
    cases[4].repeats = NAN;
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        weir_trace_totals totals;
        weir_error error;
        assert_int_equal(weir_generate(&cases[at], NULL, &totals, &error), WEIR_ERROR_ARGUMENT);
    }
}

static weir_object_trace_options small_objects(uint64_t connections)
{
    weir_object_trace_options options = weir_object_trace_defaults();
    options.packets = MAX_PACKETS;
    options.max_object = 12000;
    options.connections = connections;
    options.reach = 100000 * connections;
    return options;
}

/* An object as a receiver puts it together. */
struct received {
    struct bytes content;
    const struct frame *first, *last;
};

static size_t receive_objects(const struct trace *trace, struct received *objects)
{
    size_t count = 0;
    for (const struct frame *frame = trace->frames; frame < trace->frames + trace->count; frame++) {
        check_headers(frame);
        assert_in_range(frame->size - PAYLOAD, 1, 1460);
        size_t index = 0;
        while (index < count &&
               memcmp(objects[index].first->bytes + IP + 12, frame->bytes + IP + 12, 12) != 0)
            index++;
        struct received *object = &objects[index];
        if (index == count)
            objects[count++] = (struct received){.first = frame};
        else
            assert_true(object->last->size - PAYLOAD >= 1400);
        assert_int_equal(big_endian(frame->bytes + TCP + 4, 4) -
                             big_endian(object->first->bytes + TCP + 4, 4),
                         object->content.size);
        bytes_append(&object->content, frame->bytes + PAYLOAD, frame->size - PAYLOAD);
        object->last = frame;
    }
    return count;
}

/* The latest object that was complete when object `index` began, and has its content. */
static const struct received *earlier_copy(const struct received *objects, size_t index)
{
    const struct received *object = &objects[index];
    while (index-- > 0)
        if (objects[index].last < object->first &&
            objects[index].content.size >= object->content.size &&
            memcmp(objects[index].content.data, object->content.data, object->content.size) == 0)
            return &objects[index];
    return NULL;
}

static void check_objects(uint64_t connections)
{
    static struct received objects[MAX_PACKETS];
    weir_object_trace_options options = small_objects(connections);
    const struct trace *trace = generate_objects(&options);
    size_t count = receive_objects(trace, objects);
    size_t repeats = 0;
    size_t repeated_bytes = 0;
    size_t same_borders = 0;
    size_t far = 0;
    size_t unfinished = 0;
    size_t open_midway = 0;
    const struct frame *midway = &trace->frames[trace->count / 2];
    for (size_t index = 0; index < count; index++) {
        const struct received *object = &objects[index];
        assert_true(object->content.size <= options.max_object);
        unfinished += object->content.size < options.min_object;
        open_midway += object->first <= midway && midway <= object->last;
        const struct received *copy = earlier_copy(objects, index);
        if (!copy)
            continue;
        size_t distance = (size_t)(object->last->bytes + object->last->size - copy->first->bytes);
        assert_true(distance <= options.reach);
        far += distance > options.reach / 2;
        repeats++;
        repeated_bytes += object->content.size;
        same_borders += object->first->size == copy->first->size;
    }
    assert_int_equal(repeated_bytes, trace->totals.repeated_bytes);
    assert_in_range(100 * repeats, 28 * count, 38 * count);
    assert_in_range(100 * far, 25 * repeats, 65 * repeats);
    assert_true(same_borders < repeats / 10);
    assert_true(unfinished <= connections);
    assert_in_range(open_midway, (connections + 1) / 2, connections);
    for (size_t index = 0; index < count; index++)
        free(objects[index].content.data);
}

static void repeated_objects_are_counted_and_within_reach(void **state)
{
    (void)state;
    check_objects(1);
    check_objects(3);
    check_objects(16);
}

static void a_third_of_the_default_objects_repeat(void **state)
{
    (void)state;
    weir_object_trace_options options = weir_object_trace_defaults();
    options.file_bytes = 200 << 20;
    weir_trace_totals totals;
    weir_error error;
    assert_ok(weir_generate_objects(&options, NULL, &totals, &error), &error);
    assert_in_range(options.file_bytes - totals.file_bytes, 0, 1529);
    assert_in_range(totals.payload_bytes / totals.packets, 1420, 1430);
    assert_in_range(100 * totals.repeated_bytes / totals.payload_bytes, 28, 38);

    options = small_objects(4);
    options.repeats = 0;
    assert_int_equal(generate_objects(&options)->totals.repeated_bytes, 0);
}

static void bad_object_options_are_refused(void **state)
{
    (void)state;
    weir_object_trace_options cases[8];
    for (size_t at = 0; at < COUNT_OF(cases); at++)
        cases[at] = small_objects(4);
    cases[0].packets = 0;
    cases[1].connections = 0;
    cases[2].connections = 65537;
    cases[3].min_object = 0;
    cases[4].min_object = cases[4].max_object + 1;
    cases[5].max_object = UINT64_MAX;
    cases[6].repeats = 1.5;
    cases[7].reach = 100000;
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        weir_trace_totals totals;
        weir_error error;
        assert_int_equal(weir_generate_objects(&cases[at], NULL, &totals, &error),
                         WEIR_ERROR_ARGUMENT);
    }
}

static uint64_t digest_of(const struct trace *trace)
{
    return XXH64(trace->file.data, trace->file.size, 0);
}

/* Published figures name options, so those must go on giving the same captures. */
static void releases_give_the_same_bytes(void **state)
{
    (void)state;
    weir_trace_options options = options_for(2000, 60, 1514);
    options.duplicates = 0.2;
    options.repeats = 0.3;
    assert_int_equal(digest_of(generate(&options)), 0x73f8d3af875fd533);
    weir_object_trace_options objects = small_objects(16);
    assert_int_equal(digest_of(generate_objects(&objects)), 0x4cecfd28193c569b);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_are_valid_at_every_size),
        cmocka_unit_test(sequence_numbers_and_times_run_on),
        cmocka_unit_test(duplicates_are_counted_and_close_at_any_rate),
        cmocka_unit_test(repeats_are_counted_and_come_from_earlier_payloads),
        cmocka_unit_test(payloads_are_of_the_chosen_kind),
        cmocka_unit_test(the_first_limit_ends_the_file),
        cmocka_unit_test(the_seed_decides_the_bytes),
        cmocka_unit_test(bad_options_are_refused),
        cmocka_unit_test(repeated_objects_are_counted_and_within_reach),
        cmocka_unit_test(a_third_of_the_default_objects_repeat),
        cmocka_unit_test(bad_object_options_are_refused),
        cmocka_unit_test(releases_give_the_same_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
