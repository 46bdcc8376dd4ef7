// A CUDA graph fixes every address, and the caller's buffers differ from call to call. So a long
// program works on places of its own: one launch copies a chunk in, one replays the graph, and one
// copies the results out. The same copies pad the last chunk, and add the sums up in float64.
#include "cuda/executor.h"
#include "cuda/launch.cuh"

namespace hushgrad::cuda {
namespace {

using device::Role;

// A program of up to this many commands is launched as cheaply as it is copied and replayed.
constexpr size_t kShortProgram = 8;

bool IsSliced(const device::Slot& slot) {
  return slot.role == Role::kInput || slot.role == Role::kOutput;
}

struct Transfer {
  const float* from;
  float* to;
  uint32_t count;
  uint32_t available;  // the words after these are zero
  double* total;       // if set, `to` gets the running total
};

struct Transfers {
  static constexpr int kCapacity = 64;
  Transfer list[kCapacity];
  uint32_t starts[kCapacity];
  int size;
  bool first_chunk;

  __device__ void operator()(uint32_t index) const {
    int found = 0;
    for (int step = kCapacity / 2; step > 0; step /= 2) {
      if (found + step < size && starts[found + step] <= index) found += step;
    }
    const Transfer& transfer = list[found];
    const uint32_t i = index - starts[found];
    float word = i < transfer.available ? transfer.from[i] : 0;
    if (transfer.total) {
      transfer.total[i] = (first_chunk ? 0 : transfer.total[i]) + word;
      word = static_cast<float>(transfer.total[i]);
    }
    transfer.to[i] = word;
  }
};

void Move(const Gpu& gpu, std::span<const Transfer> transfers, bool first_chunk) {
  for (size_t next = 0; next < transfers.size();) {
    Transfers batch{{}, {}, 0, first_chunk};
    int64_t words = 0;
    while (next < transfers.size() && batch.size < Transfers::kCapacity &&
           words + transfers[next].count <= INT32_MAX) {
      batch.starts[batch.size] = static_cast<uint32_t>(words);
      words += transfers[next].count;
      batch.list[batch.size++] = transfers[next++];
    }
    Launch(gpu, words, batch);
  }
}

}  // namespace

Executable::Executable(std::shared_ptr<Gpu> gpu, const device::Program& program)
    : gpu_(std::move(gpu)), slots_(program.slots), constants_(plan_.Store(program.constants)) {
  for (const device::Slot& slot : slots_) Narrow(slot.size);
  for (const device::Command& command : program.commands) {
    plan_.FinishCommand(std::visit([this](const auto& c) { return Prepare(c, plan_); }, command));
  }
  table_ = gpu_->allocator().Take(plan_.table().size());
  gpu_->Upload(table_.get(), plan_.table().data(), plan_.table().size());

  arena_bytes_ = Aligned(sizeof(float) * program.arena_size);
  staged_bytes_ = direct_bytes_ = arena_bytes_ + plan_.temporary_bytes();
  places_.resize(slots_.size());
  for (size_t s = 1; s < slots_.size(); ++s) {
    const bool scratch = slots_[s].role == Role::kScratch;
    places_[s] = scratch ? sizeof(float) * slots_[s].offset : staged_bytes_;
    if (!scratch) staged_bytes_ += Aligned(sizeof(float) * slots_[s].size);
  }
}

void Executable::Run(std::span<const Buffer> buffers, int64_t chunks) {
  const std::vector<Buffer> whole = Bind(buffers, chunks);
  bool direct = chunks == 1 && plan_.steps().size() <= kShortProgram;
  for (size_t s = 0; s < slots_.size(); ++s) {
    direct = direct && (whole[s].empty() || std::ssize(whole[s]) == slots_[s].size);
  }
  if (!direct) return RunStaged(whole, chunks);

  Frame frame = FrameIn(gpu_->Workspace(direct_bytes_));
  for (size_t s = 0; s < slots_.size(); ++s) {
    if (!whole[s].empty()) frame.slots[s] = whole[s].data();
  }
  Queue(frame);
}

// The caller's buffer for each slot, checked against its size. It is empty for the other slots.
std::vector<Buffer> Executable::Bind(std::span<const Buffer> buffers, int64_t chunks) const {
  std::vector<Buffer> whole(slots_.size());
  size_t next = 0;
  for (size_t s = 1; s < slots_.size(); ++s) {
    const device::Slot& slot = slots_[s];
    if (slot.role == Role::kScratch) continue;
    if (next == buffers.size()) throw std::invalid_argument("The program needs more buffers");
    whole[s] = buffers[next++];
    const int64_t size = std::ssize(whole[s]);
    if (IsSliced(slot) ? (size + slot.size - 1) / slot.size != chunks : size != slot.size) {
      throw std::invalid_argument("A buffer does not have the size of its slot");
    }
  }
  return whole;
}

Frame Executable::FrameIn(std::byte* workspace) const {
  Frame frame{*gpu_, {}, table_.get(), workspace + arena_bytes_};
  for (const size_t place : places_) {
    frame.slots.push_back(reinterpret_cast<float*>(workspace + place));
  }
  frame.slots[0] = const_cast<float*>(frame[constants_]);  // Decode lets no command write there
  return frame;
}

void Executable::RunStaged(const std::vector<Buffer>& whole, int64_t chunks) {
  const Frame frame = FrameIn(gpu_->Workspace(staged_bytes_));
  std::vector<Allocator::Block> totals(slots_.size());
  for (size_t s = 0; s < slots_.size() && chunks > 1; ++s) {
    if (slots_[s].role != Role::kSum) continue;
    totals[s] = gpu_->allocator().Take(sizeof(double) * slots_[s].size);
  }

  for (int64_t chunk = 0; chunk < chunks; ++chunk) {
    std::vector<Transfer> in, out;
    for (size_t s = 0; s < slots_.size(); ++s) {
      const device::Slot& slot = slots_[s];
      if (whole[s].empty() || (slot.role == Role::kShared && chunk > 0)) continue;
      const Buffer rest = whole[s].subspan(IsSliced(slot) ? chunk * slot.size : 0);
      const uint32_t held = Narrow(std::min<int64_t>(slot.size, std::ssize(rest)));
      if (slot.role == Role::kShared || slot.role == Role::kInput) {
        in.push_back({rest.data(), frame.slots[s], Narrow(slot.size), held, nullptr});
      } else {
        auto* total = reinterpret_cast<double*>(totals[s].get());
        out.push_back({frame.slots[s], rest.data(), held, held, total});
      }
    }
    Move(*gpu_, in, chunk == 0);
    Replay(frame);
    Move(*gpu_, out, chunk == 0);
  }
}

void Executable::Queue(const Frame& frame) const {
  for (const Step& step : plan_.steps()) step(frame);
}

void Executable::Replay(const Frame& frame) {
  // The first run loads kernels and lets cuBLAS set itself up, which a capture may not do.
  if (!has_run_ || plan_.steps().size() <= kShortProgram) {
    Queue(frame);
    has_run_ = true;
    return;
  }
  if (!graph_ || graph_temporary_ != frame.temporary) {
    graph_.reset();
    cudaGraph_t captured = nullptr;
    Check(cudaStreamBeginCapture(gpu_->stream(), cudaStreamCaptureModeThreadLocal));
    std::exception_ptr failure;
    try {
      Queue(frame);
    } catch (...) {
      failure = std::current_exception();
    }
    // The stream is of no use until the capture has ended, whether or not it went well.
    const cudaError_t ended = cudaStreamEndCapture(gpu_->stream(), &captured);
    const Owned<cudaGraph_t, cudaGraphDestroy> owner(captured);
    if (failure) std::rethrow_exception(failure);
    Check(ended);
    cudaGraphExec_t graph;
    Check(cudaGraphInstantiateWithFlags(&graph, captured, 0));
    graph_.reset(graph);
    graph_temporary_ = frame.temporary;
  }
  Check(cudaGraphLaunch(graph_.get(), gpu_->stream()));
  ++gpu_->counts().graph_replays;
}

}  // namespace hushgrad::cuda
