/* Prints the packet in a capture that has the most selected windows. */
#include <inttypes.h>
#include <stdio.h>

#include <weir/weir.h>

struct leader {
    uint64_t packet, hits;
    uint64_t best_packet, best_hits;
};

/* Hits arrive in packet order, so a packet's are together. */
static weir_status count_hits(void *context, const weir_results *results, const void *rendered,
                              size_t rendered_size, weir_error *error)
{
    (void)rendered, (void)rendered_size, (void)error;
    struct leader *leader = context;
    for (size_t i = 0; i < results->hit_count; i++) {
        uint64_t packet = results->packets->first_number + results->hits[i].packet;
        leader->hits = packet == leader->packet ? leader->hits + 1 : 1;
        leader->packet = packet;
        if (leader->hits > leader->best_hits) {
            leader->best_packet = packet;
            leader->best_hits = leader->hits;
        }
    }
    return WEIR_OK;
}

int main(int argc, char **argv)
{
    struct leader leader = {0};
    const weir_sink sink = {.context = &leader, .deliver = count_hits};
    weir_engine *engine = NULL;
    weir_source *source = NULL;
    weir_error error;

    bool failed = weir_engine_create(&engine, &error) ||
                  weir_engine_set(engine, WEIR_RABIN_WINDOW, 48, &error) ||
                  weir_source_open_file(&source, argc > 1 ? argv[1] : "-", NULL, &error) ||
                  weir_engine_run(engine, source, &sink, &error);
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    else
        printf("packet %" PRIu64 " has %" PRIu64 " of the %" PRIu64 " fingerprints\n",
               leader.best_packet, leader.best_hits,
               weir_engine_counter(engine, WEIR_FINGERPRINTS));

    weir_source_close(source);
    weir_engine_destroy(engine);
    return failed;
}
