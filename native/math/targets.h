// How the mathematics is compiled for each instruction set, and for the GPU.
#pragma once

// Compiles a function once an instruction set; the loader picks one. It must not throw. A build
// for AVX2 or above has been picked for its processor already.
#if defined(__x86_64__) && !defined(__AVX2__)
#define HUSHGRAD_VECTORIZED \
  __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define HUSHGRAD_VECTORIZED
#endif

// For what such a function or a CUDA kernel calls: only inlined code gets the caller's instruction
// set, and its rule on fusing products with sums.
#if defined(__CUDACC__)
#define HUSHGRAD_INLINE __host__ __device__ __forceinline__
#else
#define HUSHGRAD_INLINE inline __attribute__((always_inline))
#endif
