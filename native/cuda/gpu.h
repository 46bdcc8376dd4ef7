// One GPU as one JavaScript thread uses it: a stream, a cuBLAS handle and memory.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>

#include "cuda/allocator.h"
#include "cuda/status.h"

namespace hushgrad::cuda {

template <typename Handle, auto kDestroy>
struct Destroy {
  void operator()(Handle handle) const { kDestroy(handle); }
};

template <typename Handle, auto kDestroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<Handle, kDestroy>>;

struct Counts {
  int64_t bytes_uploaded = 0, bytes_downloaded = 0, graph_replays = 0;
};

class Gpu {
 public:
  // Opens the first visible device, or throws what CUDA says is missing.
  Gpu();

  cudaStream_t stream() const { return stream_.get(); }
  cublasHandle_t blas() const { return blas_.get(); }
  Allocator& allocator() { return allocator_; }
  const cudaDeviceProp& properties() const { return properties_; }
  Counts& counts() { return counts_; }

  // The memory that all programs share for their intermediates. It moves when it has to grow.
  std::byte* Workspace(size_t bytes);

  // `from` may be reused as soon as this returns.
  void Upload(void* to, const void* from, size_t bytes);
  // Waits for all queued work.
  void Download(void* to, const void* from, size_t bytes);

 private:
  cudaDeviceProp properties_{};
  Counts counts_;
  Owned<cudaStream_t, cudaStreamDestroy> stream_;
  Allocator allocator_;
  Allocator::Block blas_workspace_, workspace_;
  Owned<cublasHandle_t, cublasDestroy> blas_;
};

}  // namespace hushgrad::cuda
