#include "bench/breadth/inputs.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

#include "bench/breadth/table.h"
#include "bench/child.h"

enum { TINY_SIZE = 10000, LARGE_FACTOR = 10 };

enum origin { GENERATED, OBJECTS, MERGED_CORPUS, JOINED_CORPUS };
enum scale { USUAL, TINY, LARGE };
enum copies { A_TENTH, NO_COPIES, ALL_COPIES };

/* What is left out is as in "mixed". */
static const struct recipe {
    const char *name;
    enum origin origin;
    enum scale scale;
    enum copies copies;
    weir_payload_kind payload;
    bool is_imix;
    uint64_t frame_size, flows;
} recipes[] = {
    {.name = "mixed"},
    {"64B", .frame_size = 64},
    {"imix", .is_imix = true},
    {"jumbo", .frame_size = 9014},
    {"64KB", .frame_size = 65549},
    {"zeros", .payload = WEIR_PAYLOAD_ZERO},
    {"text", .payload = WEIR_PAYLOAD_TEXT},
    {"1-flow", .flows = 1},
    {"1M-flows", .flows = MILLION},
    {"all-copies", .copies = ALL_COPIES},
    {"no-copies", .copies = NO_COPIES},
    {"objects", .origin = OBJECTS},
    {"real", .origin = MERGED_CORPUS},
    {"real-joined", .origin = JOINED_CORPUS},
    {"10KB", .scale = TINY},
    {"10x", .scale = LARGE},
};

struct making {
    pthread_t thread;
    const char *weir;
    const struct recipe *recipe;
    uint64_t size;
    struct breadth_input input;
};

uint64_t usual_input_size(void)
{
    return wanted_bench_size(1, 2);
}

static weir_trace_totals generate_packets(const struct making *making)
{
    static const double shares[] = {[A_TENTH] = 0.1, [NO_COPIES] = 0, [ALL_COPIES] = 1};
    const struct recipe *recipe = making->recipe;
    weir_trace_options options = trace_with_copies(recipe->frame_size, 0, MILLION);
    options.file_bytes = making->size;
    options.payload = recipe->payload;
    options.duplicates = shares[recipe->copies];
    if (recipe->is_imix)
        options.sizes = WEIR_SIZES_IMIX;
    if (recipe->flows > 0)
        options.flows = recipe->flows;
    return generate_capture(making->input.path, &options);
}

static weir_trace_totals generate_objects(const struct making *making)
{
    weir_object_trace_options options = weir_object_trace_defaults();
    options.file_bytes = making->size;
    return generate_object_capture(making->input.path, &options);
}

/* Each capture is looped equally often. Small ones add few bytes, and some span so many years that
 * they cannot loop. They are then merged by time, or joined end to end, so that time goes back. */
static weir_trace_totals loop_corpus(const struct making *making)
{
    const char *combine = making->recipe->origin == MERGED_CORPUS
                              ? "$copy $(printf ' -r %s' $parts) -w $whole"
                              : "cat $parts >$whole";
    child_finish(
        child_shell("set -e; copy='%s run -q --stages none --format pcapng'; whole=%s; "
                    "set -- $(find $WEIR_CORPUS/captures -name '*.pcap*' -size +40k | sort); "
                    "passes=$((%ju / $(cat $@ | wc -c))); trap 'rm -f $parts' EXIT; "
                    "for capture; do part=$whole.${capture##*/}.part; parts=\"$parts $part\"; "
                    "$copy -r $capture --loop $passes --preload -w $part; done; %s",
                    making->weir, making->input.path, (uintmax_t)making->size, combine),
        false);
    const struct child counted = child_run((const char *[]){
        making->weir, "run", "--stages=none", "-qr", making->input.path, "--stats-json=-", NULL});
    const weir_trace_totals totals = {.packets = stats_count(counted.stats, "packets_in"),
                                      .file_bytes = stats_count(counted.stats, "input_bytes")};
    child_finish(counted, false);
    return totals;
}

static void *make(void *context)
{
    static weir_trace_totals (*const makers[])(const struct making *) = {
        [GENERATED] = generate_packets,
        [OBJECTS] = generate_objects,
        [MERGED_CORPUS] = loop_corpus,
        [JOINED_CORPUS] = loop_corpus};
    struct making *making = context;
    const weir_trace_totals totals = makers[making->recipe->origin](making);
    making->input.file_bytes = totals.file_bytes;
    making->input.packets = totals.packets;
    making->input.duplicates = totals.duplicates;
    making->input.knows_duplicates = making->recipe->origin < MERGED_CORPUS;
    return NULL;
}

static void start_making(struct making *making, const char *weir, const struct recipe *recipe,
                         uint64_t size, const char *path)
{
    const uint64_t sizes[] = {[USUAL] = size, [TINY] = TINY_SIZE, [LARGE] = LARGE_FACTOR * size};
    *making = (struct making){.weir = weir,
                              .recipe = recipe,
                              .size = sizes[recipe->scale],
                              .input = {.name = recipe->name, .path = path}};
    if (pthread_create(&making->thread, NULL, make, making) != 0)
        die("cannot start a thread");
}

static bool is_wanted(const struct recipe *recipe)
{
    return is_input_chosen(recipe->name) &&
           (recipe->origin < MERGED_CORPUS || getenv("WEIR_CORPUS"));
}

/* Making an input takes longer than measuring on it, so several are made at once. */
void visit_inputs(const char *weir, uint64_t size,
                  void (*visit)(void *context, const struct breadth_input *input), void *context)
{
    const uint32_t most = MIN(core_count(), SCRATCH_FILES - SCRATCH_MANY);
    const struct recipe *const end = recipes + sizeof recipes / sizeof *recipes;
    for (const struct recipe *recipe = recipes; recipe < end;) {
        struct making makings[SCRATCH_FILES - SCRATCH_MANY];
        uint32_t count = 0;
        for (; recipe < end && count < most; recipe++)
            if (is_wanted(recipe)) {
                start_making(&makings[count], weir, recipe, size,
                             scratch_path(SCRATCH_MANY + count));
                count++;
            }
        for (uint32_t i = 0; i < count; i++)
            pthread_join(makings[i].thread, NULL);
        for (uint32_t i = 0; i < count; i++) {
            visit(context, &makings[i].input);
            scratch_path(SCRATCH_MANY + i);
        }
    }
}
