// Keeps freed device memory for reuse, since cudaMalloc and cudaFree wait for the device. All work
// is on one stream, so a block can be handed out again while kernels that use it are still queued.
#pragma once

#include <cstddef>
#include <map>
#include <memory>

namespace hushgrad::cuda {

class Allocator {
 public:
  struct GiveBack {
    Allocator* owner;
    size_t capacity;
    void operator()(std::byte* memory) const;
  };
  // It must not outlive the allocator.
  using Block = std::unique_ptr<std::byte, GiveBack>;

  Allocator() = default;
  Allocator(const Allocator&) = delete;
  ~Allocator() { ReleaseIdle(); }

  // At least `bytes`, with any content. Throws OutOfMemory.
  Block Take(size_t bytes);
  void ReleaseIdle();

  size_t bytes_in_use() const { return in_use_; }

 private:
  std::multimap<size_t, std::byte*> idle_;
  size_t in_use_ = 0;
};

}  // namespace hushgrad::cuda
