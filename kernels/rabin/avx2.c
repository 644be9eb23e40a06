/* The AVX2 kernel, built with PCLMUL. */
#include "kernels/rabin/avx2_filter.h"

#include "kernels/rabin/vector_anchors.h"
#include "kernels/rabin/vector_scan.h"

size_t rabin_scan_avx2(const struct rabin *rabin, struct rabin_cursor *cursor, weir_hit *hits,
                       size_t capacity)
{
    return vector_scan(rabin, cursor, hits, capacity);
}

uint32_t list_anchors_avx2(const struct rabin *rabin, const uint8_t *bytes, uint32_t size,
                           uint32_t *offsets, uint64_t *fingerprints)
{
    return vector_anchors(rabin, bytes, size, offsets, fingerprints);
}
