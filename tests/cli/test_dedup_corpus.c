/* The corpus's cases of duplicates, through the command, on every back end. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/command.h"
#include "tests/support/split_pcap.h"

enum { SLL2_PACKET_TYPE = 10, SLL2_OUTGOING = 4 };

struct shape {
    const char *threads, *batch_size;
};

struct backend {
    const char *listed_as, *name;
    struct shape shapes[4]; /* up to one that is NULL */
};

/* Writes the scratch file "kept". `options` has up to two words, and a NULL after the last. */
static const json_t *dedup(const struct backend *backend, const struct shape *shape,
                           const char *input, const char *const options[2])
{
    struct path kept = scratch_path("kept");
    return stats_of(run_ok(ARGS("dedup", "-r", input, "-w", kept.text, "--stats-json=-",
                                "--backend", backend->name, "--threads", shape->threads,
                                "--batch-size", shape->batch_size, options[0], options[1])));
}

static void check_row(const struct backend *backend, char *row)
{
    struct path input = case_path("duplicates", strsep(&row, "\t"));
    char *words = strsep(&row, "\t");
    const char *options[2] = {*words ? strsep(&words, " ") : NULL};
    options[1] = words;
    uint64_t expected = strtoull(row, NULL, 10);
    for (const struct shape *shape = backend->shapes; shape->threads; shape++) {
        if (stats_number(dedup(backend, shape, input.text, options), "packets_out") != expected)
            fail_msg("%s, in batches of %s: not %s out", input.text, shape->batch_size, row);
        struct path kept = scratch_path("kept");
        const json_t *stats = stats_of(run_ok(ARGS("dedup", "-r", kept.text, "--stats-json=-")));
        assert_int_equal(stats_number(stats, "packets_in"), expected);
    }
}

static void pairs_come_out_as_expected(void **state)
{
    const struct backend *backend = *state;
    require_device(backend->listed_as);
    struct bytes table = read_file(case_path("duplicates", "EXPECTED.tsv").text);
    char *rest = (char *)table.data;
    size_t rows = 0;
    strsep(&rest, "\n");
    for (char *row; (row = strsep(&rest, "\n")) && *row; rows++)
        check_row(backend, row);
    assert_true(rows > 0);
    free(table.data);
}

static struct path without_outgoing(const char *path)
{
    struct split_pcap pcap = split_pcap(path);
    struct bytes outgoing = {0};
    for (size_t at = 0; at < pcap.count; at++)
        bytes_append(&outgoing, &(bool){pcap.records[at].frame[SLL2_PACKET_TYPE] == SLL2_OUTGOING},
                     sizeof(bool));
    struct path saved = save_flagged_records("incoming", &pcap, (const bool *)outgoing.data, false);
    free(outgoing.data);
    split_pcap_free(&pcap);
    return saved;
}

static void exactly_the_originals_survive_a_router(void **state)
{
    static const struct {
        const char *input, *survivors; /* NULL for the packets that are not outgoing */
        uint64_t count;
    } cases[] = {
        {"ipv4.pcap", NULL, 1958},
        {"ipv6-no-sack.pcap", NULL, 2835},
        {"ipv6-no-sack-clean.pcap", "ipv6-no-sack-clean.pcap", 2835},
        {"ipv6-no-sack-erspan.pcap", "ipv6-no-sack-erspan.pcap", 2835},
        {"ipv6-no-sack-doubled.pcap", "ipv6-no-sack-clean.pcap", 2835},
    };
    const struct backend *backend = *state;
    require_device(backend->listed_as);
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        struct path input = case_path("router", cases[at].input);
        struct path survivors = cases[at].survivors ? case_path("router", cases[at].survivors)
                                                    : without_outgoing(input.text);
        for (const struct shape *shape = backend->shapes; shape->threads; shape++) {
            const json_t *stats = dedup(backend, shape, input.text, (const char *[2]){NULL});
            assert_int_equal(stats_number(stats, "packets_out"), cases[at].count);
            expect_same_content(scratch_path("kept").text, survivors.text);
        }
    }
}

int main(void)
{
    /* Batches of 64 bytes put a border between any two packets. Each start of CUDA takes 0.3 s. */
    static struct backend cpu = {"cpu scalar", "cpu", {{"1", "1MiB"}, {"2", "64B"}, {"7", "5KB"}}};
    static struct backend cuda_pairs = {"cuda 0", "cuda", {{"0", "64KiB"}}};
    static struct backend cuda = {"cuda 0", "cuda", {{"0", "4MiB"}, {"3", "5KB"}}};
    const struct CMUnitTest tests[] = {
        {"pairs_on_the_cpu", pairs_come_out_as_expected, NULL, NULL, &cpu},
        {"pairs_with_cuda", pairs_come_out_as_expected, NULL, NULL, &cuda_pairs},
        {"router_on_the_cpu", exactly_the_originals_survive_a_router, NULL, NULL, &cpu},
        {"router_with_cuda", exactly_the_originals_survive_a_router, NULL, NULL, &cuda},
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
