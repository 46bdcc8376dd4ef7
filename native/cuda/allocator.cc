#include "cuda/allocator.h"

#include <algorithm>
#include <bit>

#include "cuda/status.h"

namespace hushgrad::cuda {
namespace {

// Eight sizes to a doubling, so that batches of varying size share blocks.
size_t CapacityFor(size_t bytes) {
#if defined(HUSHGRAD_EXACT_BLOCKS)  // for memory checkers, which cannot see an overrun into slack
  return std::max<size_t>(bytes, 1);
#else
  const size_t step = std::max<size_t>(512, std::bit_floor(bytes) / 8);
  return std::max(step, (bytes + step - 1) / step * step);
#endif
}

}  // namespace

void Allocator::GiveBack::operator()(std::byte* memory) const {
  owner->in_use_ -= capacity;
  owner->idle_.emplace(capacity, memory);
}

Allocator::Block Allocator::Take(size_t bytes) {
  const size_t capacity = CapacityFor(bytes);
  void* memory = nullptr;
  if (const auto found = idle_.find(capacity); found != idle_.end()) {
    memory = found->second;
    idle_.erase(found);
  } else if (cudaMalloc(&memory, capacity) != cudaSuccess) {
    cudaGetLastError();
    ReleaseIdle();
    Check(cudaMalloc(&memory, capacity));
  }
  in_use_ += capacity;
  return Block(static_cast<std::byte*>(memory), {this, capacity});
}

void Allocator::ReleaseIdle() {
  if (!idle_.empty()) cudaDeviceSynchronize();
  for (const auto& [capacity, memory] : idle_) cudaFree(memory);
  idle_.clear();
}

}  // namespace hushgrad::cuda
