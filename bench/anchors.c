/* Compares rules and densities for anchors. docs/anchors.md has the method and the figures. */
#include <stdio.h>
#include <stdlib.h>

#include "bench/anchor_inputs.h"
#include "bench/anchor_search.h"

enum {
    RUNS = 3,
    GENERATED_SIZE = 128 << 20, /* an index of every window takes 16 times this */
    LEAST_FOR_MEDIAN = 1024,    /* net bytes; a capture with fewer to find says little */
};

struct selection_run {
    struct selector *selector;
    const struct input_set *set;
    uint64_t anchors;
};

static double run_selection(void *context)
{
    const struct selection_run *run = context;
    uint64_t anchors = 0;
    const double start = cpu_time_now().total;
    for (size_t i = 0; i < run->set->count; i++) {
        const struct held_bytes *input = &run->set->inputs[i];
        for (size_t at = 0; at < input->size; at += SLICE_SIZE)
            anchors += select_anchors(run->selector, input->bytes + at,
                                      smaller(SLICE_SIZE, input->size - at));
    }
    const double seconds = cpu_time_now().total - start;
    if (anchors != run->anchors)
        die("wrong result: the count of anchors changed");
    return seconds;
}

struct comparison {
    const struct input_set *set;
    uint64_t size;
    struct findings *ceilings; /* for each input */
    struct findings ceiling;
};

/* Gives the total. */
static struct findings search_set(struct selector *selector, const struct input_set *set,
                                  struct findings *each)
{
    struct findings total = {0};
    for (size_t i = 0; i < set->count; i++) {
        each[i] = search_input(selector, &set->inputs[i]);
        total.anchors += each[i].anchors;
        total.found += each[i].found;
        total.net += each[i].net;
    }
    return total;
}

static double median_net_share(const struct comparison *comparison, const struct findings *each)
{
    double *shares = allocate(comparison->set->count, sizeof *shares);
    size_t count = 0;
    for (size_t i = 0; i < comparison->set->count; i++)
        if (comparison->ceilings[i].net >= LEAST_FOR_MEDIAN)
            shares[count++] = percent(each[i].net, comparison->ceilings[i].net);
    const double median = median_of(shares, count);
    free(shares);
    return median;
}

static void print_row(const struct comparison *comparison, struct selector *selector,
                      struct findings total, const struct findings *each)
{
    struct selection_run run = {selector, comparison->set, total.anchors};
    printf("  1/%-4u %-19s %11.1f %8.1f %8.1f %11.1f %14.2f\n", 1U << selector->select_bits,
           anchor_rule_name(selector->rule),
           1024 * (double)total.anchors / (double)comparison->size,
           percent(total.found, comparison->ceiling.found),
           percent(total.net, comparison->ceiling.net), median_net_share(comparison, each),
           gigabytes_a_second(comparison->size, median_seconds_cold(run_selection, &run, RUNS)));
    fflush(stdout);
}

static void compare_rule(const struct comparison *comparison, enum anchor_rule rule, uint32_t bits)
{
    struct selector *selector = selector_create(rule, bits);
    struct findings *each = allocate(comparison->set->count, sizeof *each);
    print_row(comparison, selector, search_set(selector, comparison->set, each), each);
    free(each);
    free(selector);
}

static void compare_rules(const char *what, const struct input_set *set)
{
    struct comparison comparison = {set, .ceilings = allocate(set->count, sizeof(struct findings))};
    struct selector *every = selector_create(EVERY_WINDOW, 0);
    comparison.ceiling = search_set(every, set, comparison.ceilings);
    size_t in_median = 0;
    for (size_t i = 0; i < set->count; i++) {
        comparison.size += set->inputs[i].size;
        in_median += comparison.ceilings[i].net >= LEAST_FOR_MEDIAN;
    }
    print_heading("Anchors in %s: %.1f MB, of which every window finds %.1f%%, or %.1f%% net", what,
                  (double)comparison.size / 1e6, percent(comparison.ceiling.found, comparison.size),
                  percent(comparison.ceiling.net, comparison.size));
    printf("  As shares of that. The median is over %zu of %zu inputs.\n", in_median, set->count);
    printf("  %-26s %11s %8s %8s %11s %14s\n", "", "anchors/KiB", "found %", "net %", "median net",
           "selection GB/s");
    print_row(&comparison, every, comparison.ceiling, comparison.ceilings);
    free(every);

    for (uint32_t bits = ANCHOR_MIN_SELECT_BITS; bits <= ANCHOR_MAX_SELECT_BITS; bits++)
        for (enum anchor_rule rule = LOW_BITS_ZERO; rule < EVERY_WINDOW; rule++)
            if (anchor_rule_can_give(rule, bits))
                compare_rule(&comparison, rule, bits);
    free(comparison.ceilings);
}

static void compare_on_corpus(const char *what, enum input_view view)
{
    struct input_set set = hold_corpus(view);
    if (set.count > 0)
        compare_rules(what, &set);
    else
        print_heading("Anchors in %s: skipped, since WEIR_CORPUS is not set", what);
    input_set_free(&set);
}

static void compare_on_file(const char *what, const char *path, enum input_view view)
{
    struct held_bytes input = hold_capture(path, view);
    compare_rules(what, &(struct input_set){&input, 1});
    held_bytes_free(&input);
}

static void compare_on_generated(void)
{
    const char *path = scratch_path(SCRATCH_INPUT);
    generate_objects(path, GENERATED_SIZE);
    compare_on_file("objects, the whole file", path, WHOLE_FILE);

    weir_trace_options options = weir_trace_defaults();
    options.file_bytes = GENERATED_SIZE;
    options.repeats = 1.0 / 3;
    generate_capture(scratch_path(SCRATCH_INPUT), &options);
    compare_on_file("mixed sizes with repeats, the whole file", path, WHOLE_FILE);
    scratch_path(SCRATCH_INPUT);
}

void bench_anchors(void)
{
    compare_on_corpus("real captures, whole files", WHOLE_FILE);
    compare_on_corpus("real captures, payloads", PAYLOADS);
    compare_on_generated();
}
