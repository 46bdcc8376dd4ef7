// Runs a program over the chunks of a batch.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "cuda/plan.h"

namespace hushgrad::cuda {

// Words in device memory.
using Buffer = std::span<float>;

class Executable {
 public:
  Executable(std::shared_ptr<Gpu> gpu, const device::Program& program);

  // Queues the work and returns. `buffers` has one entry for each slot but the first and the
  // scratch ones.
  void Run(std::span<const Buffer> buffers, int64_t chunks);

 private:
  std::vector<Buffer> Bind(std::span<const Buffer> buffers, int64_t chunks) const;
  Frame FrameIn(std::byte* workspace) const;
  void RunStaged(const std::vector<Buffer>& whole, int64_t chunks);
  void Queue(const Frame& frame) const;
  void Replay(const Frame& frame);

  std::shared_ptr<Gpu> gpu_;
  std::vector<device::Slot> slots_;
  Plan plan_;
  InTable<float> constants_;
  Allocator::Block table_;

  // The workspace holds the arena, the temporary memory and then a place for each caller's slot.
  size_t arena_bytes_, direct_bytes_, staged_bytes_;
  std::vector<size_t> places_;

  bool has_run_ = false;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> graph_;
  const std::byte* graph_temporary_ = nullptr;  // tells where the workspace was at the capture
};

}  // namespace hushgrad::cuda
