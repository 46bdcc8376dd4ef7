#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "cuda_runtime.h"

struct Graph {
  std::vector<std::function<void()>> work;
};

struct Stream {};

namespace {

// Small, so that tests can run out of it.
constexpr size_t kMemory = size_t{1} << 30;

// One stream on one thread is all that the tests use.
std::vector<std::function<void()>> queued;
std::unique_ptr<Graph> capture;
std::map<uintptr_t, size_t> allocations;
size_t allocated = 0;

cudaError_t Drain() {
  if (capture) return cudaErrorStreamCaptureUnsupported;
  for (const auto& work : std::exchange(queued, {})) work();
  return cudaSuccess;
}

}  // namespace

cudaError_t stand_in::Enqueue(cudaStream_t stream, std::function<void()> work) {
  if (!stream) return cudaErrorInvalidValue;
  (capture ? capture->work : queued).push_back(std::move(work));
  return !capture && queued.size() > 1024 ? Drain() : cudaSuccess;
}

bool stand_in::IsDeviceMemory(const void* start, size_t bytes) {
  const auto address = reinterpret_cast<uintptr_t>(start);
  auto found = allocations.upper_bound(address);
  if (found == allocations.begin()) return false;
  --found;
  return address + bytes <= found->first + found->second;
}

const char* cudaGetErrorString(cudaError_t status) {
  constexpr const char* kMessages[] = {"no error", "invalid argument", "out of memory",
                                       "no CUDA-capable device is detected",
                                       "operation not permitted when stream is capturing"};
  return kMessages[status];
}

cudaError_t cudaGetLastError() { return cudaSuccess; }

cudaError_t cudaSetDevice(int) {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  return visible && !*visible ? cudaErrorNoDevice : cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  *properties = {"host stand-in, not a GPU", kMemory};
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() { return Drain(); }

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  if (capture) return cudaErrorStreamCaptureUnsupported;
  if (bytes > kMemory - allocated || posix_memalign(memory, 256, bytes) != 0) {
    return cudaErrorMemoryAllocation;
  }
  std::memset(*memory, 0xff, bytes);  // NaN, so that reading what was never written shows
  allocations[reinterpret_cast<uintptr_t>(*memory)] = bytes;
  allocated += bytes;
  return cudaSuccess;
}

cudaError_t cudaFree(void* memory) {
  allocated -= allocations.extract(reinterpret_cast<uintptr_t>(memory)).mapped();
  std::free(memory);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (capture) return cudaErrorStreamCaptureUnsupported;
  const bool upload = kind == cudaMemcpyHostToDevice;
  if (stand_in::IsDeviceMemory(to, bytes) != upload ||
      stand_in::IsDeviceMemory(from, bytes) == upload) {
    return cudaErrorInvalidValue;
  }
  if (!upload) return stand_in::Enqueue(stream, [=] { std::memcpy(to, from, bytes); });
  const auto* start = static_cast<const char*>(from);
  return stand_in::Enqueue(stream, [to, staged = std::vector(start, start + bytes)] {
    std::memcpy(to, staged.data(), staged.size());
  });
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  if (!stand_in::IsDeviceMemory(to, bytes)) return cudaErrorInvalidValue;
  return stand_in::Enqueue(stream, [=] { std::memset(to, value, bytes); });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  *stream = new Stream;
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  delete stream;
  return Drain();
}

cudaError_t cudaStreamSynchronize(cudaStream_t) { return Drain(); }

cudaError_t cudaStreamBeginCapture(cudaStream_t, cudaStreamCaptureMode) {
  if (capture) return cudaErrorStreamCaptureUnsupported;
  capture = std::make_unique<Graph>();
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t, cudaGraph_t* graph) {
  *graph = capture.release();
  return *graph ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long) {
  *executable = new Graph(*graph);
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
  return stand_in::Enqueue(stream, [all = graph->work] {
    for (const auto& work : all) work();
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) { return cudaGraphDestroy(graph); }
