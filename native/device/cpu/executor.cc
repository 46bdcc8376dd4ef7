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

// A float32 sum takes this many chunks, and is then emptied into a float64 one.
constexpr int64_t kChunksPerSum = 32;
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
       float* memory, bool leads)
      : whole_(whole),
        frame_{program, std::vector<float*>(whole.size()), true},
        own_(whole.size()),
        totals_(whole.size()) {
    float* next = memory + Aligned(program.arena_size);
    for (size_t s = 0; s < whole.size(); ++s) {
      const Slot& slot = program.slots[s];
      own_[s] = next;
      next += OwnWords(slot, whole[s], chunks);
      frame_.data[s] = slot.role == Role::kScratch         ? memory + slot.offset
                       : slot.role == Role::kSum && !leads ? own_[s]
                                                           : whole[s].data();
    }
  }

  void RunChunks(int64_t begin, int64_t end) {
    for (int64_t chunk = begin; chunk < end; ++chunk) {
      frame_.first = (chunk - begin) % kChunksPerSum == 0;
      if (frame_.first && chunk > begin) SetSumsAside();
      RunChunk(chunk);
    }
  }

  // Adds elements [start, start + count) of this lane's sum in slot s to `total`.
  void AddSum(size_t s, int64_t start, int64_t count, double* total) const {
    const float* recent = frame_.data[s] + start;
    for (int64_t i = 0; i < count; ++i) total[i] += recent[i];
    if (totals_[s].empty()) return;
    for (int64_t i = 0; i < count; ++i) total[i] += totals_[s][start + i];
  }

 private:
  static int64_t OwnWords(const Slot& slot, std::span<float> whole, int64_t chunks) {
    const bool sliced = slot.role == Role::kInput || slot.role == Role::kOutput;
    const bool needed =
        sliced ? std::ssize(whole) / slot.size < chunks : slot.role == Role::kSum && chunks > 1;
    return needed ? Aligned(slot.size) : 0;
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

  void SetSumsAside() {
    for (size_t s = 0; s < totals_.size(); ++s) {
      const Slot& slot = frame_.program.slots[s];
      if (slot.role != Role::kSum) continue;
      totals_[s].resize(slot.size);
      for (int64_t i = 0; i < slot.size; ++i) totals_[s][i] += frame_.data[s][i];
    }
  }

  std::span<const std::span<float>> whole_;
  Frame frame_;
  std::vector<float*> own_;
  std::vector<std::vector<double>> totals_;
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

void MergeSum(const std::vector<Lane>& lanes, size_t s, std::span<float> out) {
  constexpr int64_t kStrip = 512;
  ParallelFor(out.size(), lanes.size(), [&](int64_t begin, int64_t end) {
    for (int64_t start = begin; start < end; start += kStrip) {
      const int64_t count = std::min(kStrip, end - start);
      alignas(64) double total[kStrip] = {};
      for (const Lane& lane : lanes) lane.AddSum(s, start, count, total);
      for (int64_t i = 0; i < count; ++i) out[start + i] = static_cast<float>(total[i]);
    }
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
  for (int i = 0; i < count; ++i)
    lanes.emplace_back(program, whole, chunks, memory + i * words, i == 0);
  InParallel(count,
             [&](int i) { lanes[i].RunChunks(chunks * i / count, chunks * (i + 1) / count); });
  for (size_t s = 0; s < whole.size() && chunks > 1; ++s) {
    if (program.slots[s].role == Role::kSum) MergeSum(lanes, s, whole[s]);
  }
  workspace.Trim();
}

}  // namespace hushgrad::device::cpu
