#include "cuda/gpu.h"

namespace hushgrad::cuda {

Gpu::Gpu() {
  Check(cudaSetDevice(0));
  Check(cudaGetDeviceProperties(&properties_, 0));
  cudaStream_t stream;
  Check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  stream_.reset(stream);
  cublasHandle_t blas;
  Check(cublasCreate(&blas));
  blas_.reset(blas);
  Check(cublasSetStream(blas, stream));
  // Without a workspace of ours, cuBLAS would allocate inside captured graphs. Setting the stream
  // forgets it, so it comes second.
  constexpr size_t kBlasBytes = size_t{32} << 20;
  blas_workspace_ = allocator_.Take(kBlasBytes);
  Check(cublasSetWorkspace(blas, blas_workspace_.get(), kBlasBytes));
  // The clipping margin covers float32 rounding, and not that of TF32 or of emulated products.
  Check(cublasSetMathMode(blas, CUBLAS_PEDANTIC_MATH));
}

std::byte* Gpu::Workspace(size_t bytes) {
  if (!workspace_ || workspace_.get_deleter().capacity < bytes) {
    workspace_.reset();
    workspace_ = allocator_.Take(bytes);
  }
  return workspace_.get();
}

void Gpu::Upload(void* to, const void* from, size_t bytes) {
  if (bytes == 0) return;
  // From pageable memory, this returns once the bytes are in the driver's own buffer.
  Check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream()));
  counts_.bytes_uploaded += bytes;
}

void Gpu::Download(void* to, const void* from, size_t bytes) {
  if (bytes > 0) Check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream()));
  Check(cudaStreamSynchronize(stream()));
  counts_.bytes_downloaded += bytes;
}

}  // namespace hushgrad::cuda
