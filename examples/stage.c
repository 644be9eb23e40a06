/* stage IN OUT: removes a capture's duplicates, and then, in a stage of its own, the packets that
 * carry no payload. */
#include <inttypes.h>
#include <stdio.h>

#include <weir/weir.h>

static weir_status drop_empty(void *context, weir_batch *batch, weir_error *error)
{
    (void)context;
    weir_view view;
    const weir_span *payloads;
    if (weir_batch_view(batch, &view, error) || weir_batch_payloads(batch, &payloads, error))
        return error->status;
    for (uint32_t i = 0; i < view.packets.count; i++)
        if (payloads[i].begin == payloads[i].end)
            view.keep[i] = 0;
    return WEIR_OK;
}

static weir_status run_into(weir_engine *engine, weir_dedup *dedup, weir_source *source,
                            weir_output *output, weir_error *error)
{
    weir_writer *writer;
    if (weir_writer_open(&writer, source, output, WEIR_FORMAT_AS_INPUT, WEIR_SELECT_KEPT, error))
        return error->status;
    const weir_stage stages[] = {
        weir_dedup_stage(dedup),
        {.name = "drop empty", .cpu = drop_empty},
    };
    const weir_sink sink = weir_writer_sink(writer);
    const weir_status status = weir_engine_run_chain(engine, stages, 2, source, &sink, error);
    weir_error later;
    const weir_status closing = weir_writer_close(writer, status ? &later : error);
    return status ? status : closing;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: stage IN OUT\n", stderr);
        return 2;
    }
    const char *const inputs[] = {argv[1], NULL};
    weir_engine *engine = NULL;
    weir_dedup *dedup = NULL;
    weir_source *source = NULL;
    weir_output *output = NULL;
    weir_error error;

    bool failed = weir_engine_create(&engine, &error) || weir_dedup_create(&dedup, &error) ||
                  weir_source_open_file(&source, argv[1], NULL, &error) ||
                  weir_output_open(&output, argv[2], inputs, &error) ||
                  run_into(engine, dedup, source, output, &error);
    weir_error later;
    /* Only a complete output replaces an older file. */
    failed |= weir_output_close(output, !failed, failed ? &later : &error) != WEIR_OK;
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    else
        fprintf(stderr, "%" PRIu64 " of %" PRIu64 " packets dropped\n",
                weir_engine_counter(engine, WEIR_PACKETS_DROPPED),
                weir_engine_counter(engine, WEIR_PACKETS_IN));

    weir_source_close(source);
    weir_dedup_destroy(dedup);
    weir_engine_destroy(engine);
    return failed;
}
