/* Real captures, from the folder that WEIR_CORPUS names. */
#include <stdlib.h>
#include <string.h>

#include "tests/support/judge.h"

static const struct {
    const char *name;
    uint64_t duplicates;
} known[] = {
    {"gopacket-cip.pcap", 10841},
    {"zeek-tcp-ssh-dups.pcap", 279},
    {"zeek-http-m57-long-49583-80.pcap", 113},
};

struct visit {
    struct way way;
    uint64_t seed;
    size_t known_seen;
};

/* Gives the count of duplicates. */
static uint64_t compare_with_bursts(const struct corpus_capture *capture, const struct rule *rule,
                                    struct visit *visit)
{
    struct traffic traffic = {0};
    const struct judgement found =
        judge_file(capture->path.text, rule, visit->way, &visit->seed, &traffic);
    assert_int_equal(traffic.count, capture->packets);
    if (traffic.count > 0)
        expect_verdicts(&traffic, rule, BURSTS, &visit->seed, found.verdicts);
    uint64_t duplicates = 0;
    for (size_t i = 0; i < traffic.count; i++)
        duplicates += found.verdicts[i].is_duplicate;
    free(found.verdicts);
    traffic_free(&traffic);
    return duplicates;
}

static void check_capture(const struct corpus_capture *capture, void *context)
{
    struct visit *visit = context;
    const struct rule other_rule = model_random_rule(&visit->seed);
    compare_with_bursts(capture, &other_rule, visit);
    const uint64_t duplicates =
        compare_with_bursts(capture, &(struct rule){.window = DEFAULT_WINDOW}, visit);
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (strcmp(strrchr(capture->path.text, '/') + 1, known[i].name) != 0)
            continue;
        assert_int_equal(duplicates, known[i].duplicates);
        visit->known_seen++;
    }
}

static void agrees_with_bursts_and_the_known_counts(void **state)
{
    struct visit visit = {way_of(state), .seed = 1};
    for_each_capture(check_capture, &visit);
    assert_int_equal(visit.known_seen, COUNT_OF(known));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {TEST_BY_ENGINES(agrees_with_bursts_and_the_known_counts)};
    return run_chosen_tests(tests, argc, argv);
}
