/* Lists what was built in. The Makefile defines the BUILT_ names. */
#include <weir/features.h>

#include <stdio.h>
#include <string.h>

#include <bzlib.h>
#include <lz4.h>
#include <lzma.h>
#include <pcap/pcap.h>
#include <zlib.h>
#include <zstd.h>

#ifdef WEIR_WITH_CUDA
#include <cuda_runtime_api.h>
#endif

#include "kernels/rabin/scan.h"

struct detail {
    char text[256];
};

static struct detail describe_cuda(void)
{
    struct detail detail = {"no"};
#ifdef WEIR_WITH_CUDA
    snprintf(detail.text, sizeof detail.text, "runtime %d.%d, for %s", CUDART_VERSION / 1000,
             CUDART_VERSION % 1000 / 10, BUILT_CUDA_ARCHS);
#endif
    return detail;
}

static const char *describe_dpdk(void)
{
#ifdef BUILT_DPDK_VERSION
    return BUILT_DPDK_VERSION ", in a module that is loaded on first use";
#else
    return "no";
#endif
}

static struct detail describe_cpu_kernels(void)
{
    struct detail detail = {0};
    char *end = detail.text;
    for (weir_isa isa = WEIR_ISA_SCALAR; isa <= WEIR_ISA_AVX512; isa++) {
        const struct rabin_variant variant = rabin_best_variant(isa);
        /* Unlike `scan`, this is set even if the processor cannot run it. */
        if (variant.list_anchors)
            end = stpcpy(stpcpy(end, end == detail.text ? "" : ", "), variant.name);
    }
    return detail;
}

/* It gives "libpcap version 1.10.3 (with TPACKET_V3)". */
static const char *describe_libpcap(void)
{
    const char *version = pcap_lib_version();
    return version + strcspn(version, "0123456789");
}

static struct detail describe_compression(void)
{
    const char *bzip2_and_date = BZ2_bzlibVersion();
    struct detail detail;
    snprintf(detail.text, sizeof detail.text, "gzip (zlib %s), zstd %s, lz4 %s, xz %s, bzip2 %.*s",
             zlibVersion(), ZSTD_versionString(), LZ4_versionString(), lzma_version_string(),
             (int)strcspn(bzip2_and_date, ","), bzip2_and_date);
    return detail;
}

void weir_list_features(weir_feature_visitor *visit, void *context)
{
    visit(context, "cuda", describe_cuda().text);
    visit(context, "dpdk", describe_dpdk());
    visit(context, "cpu kernels", describe_cpu_kernels().text);
    visit(context, "libpcap", describe_libpcap());
    visit(context, "compression", describe_compression().text);
}
