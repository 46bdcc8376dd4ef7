// Every kernel is a function of one index. Its threads share no memory and meet at no barrier, so
// they may run in any order, and running them one after another on the host is a faithful test.
#pragma once

#include <bit>
#include <cstdint>

#include "cuda/gpu.h"

namespace hushgrad::cuda {

inline constexpr uint32_t kBlockThreads = 256;

template <typename Body>
__global__ void __launch_bounds__(kBlockThreads)
    ForEachIndex(const uint32_t count, const __grid_constant__ Body body) {
  const uint32_t index = blockIdx.x * kBlockThreads + threadIdx.x;
  if (index < count) body(index);
}

// Kernels index with 32 bits, which is several times faster on a GPU than with 64.
inline uint32_t Narrow(int64_t count) {
  if (count > INT32_MAX) throw OutOfMemory("CUDA: a tensor has 2^31 or more elements");
  return static_cast<uint32_t>(count);
}

// Queues body(0), ..., body(count - 1).
template <typename Body>
void Launch(const Gpu& gpu, int64_t count, const Body& body) {
  static_assert(std::is_trivially_copyable_v<Body> && sizeof(Body) <= 4000, "a kernel's arguments");
  if (count == 0) return;
  cudaLaunchConfig_t config{};
  config.gridDim = dim3((Narrow(count) + kBlockThreads - 1) / kBlockThreads);
  config.blockDim = dim3(kBlockThreads);
  config.stream = gpu.stream();
  Check(cudaLaunchKernelEx(&config, ForEachIndex<Body>, Narrow(count), body));
}

template <typename From, typename To>
struct Convert {
  const From* from;
  To* to;
  __device__ void operator()(uint32_t index) const { to[index] = static_cast<To>(from[index]); }
};

// Divides numbers below 2^31 by a multiplication (Granlund and Montgomery 1994, figure 4.1).
struct Divisor {
  uint32_t value = 1, multiplier = 1, shift = 0;

  Divisor() = default;
  explicit Divisor(int64_t divisor) : value(Narrow(divisor)), shift(std::bit_width(value - 1)) {
    multiplier = static_cast<uint32_t>((((uint64_t{1} << shift) - value) << 32) / value + 1);
  }

  __device__ uint32_t Quotient(uint32_t n) const { return (__umulhi(n, multiplier) + n) >> shift; }

  // Replaces `n` with the quotient, and returns the remainder.
  __device__ uint32_t Peel(uint32_t& n) const {
    const uint32_t whole = n;
    n = Quotient(whole);
    return whole - n * value;
  }
};

}  // namespace hushgrad::cuda
