/* The program is its own NVTX tool. It needs a build with CUDA, but no GPU. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/timeline/simulation.h"

#if defined(WEIR_WITH_CUDA) && __has_include(<nvtx3/nvToolsExt.h>)

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include "pipeline/device/cuda_timing.h"

static struct bytes heard;

static void hear(const char *text)
{
    bytes_append(&heard, text, strlen(text));
}

static nvtxDomainHandle_t create_domain(const char *name)
{
    hear(name);
    return (nvtxDomainHandle_t)&heard;
}

static int push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *range)
{
    char text[128];
    assert_ptr_equal(domain, &heard);
    snprintf(text, sizeof text, "(%s %d", range->message.ascii, (int)range->payload.ullValue);
    hear(text);
    return 0;
}

static int pop(nvtxDomainHandle_t domain)
{
    assert_ptr_equal(domain, &heard);
    hear(")");
    return 0;
}

static int inject(NvtxGetExportTableFunc_t get_table)
{
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable table;
    unsigned size;
    if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size))
        return 0;
    *table[NVTX_CBID_CORE2_DomainCreateA] = (NvtxFunctionPointer)create_domain;
    *table[NVTX_CBID_CORE2_DomainRangePushEx] = (NvtxFunctionPointer)push;
    *table[NVTX_CBID_CORE2_DomainRangePop] = (NvtxFunctionPointer)pop;
    return 1;
}

/* NVTX looks for this name. */
NvtxInitializeInjectionNvtxFunc_t InitializeInjectionNvtx2_fnptr = inject;

static void a_tool_hears_every_step(void **state)
{
    (void)state;
    unsetenv("NVTX_INJECTION64_PATH");
    const struct workers workers = open_workers(NULL, NULL, "cuda 0", 1);
    struct track *track = workers.tracks[0];
    struct cuda_timing timing = {0};
    track_begin(track, (struct step){.kind = STEP_RUN, .name = "dedup", .item = 7});
    cuda_timing_start(&timing, track, 7);
    cuda_timing_begin(&timing, NULL, UNIT_UPLOAD, NULL, "payload copy");
    cuda_timing_begin(&timing, NULL, UNIT_KERNEL, "dedup", "kernel");
    assert_int_equal(cuda_timing_collect(&timing, cudaErrorUnknown), cudaErrorUnknown);
    track_end(track);
    track_begin(track, (struct step){.kind = STEP_DELIVER, .item = 6});
    track_end(track);
    close_workers(&workers);
    assert_string_equal(heard.data, "weir(dedup 7(payload copy 7)(dedup kernel 7))(deliver 6)");
    free(heard.data);
}

#else

static void a_tool_hears_every_step(void **state)
{
    (void)state;
    skip_because("this build has no NVTX");
}

#endif

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_tool_hears_every_step)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
