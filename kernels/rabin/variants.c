/* Says which CPU kernels this processor can run. */
#include "kernels/rabin/scan.h"

#ifdef __x86_64__
#define HAS(feature) __builtin_cpu_supports(feature)
#define HAS_AVX2 (HAS("avx2") && HAS("pclmul") && HAS("bmi") && HAS("bmi2") && HAS("popcnt"))
#define WITH_AVX2_AND(condition, name)                                                             \
    HAS_AVX2 && (condition) ? rabin_scan_##name : NULL, list_anchors_##name
#else
#define WITH_AVX2_AND(condition, name) NULL, NULL
#endif

struct rabin_variant rabin_variant(size_t index)
{
    const struct rabin_variant variants[RABIN_VARIANTS] = {
        {"scalar", WEIR_ISA_SCALAR, "portable C", rabin_scan_scalar, list_anchors_scalar},
        {"avx2", WEIR_ISA_AVX2, "AVX2, BMI2 and PCLMUL", WITH_AVX2_AND(true, avx2)},
        {"avx2", WEIR_ISA_AVX2, "AVX2, BMI2 and VPCLMULQDQ",
         WITH_AVX2_AND(HAS("vpclmulqdq"), avx2_wide)},
        {"avx512", WEIR_ISA_AVX512, "AVX-512, GFNI and VPCLMULQDQ",
         WITH_AVX2_AND(HAS("avx512bw") && HAS("avx512vl") && HAS("gfni") && HAS("vpclmulqdq"),
                       avx512)},
    };
    return variants[index];
}

struct rabin_variant rabin_best_variant(weir_isa isa)
{
    struct rabin_variant best = {0};
    for (size_t i = 0; i < RABIN_VARIANTS; i++) {
        struct rabin_variant variant = rabin_variant(i);
        if ((isa == WEIR_ISA_AUTO || variant.isa == isa) && (variant.scan || !best.name))
            best = variant;
    }
    return best;
}
