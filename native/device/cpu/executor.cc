// Each thread takes whole chunks through the whole program: it then meets no barrier, and a chunk's
// intermediates stay in its own cache. A single chunk is instead spread over threads command by
// command. Chunks are dealt out in a fixed way, so a given thread count gives the same bits.
#include "device/cpu/executor.h"

#include <memory>
#include <stdexcept>

#include "device/cpu/kernels.h"
#include "device/cpu/parallel.h"
#include "device/cpu/vector.h"

namespace hushgrad::device::cpu {
namespace {

// Threads beyond the first may use this many words between them, and no more are kept between
// calls.
constexpr int64_t kSpareWords = int64_t{1} << 27;

int64_t Aligned(int64_t words) { return (words + 15) / 16 * 16; }

// Memory that outlives the call, since fresh pages cost more than most programs do.
class Workspace {
 public:
  float* Reserve(int64_t words) {
    if (words > capacity_) {
      Release();
      memory_.reset(static_cast<float*>(std::aligned_alloc(64, 4 * Aligned(words))));
      if (!memory_) throw std::runtime_error("Out of memory. Try a smaller chunkSize.");
      capacity_ = words;
    }
    return memory_.get();
  }

  void Trim() {
    if (capacity_ > kSpareWords) Release();
  }

 private:
  void Release() {
    memory_.reset();
    capacity_ = 0;
  }

  std::unique_ptr<float, decltype([](float* memory) { std::free(memory); })> memory_;
  int64_t capacity_ = 0;
};

// One thread's share of the chunks.
class Lane {
 public:
  // The arena, and a place of its own for each sum and for each slice that the batch may cut short.
  static int64_t Words(const Program& program, std::span<const std::span<float>> whole,
                       int64_t chunks) {
    int64_t words = Aligned(program.arena_size);
    for (size_t s = 0; s < whole.size(); ++s) words += OwnWords(program.slots[s], whole[s], chunks);
    return words;
  }

  Lane(const Program& program, std::span<const std::span<float>> whole, int64_t chunks,
       float* memory)
      : whole_(whole), frame_{program, {}, {}, true} {
    float* next = memory + Aligned(program.arena_size);
    for (size_t s = 0; s < whole.size(); ++s) {
      const Slot& slot = program.slots[s];
      own_.push_back(next);
      frame_.data.push_back(slot.role == Role::kScratch ? memory + slot.offset : whole[s].data());
      frame_.sums.push_back(slot.role == Role::kSum ? reinterpret_cast<double*>(next) : nullptr);
      next += OwnWords(slot, whole[s], chunks);
    }
  }

  void RunChunks(int64_t begin, int64_t end) {
    for (int64_t chunk = begin; chunk < end; ++chunk) {
      frame_.first = chunk == begin;
      RunChunk(chunk);
    }
  }

  double* sum(size_t slot) const { return frame_.sums[slot]; }

 private:
  static int64_t OwnWords(const Slot& slot, std::span<float> whole, int64_t chunks) {
    if (slot.role == Role::kSum) return Aligned(2 * slot.size);
    const bool sliced = slot.role == Role::kInput || slot.role == Role::kOutput;
    return sliced && std::ssize(whole) / slot.size < chunks ? Aligned(slot.size) : 0;
  }

  void RunChunk(int64_t chunk) {
    const std::vector<Slot>& slots = frame_.program.slots;
    for (size_t s = 0; s < slots.size(); ++s) {
      if (slots[s].role != Role::kInput && slots[s].role != Role::kOutput) continue;
      const std::span<float> rest = whole_[s].subspan(chunk * slots[s].size);
      const bool cut_short = std::ssize(rest) < slots[s].size;
      frame_.data[s] = cut_short ? own_[s] : rest.data();
      if (cut_short && slots[s].role == Role::kInput) {
        Copy(own_[s], rest.data(), rest.size());
        std::fill(own_[s] + rest.size(), own_[s] + slots[s].size, 0.f);
      }
    }
    for (const Command& command : frame_.program.commands) {
      std::visit([&](const auto& c) { Run(c, frame_); }, command);
    }
    for (size_t s = 0; s < slots.size(); ++s) {
      if (slots[s].role != Role::kOutput) continue;
      const std::span<float> rest = whole_[s].subspan(chunk * slots[s].size);
      if (std::ssize(rest) < slots[s].size) Copy(rest.data(), own_[s], rest.size());
    }
  }

  std::span<const std::span<float>> whole_;
  Frame frame_;
  std::vector<float*> own_;
};

// The caller's buffer for each slot, checked against the slot's size.
std::vector<std::span<float>> Bind(const Program& program,
                                   std::span<const std::span<float>> buffers, int64_t chunks) {
  std::vector<std::span<float>> whole(program.slots.size());
  whole[0] = {const_cast<float*>(program.constants.data()), program.constants.size()};
  size_t next = 0;
  for (size_t s = 1; s < whole.size(); ++s) {
    const Slot& slot = program.slots[s];
    if (slot.role == Role::kScratch) continue;
    if (next == buffers.size()) throw std::invalid_argument("The program needs more buffers");
    whole[s] = buffers[next++];
    const int64_t size = std::ssize(whole[s]);
    const bool sliced = slot.role == Role::kInput || slot.role == Role::kOutput;
    if (sliced ? (size + slot.size - 1) / slot.size != chunks : size != slot.size) {
      throw std::invalid_argument("A buffer does not have the size of its slot");
    }
  }
  return whole;
}

// Adds the lanes' sums up, in the place of the first, and rounds the total.
void MergeSum(const std::vector<Lane>& lanes, size_t s, std::span<float> out) {
  ParallelFor(out.size(), 2 * lanes.size(), [&](int64_t begin, int64_t end) {
    double* total = lanes[0].sum(s);
    for (size_t lane = 1; lane + 1 < lanes.size(); ++lane) {
      const double* part = lanes[lane].sum(s);
      for (int64_t i = begin; i < end; ++i) total[i] += part[i];
    }
    const double* last = lanes.size() > 1 ? lanes.back().sum(s) : nullptr;
    for (int64_t i = begin; i < end; ++i)
      out[i] = static_cast<float>(last ? total[i] + last[i] : total[i]);
  });
}

}  // namespace

void Execute(const Program& program, std::span<const std::span<float>> buffers, int64_t chunks) {
  static thread_local Workspace workspace;
  const std::vector<std::span<float>> whole = Bind(program, buffers, chunks);
  const int64_t words = Lane::Words(program, whole, chunks);
  const auto count =
      static_cast<int>(std::min<int64_t>({chunks, FreeThreads(), 1 + kSpareWords / (words + 1)}));
  float* memory = workspace.Reserve(words * count);

  std::vector<Lane> lanes;
  lanes.reserve(count);
  for (int i = 0; i < count; ++i) lanes.emplace_back(program, whole, chunks, memory + i * words);
  InParallel(count,
             [&](int i) { lanes[i].RunChunks(chunks * i / count, chunks * (i + 1) / count); });
  for (size_t s = 0; s < whole.size(); ++s) {
    if (program.slots[s].role == Role::kSum) MergeSum(lanes, s, whole[s]);
  }
  workspace.Trim();
}

}  // namespace hushgrad::device::cpu
