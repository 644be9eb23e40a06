/* A merge opens and reads its inputs only as they come due. */
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/merge.h"
#include "tests/io/merging.h"

static void assert_refused(const char *const *list, size_t count, weir_status status,
                           const char *cause)
{
    weir_source *source;
    weir_error error;
    assert_int_equal(weir_source_open_files(&source, list, count, NULL, &error), status);
    assert_null(source);
    assert_contains(error.message, cause);
}

static void every_input_is_checked_at_open(void **state)
{
    (void)state;
    uint64_t seed = 7;
    make_inputs(&seed, 20, CAPTURE_DIALECTS, 3);
    for (size_t i = 0; i < 20; i++)
        save_input(i, NULL);
    paths[19] = scratch_file("prose", "no capture", 10);
    assert_refused(names, 20, WEIR_ERROR_FORMAT, names[19]);
    paths[19] = scratch_path("missing");
    assert_refused(names, 20, WEIR_ERROR_SYSTEM, names[19]);
    assert_refused(names, 0, WEIR_ERROR_ARGUMENT, "no input");
    assert_refused((const char *[]){"-", names[0], "-"}, 3, WEIR_ERROR_ARGUMENT, "standard input");
    forget_inputs();
}

static void replace_last_input(void *context, weir_source *source, size_t packets)
{
    (void)context;
    (void)source;
    (void)packets;
    rename(names[20], names[19]);
}

static void a_file_that_is_replaced_before_it_is_due_is_reported(void **state)
{
    (void)state;
    for (size_t i = 0; i <= 20; i++) {
        start_capture(&inputs[i], i == 20);
        add_at(i, START + (int64_t)i * NANOSECONDS, 100);
        save_input(i, NULL);
    }
    const struct rewrite_options options = {{.threads = 1, .batch_size = 64},
                                            .progress = replace_last_input};
    struct rewritten result = rewrite_all(names, 20, options);
    assert_merged(&result, 19, WEIR_ERROR_DAMAGED);
    assert_contains(result.seen.error.message, "input-19: the file was replaced");
    finish(&result);
}

static struct rewritten merge_with_few_descriptors(size_t count)
{
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, usual.rlim_max}), 0);
    const struct rewrite_options options = {{.threads = 2, .batch_size = 1 << 16},
                                            .format = WEIR_FORMAT_AS_INPUT};
    struct rewritten result = rewrite_all(names, count, options);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &usual), 0);
    return result;
}

static void merges_a_thousand_files_with_few_descriptors(void **state)
{
    (void)state;
    for (int64_t overlaps = 0; overlaps <= 1; overlaps++) {
        for (size_t i = 0; i < MAX_INPUTS; i++) {
            const int64_t place = (int64_t)(i * 7 % MAX_INPUTS);
            start_capture(&inputs[i], FIRST_PCAPNG_DIALECT);
            for (int64_t n = 0; n < 5; n++)
                add_at(i, START + (overlaps ? n * MAX_INPUTS + place : place * 5 + n) * NANOSECONDS,
                       i % 5 ? 20 : 20000);
            save_input(i, !overlaps && i % 10 == 0 ? "gzip" : NULL);
        }
        struct rewritten result = merge_with_few_descriptors(MAX_INPUTS);
        assert_merged(&result, MAX_INPUTS, WEIR_OK);
        assert_int_equal(count_text(result.file, "aaa"), 1); /* the interface's name */
        finish(&result);
    }
}

