/* The rolling fingerprint of rabin.h in one GPU thread, a chunk at a time. */
#ifndef KERNELS_RABIN_GPU_ROLL_CUH
#define KERNELS_RABIN_GPU_ROLL_CUH

#include "kernels/rabin/gpu_load.cuh"

/* Random look-ups would collide in the banks of shared memory, so each lane of a half-warp has its
 * own copy of the tables. A row holds every copy of reduce[i], then every copy of expire[i]. */
struct roller {
    uint32_t reduce, expire; /* shared-memory addresses of this lane's entries in row 0 */
    uint32_t row_size;
    uint32_t top_shift;
    uint32_t select_mask;
};

/* The whole block calls this, and passes a barrier before it rolls. */
static inline __device__ struct roller load_tables(const struct gpu_rabin &rabin, uint64_t *rows)
{
    const uint32_t copies = rabin.table_copies;
    for (uint32_t entry = threadIdx.y * blockDim.x + threadIdx.x; entry < 2 * 256;
         entry += blockDim.x * blockDim.y) {
        uint64_t value = (entry % 2 ? rabin.tables->expire : rabin.tables->reduce)[entry / 2];
        /* Each thread starts in a bank of its own. */
        for (uint32_t copy = entry; copy < entry + copies; copy++)
            rows[entry * copies + (copy & (copies - 1))] = value;
    }
    uint32_t reduce = (uint32_t)__cvta_generic_to_shared(rows + (threadIdx.x & (copies - 1)));
    return {reduce, reduce + 8 * copies, 16 * copies, rabin.degree - 8, rabin.select_mask};
}

static inline __device__ uint64_t look_up(uint32_t shared_address)
{
    uint64_t entry;
    asm volatile("ld.shared.u64 %0, [%1];" : "=l"(entry) : "r"(shared_address));
    return entry;
}

/* A dot product picks the byte out, scales it and adds the table's address in one instruction. */
static inline __device__ uint64_t expired(const struct roller &roller, const struct chunk &chunk,
                                          uint32_t byte)
{
    uint32_t scale = roller.row_size << 16 * (byte % 2);
    uint32_t word = chunk.word[byte / 4];
    return look_up(byte % 4 < 2 ? __dp2a_lo(scale, word, roller.expire)
                                : __dp2a_hi(scale, word, roller.expire));
}

static inline __device__ uint64_t append(const struct roller &roller, uint64_t fingerprint,
                                         const struct chunk &chunk, uint32_t byte)
{
    uint32_t low = (uint32_t)fingerprint;
    uint32_t high = __funnelshift_l(low, (uint32_t)(fingerprint >> 32), 8);
    low = __byte_perm(low, chunk.word[byte / 4], 0x2104 + byte % 4);
    return ((uint64_t)high << 32 | low) ^
           look_up((uint32_t)(fingerprint >> roller.top_shift) * roller.row_size + roller.reduce);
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

/* Rolls past the windows that start in `oldest`, and gives a bit for each that is selected and
 * `wanted`. With a `sum`, it XORs their fingerprints into that. */
static __forceinline__ __device__ uint32_t roll_chunk(const struct roller &roller,
                                                      uint64_t *fingerprint,
                                                      const struct chunk &oldest,
                                                      const struct chunk &newest,
                                                      uint32_t wanted = ~0u, uint64_t *sum = NULL)
{
    uint32_t selected = 0;
#pragma unroll
    for (uint32_t byte = 0; byte < CHUNK; byte++) {
        selected = with_bit_if_zero(selected, byte, (uint32_t)*fingerprint & roller.select_mask);
        if (sum && selected & wanted & 1u << byte)
            *sum ^= *fingerprint;
        *fingerprint = expired(roller, oldest, byte) ^ append(roller, *fingerprint, newest, byte);
    }
    return selected & wanted;
}

#endif
