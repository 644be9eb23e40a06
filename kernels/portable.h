/* Marks a function that is written once and compiled for both the host and the GPU. */
#ifndef KERNELS_PORTABLE_H
#define KERNELS_PORTABLE_H

#ifdef __CUDACC__
#define PORTABLE static inline __host__ __device__
#else
#define PORTABLE static inline
#endif

#endif
