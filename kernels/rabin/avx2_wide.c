/* The AVX2 kernel, built with VPCLMULQDQ. */
#include "kernels/rabin/avx2_filter.h"

#include "kernels/rabin/vector_scan.h"

size_t rabin_scan_avx2_wide(const struct rabin *rabin, struct rabin_cursor *cursor, weir_hit *hits,
                            size_t capacity)
{
    return vector_scan(rabin, cursor, hits, capacity);
}
