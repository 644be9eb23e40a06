/* Several inputs, and pipes. */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/support/command.h"
#include "tests/support/mirrored.h"

enum { ROTATED_FILES = 1000, PATIENCE_MS = 20000 };

static void expect_output(struct outcome outcome, const char *expected_path)
{
    expect_same_content(scratch_file("got", outcome.out, outcome.out_size).text, expected_path);
}

static void two_taps_merge_by_time_however_they_are_named(void **state)
{
    const struct mirrored *trace = *state;
    struct path near = save_flagged_records("near.pcap", &trace->pcap, trace->is_routed, false);
    struct path far = save_flagged_records("far.pcap", &trace->pcap, trace->is_routed, true);
    const char *const *spellings[] = {
        ARGS("dedup", "-r", near.text, "-r", far.text, "-w-"),
        ARGS("dedup", "-r", far.text, near.text, "-w-"),
        ARGS("dedup", "--read", near.text, "-w-", far.text),
        ARGS("dedup", "-w-", "-r", near.text, "--", far.text),
    };
    for (size_t at = 0; at < COUNT_OF(spellings); at++)
        expect_output(run_ok(spellings[at]), trace->originals.text);

    uint64_t whole =
        stats_xor(stats_of(run_ok(ARGS("fingerprint", "-r", trace->all.text, "--stats-json=-"))));
    assert_int_equal(stats_xor(stats_of(
                         run_ok(ARGS("fingerprint", "-r", near.text, far.text, "--stats-json=-")))),
                     whole);
}

static void a_file_merged_with_itself_comes_out_once(void **state)
{
    const char *originals = ((const struct mirrored *)*state)->originals.text;
    expect_output(run_ok(ARGS("dedup", "-r", originals, originals, "-w-")), originals);
}

static void a_thousand_rotated_files_pass_a_low_soft_limit(void **state)
{
    const struct mirrored *trace = *state;
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    if (limit.rlim_max < 2 * ROTATED_FILES)
        skip_because("the hard limit on open files is too low");

    static struct path paths[ROTATED_FILES];
    static const char *arguments[ROTATED_FILES + 4] = {"dedup", "-w-", "-r"};
    const size_t each = MIRRORED_PACKETS / ROTATED_FILES;
    for (size_t at = 0; at < ROTATED_FILES; at++) {
        char name[32];
        snprintf(name, sizeof name, "rotated%zu", at);
        paths[at] = save_run_of_records(name, &trace->pcap, at * each, (at + 1) * each);
        /* Out of order, as a shell sorts names that have no leading zeros. */
        arguments[3 + at * 7 % ROTATED_FILES] = paths[at].text;
    }
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){128, limit.rlim_max}), 0);
    pid_t process = start_command((struct redirects){0}, arguments);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
    struct outcome outcome = finish_command(process);
    assert_int_equal(outcome.status, 0);
    expect_output(outcome, trace->originals.text);
}

static void one_bad_input_among_many_is_named_and_nothing_is_written(void **state)
{
    const struct mirrored *trace = *state;
    struct path missing = scratch_path("missing.pcap");
    struct path output = scratch_path("never.pcap");
    expect_failure(
        run_command(ARGS("dedup", "-r", trace->all.text, missing.text, "-w", output.text)), 1,
        missing.text);
    assert_false(file_exists(output.text));
}

static void expect_to_read(int descriptor, const uint8_t *expected, size_t size)
{
    uint8_t found[2048];
    for (size_t have = 0; have < size;) {
        assert_int_equal(poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, PATIENCE_MS), 1);
        ssize_t count = read(descriptor, found + have, sizeof found - have);
        assert_in_range(count, 1, size - have);
        have += (size_t)count;
    }
    assert_memory_equal(found, expected, size);
}

/* No packet is sent until the one before has come out. */
static void check_paused_pipe(const struct mirrored *trace, const char *backend)
{
    int in[2];
    int out[2];
    assert_int_equal(pipe2(in, O_CLOEXEC), 0);
    assert_int_equal(pipe2(out, O_CLOEXEC), 0);
    pid_t process = start_command((struct redirects){.in = in[0], .out = out[1]},
                                  ARGS("dedup", "-r-", "-w-", "--backend", backend));
    close(in[0]);
    close(out[1]);
    for (size_t at = 0; at < 100; at++) {
        const struct split_record *record = &trace->pcap.records[at];
        const uint8_t *start = at == 0 ? trace->pcap.file.data : record->start;
        size_t size = (size_t)(record->start + record->size - start);
        assert_int_equal(write(in[1], start, size), size);
        if (!trace->is_copy[at])
            expect_to_read(out[0], start, size);
    }
    close(in[1]);
    assert_int_equal(read(out[0], &(char){0}, 1), 0);
    close(out[0]);
    assert_int_equal(finish_command(process).status, 0);
}

static void packets_leave_a_paused_pipe_on_the_cpu(void **state)
{
    check_paused_pipe(*state, "cpu");
}

static void packets_leave_a_paused_pipe_with_cuda(void **state)
{
    require_device("cuda 0");
    check_paused_pipe(*state, "cuda");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_taps_merge_by_time_however_they_are_named),
        cmocka_unit_test(a_file_merged_with_itself_comes_out_once),
        cmocka_unit_test(a_thousand_rotated_files_pass_a_low_soft_limit),
        cmocka_unit_test(one_bad_input_among_many_is_named_and_nothing_is_written),
        cmocka_unit_test(packets_leave_a_paused_pipe_on_the_cpu),
        cmocka_unit_test(packets_leave_a_paused_pipe_with_cuda),
    };
    return cmocka_run_group_tests(tests, mirrored_setup, mirrored_teardown);
}
