/* search TEXT CAPTURE [cpu|cuda|hybrid]: a stage that counts TEXT in each payload, after
 * deduplication. Build it with nvcc, or for the CPU alone with `cc -x c`. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <weir/weir.h>

#ifdef __CUDACC__
#include <weir/cuda.h>
#define ANYWHERE __host__ __device__
#else
#define ANYWHERE
#endif

enum { DEDUP, SEARCH, STAGES };

struct pattern {
    uint32_t size;
    uint8_t bytes[256];
};

/* Tries every `step`th place in packet i's payload, from the `first`. */
static ANYWHERE uint32_t count_matches(const struct pattern *pattern, const weir_packets *packets,
                                       const weir_span *payloads, uint32_t i, uint32_t first,
                                       uint32_t step)
{
    if (!packets->keep[i])
        return 0;
    const uint8_t *frame = packets->data + packets->offset[i];
    uint32_t matches = 0;
    for (uint32_t at = payloads[i].begin + first; at + pattern->size <= payloads[i].end;
         at += step) {
        uint32_t same = 0;
        while (same < pattern->size && frame[at + same] == pattern->bytes[same])
            same++;
        matches += same == pattern->size;
    }
    return matches;
}

static weir_status search_on_cpu(void *pattern, weir_batch *batch, weir_error *error)
{
    weir_view view;
    const weir_span *payloads;
    if (weir_batch_view(batch, &view, error) || weir_batch_payloads(batch, &payloads, error))
        return error->status;
    for (uint32_t i = 0; i < view.packets.count; i++)
        ((uint32_t *)view.results)[i] =
            count_matches((struct pattern *)pattern, &view.packets, payloads, i, 0, 1);
    return WEIR_OK;
}

#ifdef __CUDACC__
/* A block to each packet, so that its threads read neighbouring bytes. */
static __global__ void search(const __grid_constant__ struct pattern pattern, weir_view view,
                              const weir_span *payloads)
{
    const uint32_t matches =
        count_matches(&pattern, &view.packets, payloads, blockIdx.x, threadIdx.x, blockDim.x);
    if (matches > 0)
        atomicAdd((uint32_t *)view.results + blockIdx.x, matches);
}

static weir_status search_on_gpu(void *pattern, weir_batch *batch, weir_error *error)
{
    weir_view view;
    const weir_span *payloads;
    if (weir_batch_view(batch, &view, error) || weir_batch_payloads(batch, &payloads, error))
        return error->status;
    search<<<view.packets.count, 64, 0, view.stream>>>(*(struct pattern *)pattern, view, payloads);
    return weir_cuda_launched(error);
}
#endif

static weir_status print_matches(void *context, const weir_results *results, const void *rendered,
                                 size_t rendered_size, weir_error *error)
{
    (void)context, (void)rendered, (void)rendered_size;
    for (uint32_t i = 0; i < results->packets->count; i++) {
        const uint32_t matches = ((const uint32_t *)results->attachments[SEARCH].items)[i];
        if (matches > 0 &&
            printf("%" PRIu64 "\t%" PRIu32 "\n", results->packets->first_number + i, matches) < 0)
            return weir_fail_errno(error, "cannot print");
    }
    return WEIR_OK;
}

int main(int argc, char **argv)
{
    static const char *const backends[] = {"auto", "cpu", "cuda", "hybrid"};
    static struct pattern pattern;
    static weir_stage stages[STAGES];
    uint64_t backend = WEIR_BACKEND_AUTO;
    while (argc > 3 && backend <= WEIR_BACKEND_HYBRID && strcmp(argv[3], backends[backend]) != 0)
        backend++;
    if (argc < 3 || !*argv[1] || strlen(argv[1]) > sizeof pattern.bytes ||
        backend > WEIR_BACKEND_HYBRID) {
        fputs("usage: search TEXT CAPTURE [cpu|cuda|hybrid], with 1 to 256 bytes of TEXT\n",
              stderr);
        return 2;
    }
    pattern.size = (uint32_t)strlen(argv[1]);
    memcpy(pattern.bytes, argv[1], pattern.size);
    stages[SEARCH].name = "search";
    stages[SEARCH].context = &pattern;
    stages[SEARCH].result_size = sizeof(uint32_t);
    stages[SEARCH].cpu = search_on_cpu;
#ifdef __CUDACC__
    stages[SEARCH].cuda = search_on_gpu;
#endif

    const weir_sink sink = {NULL, print_matches, NULL, 0};
    weir_engine *engine = NULL;
    weir_dedup *dedup = NULL;
    weir_source *source = NULL;
    weir_error error;
    bool failed = weir_engine_create(&engine, &error) || weir_dedup_create(&dedup, &error) ||
                  weir_engine_set(engine, WEIR_BACKEND, backend, &error) ||
                  weir_source_open_file(&source, argv[2], NULL, &error);
    stages[DEDUP] = weir_dedup_stage(dedup);
    failed = failed || weir_engine_run_chain(engine, stages, STAGES, source, &sink, &error);
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    weir_device_use use;
    for (size_t i = 0; !failed && weir_engine_device_use(engine, i, &use); i++)
        if (use.fault)
            fprintf(stderr, "%s was given up: %s\n", use.name, use.fault);
    weir_source_close(source);
    weir_dedup_destroy(dedup);
    weir_engine_destroy(engine);
    return failed;
}
