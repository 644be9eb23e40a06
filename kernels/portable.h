/* What kernels ask of the compiler. */
#ifndef KERNELS_PORTABLE_H
#define KERNELS_PORTABLE_H

#ifdef __CUDACC__
#define HOST_AND_DEVICE __host__ __device__
#define UNROLLED_ON_HOST
#define UNROLLED_FULLY
#else
#define HOST_AND_DEVICE
#define UNROLLED_ON_HOST _Pragma("GCC unroll 2")
#define UNROLLED_FULLY UNROLLED
#endif

/* In code that a whole warp runs as one, the lane that stores. */
#ifdef __CUDA_ARCH__
#define IS_FIRST_LANE (threadIdx.x % 32 == 0)
#else
#define IS_FIRST_LANE 1
#endif

/* Marks a function that is written once and compiled for both the host and the GPU. */
#define PORTABLE static inline HOST_AND_DEVICE

/* The same, for steps whose structures must stay in the caller's registers. */
#define PORTABLE_INLINE PORTABLE __attribute__((always_inline))

/* The same, for steps that would crowd a common path. */
#define PORTABLE_RARE static HOST_AND_DEVICE __attribute__((noinline, unused))

/* For loops over arrays that must stay in registers, with a bound that the caller makes constant.
 */
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 8")

#endif