/* However long a thread has nothing else to do. */
static void only_files_that_are_nearly_due_are_read_ahead(void **state)
{
    (void)state;
    enum { COUNT = 40, BATCH = 64 };
    for (size_t i = 0; i < COUNT; i++) {
        start_capture(&inputs[i], 0);
        add_at(i, START + (int64_t)i * NANOSECONDS, 100);
        save_input(i, NULL);
    }
    weir_source *source;
    weir_error error;
    assert_ok(weir_source_open_files(&source, names, COUNT, NULL, &error), &error);
    void *buffer = malloc(source->ops->buffer_size(BATCH));
    struct block *block = source->ops->create_block(buffer, BATCH);
    struct merge *merging = (struct merge *)source;
    for (uint64_t sequence = 0; sequence < 10; sequence++) {
        source->ops->fill(source, block, sequence);
        assert_ok(source_seal(source, block, &error), &error);
    }
    pthread_mutex_lock(&merging->reading.lock);
    while (merge_reading_work(&merging->reading, NULL))
        continue;
    pthread_mutex_unlock(&merging->reading.lock);
    for (size_t i = 10; i < COUNT; i++)
        assert_int_equal(merging->order.inputs[i].file.chunk_count, i < 15);
    source->ops->destroy_block(block);
    free(buffer);
    weir_source_close(source);
    forget_inputs();
}

static void compressed_files_share_few_descriptors_too(void **state)
{
    (void)state;
    for (size_t i = 0; i < 80; i++) {
        start_capture(&inputs[i], 0);
        for (int64_t n = 0; n < 8; n++)
            add_at(i, START + n * NANOSECONDS, 40000);
        save_input(i, (const char *[]){"lz4", "gzip", "zstd"}[i % 3]);
    }
    struct rewritten result = merge_with_few_descriptors(80);
    assert_merged(&result, 80, WEIR_OK);
    finish(&result);
}

struct pause {
    int descriptor;
    size_t packets_due, size_sent;
    bool interrupts;
};

static void resume_when_due(void *context, weir_source *source, size_t packets)
{
    struct pause *pause = context;
    if (packets != pause->packets_due)
        return;
    pause->packets_due = SIZE_MAX;
    if (pause->interrupts)
        source->ops->interrupt(source);
    else if (write(pause->descriptor, inputs[1].file.data + pause->size_sent,
                   inputs[1].file.size - pause->size_sent) > 0)
        close(pause->descriptor);
}

/* The pipe goes on only when all that must come before its next packet has been written. */
static void a_paused_pipe_holds_back_only_what_may_follow_it(void **state)
{
    (void)state;
    uint64_t seed = 8;
    const int own_input = dup(STDIN_FILENO);
    alarm(120);
    for (uint32_t round = 0; round < 24; round++) {
        const size_t sent = 1 + round % 3;
        for (size_t i = 0; i < 2; i++) {
            start_capture(&inputs[i], random_between(&seed, 0, 7));
            for (int64_t n = 0; n < 6; n++)
                add_at(i, START + (2 * n + (int64_t)i) * NANOSECONDS, 100);
        }
        save_input(0, NULL);
        int ends[2];
        assert_int_equal(pipe(ends), 0);
        struct pause pause = {ends[1], 2 * sent, built_record_end(&inputs[1], sent - 1),
                              round % 4 == 0};
        assert_int_equal(write(ends[1], inputs[1].file.data, pause.size_sent), pause.size_sent);
        snprintf(paths[1].text, sizeof paths[1].text, "/dev/fd/%d", ends[0]);
        names[1] = round % 2 ? "-" : paths[1].text;
        dup2(ends[0], STDIN_FILENO);

        struct rewrite_options options = plain_rewrite(&seed);
        options.progress = resume_when_due;
        options.context = &pause;
        struct rewritten result = rewrite_all(names, 2, options);
        if (pause.interrupts) {
            inputs[1].packets.size = sent * sizeof(struct packet_facts);
            close(ends[1]);
        }
        assert_merged(&result, 2, WEIR_OK);
        assert_int_equal(result.source_size, 0);
        close(ends[0]);
        finish(&result);
    }
    alarm(0);
    dup2(own_input, STDIN_FILENO);
    close(own_input);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_input_is_checked_at_open),
        cmocka_unit_test(a_file_that_is_replaced_before_it_is_due_is_reported),
        cmocka_unit_test(merges_a_thousand_files_with_few_descriptors),
        cmocka_unit_test(only_files_that_are_nearly_due_are_read_ahead),
        cmocka_unit_test(compressed_files_share_few_descriptors_too),
        cmocka_unit_test(a_paused_pipe_holds_back_only_what_may_follow_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
