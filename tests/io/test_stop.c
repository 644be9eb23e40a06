/* A stop ends files, pipes and merges at a whole packet, and is no failure. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "tests/support/random_captures.h"
#include "tests/support/rewrite.h"

static weir_error error;

struct pipes {
    int ends[2][2];
    size_t count;
    weir_source *source;
};

static void *stop_once_read(void *argument)
{
    struct pipes *pipes = argument;
    for (size_t i = 0; i < pipes->count; i++)
        for (int unread; ioctl(pipes->ends[i][0], FIONREAD, &unread) == 0 && unread > 0;)
            usleep(1000);
    weir_source_stop(pipes->source);
    return NULL;
}

/* In the merge, the second pipe's packets are waiting behind the idle first. */
static void idle_pipes_give_their_whole_packets(void **state)
{
    (void)state;
    for (uint32_t round = 0; round < 2 * CAPTURE_DIALECTS; round++) {
        struct pipes pipes = {.count = 1 + round % 2};
        char names[2][32];
        for (size_t i = 0; i < pipes.count; i++) {
            struct built_capture capture = spaced_capture(round / 2, (int64_t)i * 1000000, 10);
            assert_int_equal(pipe(pipes.ends[i]), 0);
            assert_true(write(pipes.ends[i][1], capture.file.data, capture.file.size - 5) > 0);
            snprintf(names[i], sizeof names[i], "/dev/fd/%d", pipes.ends[i][0]);
            built_capture_free(&capture);
        }
        assert_ok(weir_source_open_files(&pipes.source, (const char *[]){names[0], names[1]},
                                         pipes.count, NULL, &error),
                  &error);
        pthread_t stopper;
        assert_int_equal(pthread_create(&stopper, NULL, stop_once_read, &pipes), 0);
        struct collection seen = forward_all(pipes.source, 1 << 16);
        pthread_join(stopper, NULL);
        assert_ok(seen.status, &seen.error);
        assert_int_equal(count_facts(seen.packets), 9 * pipes.count);
        assert_true(weir_source_was_stopped_early(pipes.source));
        collection_free(&seen);
        weir_source_close(pipes.source);
        for (size_t i = 0; i < 2 * pipes.count; i++)
            close(pipes.ends[i / 2][i % 2]);
    }
}

static void files_say_whether_the_stop_came_early(void **state)
{
    (void)state;
    enum { FEW = 10, MANY = 50000 };
    for (uint32_t round = 0; round < 8; round++) {
        const size_t count = 1 + round % 2;
        const bool is_long = round & 2;
        struct built_capture capture =
            spaced_capture(round & 4 ? FIRST_PCAPNG_DIALECT : 0, 0, is_long ? MANY : FEW);
        const struct path path = save_capture(&capture);
        weir_source *source;
        assert_ok(weir_source_open_files(&source, (const char *[]){path.text, path.text}, count,
                                         NULL, &error),
                  &error);
        weir_source_stop(source);
        struct collection seen = forward_all(source, 1 << 16);
        assert_ok(seen.status, &seen.error);
        assert_int_equal(weir_source_was_stopped_early(source), is_long);
        assert_in_range(count_facts(seen.packets), count * FEW, is_long ? MANY - 1 : count * FEW);
        collection_free(&seen);
        weir_source_close(source);
        built_capture_free(&capture);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(idle_pipes_give_their_whole_packets),
        cmocka_unit_test(files_say_whether_the_stop_came_early),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
