#pragma once

// Compiles a function once an instruction set; the loader picks one. It must not throw.
#if defined(__x86_64__)
#define HUSHGRAD_VECTORIZED \
  __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define HUSHGRAD_VECTORIZED
#endif

// For what such a function calls: only inlined code gets the caller's instruction set.
#define HUSHGRAD_INLINE inline __attribute__((always_inline))
