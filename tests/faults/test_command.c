/* Each command, with each call failing in turn. Its own main is linked in, which spares an exec. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/faults/injector.h"
#include "tests/faults/trials.h"
#include "tests/support/command.h"

enum { MOST_WORDS = 64 };
int real_main(int argc, char **argv) __asm__("__real_main");

static weir_status play(const void *line, weir_error *error)
{
    (void)error;
    char text[1024];
    char *words[MOST_WORDS] = {0};
    int count = 0;
    snprintf(text, sizeof text, "weir %s", (const char *)line);
    for (char *rest = text; rest;)
        words[count++] = strsep(&rest, " ");
    const int status = real_main(count, words);
    if (status == EXIT_SUCCESS)
        return WEIR_OK;
    return status == EXIT_FAILURE ? WEIR_ERROR_SYSTEM : WEIR_ERROR_ARGUMENT;
}

static void try_command(void **state)
{
    const char *const *line_and_old_files = *state;
    fail_each_call((struct scenario){play, line_and_old_files[0], line_and_old_files + 1, true});
}

static int make_all_inputs(void **state)
{
    static const char config[] = "[run]\nstages = dedup, fingerprint\nread = ../in.pcap\n"
                                 "write = clean.pcap\n[dedup]\nexplain = removed.tsv\n"
                                 "[fingerprint]\nwrite = hits.tsv\n";
    scratch_file("chain.ini", config, strlen(config));
    return make_inputs(state);
}

/* After the command line come the files that are there before it. */
#define COMMAND(name, ...)                                                                         \
    {                                                                                              \
        name, try_command, NULL, NULL, (void *)ARGS(__VA_ARGS__)                                   \
    }
#define ENGINE " --backend cpu --threads 2 --batch-size 16KiB"

WRAPPER(int, main, int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        COMMAND("dedup",
                ("dedup -r ../in.pcap -w clean.pcap --dups dups.pcap --explain removed.tsv "
                 "--stats-json stats.json" ENGINE),
                "clean.pcap", "removed.tsv", "stats.json"),
        COMMAND("dedup_of_a_pipe", "dedup -r - -w - -f tcp --trace trace.json" ENGINE),
        COMMAND("dedup_of_a_merge",
                "dedup -r ../small.pcap ../in.pcapng --mark -w marked.pcapng.gz" ENGINE),
        COMMAND("dedup_with_rotation", "dedup -r ../in.pcap -w out.pcap --rotate-size 10KB" ENGINE,
                "out.000001.pcap"),
        COMMAND("dedup_inline", "dedup -i 0 --tx 1 -w live.pcap --buffer-size 1MiB --duration 1h "
                                "--metrics-file weir.prom" ENGINE),
        COMMAND("analyze",
                "analyze -r ../small.pcap --cache 64KiB --html page.html --stats-json "
                "stats.json" ENGINE,
                "page.html"),
        COMMAND("encode", "encode -r ../in.pcap -w out.weir --stats-json stats.json" ENGINE,
                "out.weir"),
        COMMAND("decode", "decode -r ../in.weir -w out.pcap" ENGINE, "out.pcap"),
        COMMAND("fingerprint", "fingerprint -r ../in.pcap -w hits.tsv" ENGINE),
        COMMAND("run", "run --config ../chain.ini" ENGINE, "clean.pcap", "hits.tsv"),
        COMMAND("replay", "replay -r ../small.pcap --tx 1 --top-speed --loop 2 --preload "
                          "--threads 2 --stats-interval 1h"),
        COMMAND("generate", "generate -c 20 --flows 4 -w out.pcap --stats-json stats.json",
                "out.pcap"),
    };
    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    return cmocka_run_group_tests(tests, make_all_inputs, NULL);
}
