/* The rolling fingerprint of rabin.h in one GPU thread, a chunk at a time. */
#ifndef KERNELS_RABIN_GPU_ROLL_CUH
#define KERNELS_RABIN_GPU_ROLL_CUH

#include "kernels/rabin/gpu_plan.cuh"

/* Random look-ups would collide in the banks of shared memory, so each lane of a half-warp has its
 * own copy of the tables. A row holds every copy of reduce[i], then every copy of expire[i]. */
extern __shared__ uint64_t table_rows[];

struct roller {
    uint32_t reduce, expire; /* shared-memory addresses of this lane's entries in row 0 */
    uint32_t row_size;
    uint32_t top_shift;
    uint32_t select_mask;
};

static inline __host__ __device__ size_t tables_size(uint32_t copies)
{
    return copies * sizeof(struct rabin_tables);
}

/* The whole block calls this, and passes a barrier before it rolls. */
static inline __device__ struct roller load_tables(const struct gpu_rabin &rabin)
{
    const uint32_t copies = rabin.table_copies;
    const uint32_t row = 2 * copies;
    const uint32_t column = threadIdx.x % row;
    const uint64_t *table = column < copies ? rabin.tables->reduce : rabin.tables->expire;
#pragma unroll 8
    for (uint32_t byte = threadIdx.x / row; byte < 256; byte += TILE_PIECES / row)
        table_rows[byte * row + column] = __ldg(table + byte);

    uint32_t reduce = (uint32_t)__cvta_generic_to_shared(table_rows + threadIdx.x % copies);
    return {reduce, reduce + 8 * copies, 8 * row, rabin.degree - 8, rabin.select_mask};
}

struct chunk {
    uint32_t word[CHUNK / 4];
};

static inline __device__ uint4 load_16(const uint8_t *aligned)
{
#ifdef PLAIN_LOAD
    return __ldg((const uint4 *)aligned);
#else
    /* A lane reads on through its piece, so ask memory for the whole line at the first touch. */
    uint4 words;
    asm volatile("ld.global.nc.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
                 : "l"(aligned));
    return words;
#endif
}

static inline __device__ struct chunk load_chunk(const uint8_t *aligned)
{
    uint4 a = load_16(aligned);
    uint4 b = load_16(aligned + 16);
    return {{a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w}};
}

static inline __device__ struct chunk load_unaligned_chunk(const uint8_t *data, uint32_t offset)
{
    const uint8_t *aligned = data + (offset & ~15u);
    uint4 a = load_16(aligned);
    uint4 b = load_16(aligned + 16);
    uint4 c = load_16(aligned + 32);
    uint32_t word[12] = {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w, c.x, c.y, c.z, c.w};

    /* Selects, since an index known only at run time would move the words out of registers. */
#pragma unroll
    for (uint32_t i = 0; i < 10; i++)
        word[i] = offset & 8 ? word[i + 2] : word[i];
#pragma unroll
    for (uint32_t i = 0; i < 9; i++)
        word[i] = offset & 4 ? word[i + 1] : word[i];
    struct chunk chunk;
#pragma unroll
    for (uint32_t i = 0; i < CHUNK / 4; i++)
        chunk.word[i] = __funnelshift_r(word[i], word[i + 1], 8 * offset);
    return chunk;
}

static inline __device__ uint64_t look_up(const struct roller &roller, uint32_t table, uint32_t row)
{
    uint64_t entry;
    asm volatile("ld.shared.u64 %0, [%1];" : "=l"(entry) : "r"(row * roller.row_size + table));
    return entry;
}

static inline __device__ uint64_t append(const struct roller &roller, uint64_t fingerprint,
                                         const struct chunk &chunk, uint32_t byte)
{
    uint32_t low = (uint32_t)fingerprint;
    uint32_t high = __funnelshift_l(low, (uint32_t)(fingerprint >> 32), 8);
    low = __byte_perm(low, chunk.word[byte / 4], 0x2104 + byte % 4);
    return ((uint64_t)high << 32 | low) ^
           look_up(roller, roller.reduce, (uint32_t)(fingerprint >> roller.top_shift));
}

/* The fingerprint of a chunk's first `size` bytes, which are at least RABIN_MIN_WINDOW. */
static inline __device__ uint64_t begin_window(const struct roller &roller,
                                               const struct chunk &chunk, uint32_t size)
{
    /* Four bytes are below every degree, so they need no reduction. */
    uint64_t fingerprint = __byte_perm(chunk.word[0], 0, 0x0123);
#pragma unroll
    for (uint32_t byte = 4; byte < CHUNK; byte++)
        if (byte < RABIN_MIN_WINDOW || byte < size)
            fingerprint = append(roller, fingerprint, chunk, byte);
    return fingerprint;
}

static inline __device__ uint64_t fingerprint_at(const struct roller &roller, const uint8_t *data,
                                                 uint32_t offset, uint32_t window)
{
    uint64_t fingerprint = begin_window(roller, load_unaligned_chunk(data, offset), window);
    if (window <= CHUNK)
        return fingerprint;
    struct chunk rest = load_unaligned_chunk(data, offset + CHUNK);
#pragma unroll
    for (uint32_t byte = 0; byte < CHUNK; byte++)
        if (CHUNK + byte < window)
            fingerprint = append(roller, fingerprint, rest, byte);
    return fingerprint;
}

/* One predicated instruction, where the compiler would use two. */
static inline __device__ uint32_t with_bit_if_zero(uint32_t bits, uint32_t bit, uint32_t value)
{
    asm("{ .reg .pred zero; setp.eq.u32 zero, %1, 0; @zero add.u32 %0, %0, %2; }"
        : "+r"(bits)
        : "r"(value), "r"(1u << bit));
    return bits;
}

/* Rolls past the windows that start in `oldest`, and gives a bit for each that is selected. */
static inline __device__ uint32_t roll_chunk(const struct roller &roller, uint64_t *fingerprint,
                                             const struct chunk &oldest, const struct chunk &newest)
{
    uint32_t selected = 0;
#pragma unroll
    for (uint32_t byte = 0; byte < CHUNK; byte++) {
        selected = with_bit_if_zero(selected, byte, (uint32_t)*fingerprint & roller.select_mask);
        uint64_t expired = look_up(roller, roller.expire,
                                   __byte_perm(oldest.word[byte / 4], 0, 0x4440 + byte % 4));
        *fingerprint = append(roller, *fingerprint, newest, byte) ^ expired;
    }
    return selected;
}

#endif
