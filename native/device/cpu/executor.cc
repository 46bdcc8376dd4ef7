// A lane takes whole chunks through the whole program: it then meets no barrier, and a chunk's
// intermediates stay in its own cache. Where there are fewer lanes than threads, each lane spreads
// its commands over its share of them. Chunks are dealt out in a fixed way, so a given thread count
// gives the same bits.
#include "device/cpu/executor.h"

#include "device/cpu/binding.h"
#include "device/cpu/kernels.h"
#include "device/cpu/parallel.h"
#include "device/cpu/vector.h"

namespace hushgrad::device::cpu {
namespace {

// Lanes beyond the first may use this many words between them, for each thread that there is.
constexpr int64_t kSpareWords = int64_t{1} << 22;

// One share of the chunks.
class Lane {
 public:
  // The arena, and a place of its own for each sum and for each slice that the batch may cut short.
  // A lane that `adds` to the caller's totals needs no sums.
  static int64_t Words(const Program& program, const Binding& bound, int64_t chunks, bool adds) {
    int64_t words = Aligned(program.arena_size);
    for (size_t s = 0; s < bound.whole.size(); ++s)
      words += OwnWords(program.slots[s], bound.whole[s], chunks, adds);
    return words;
  }

  Lane(const Program& program, const Binding& bound, int64_t chunks, bool adds, float* memory)
      : whole_(bound.whole), frame_{program, {}, {}, !adds} {
    float* next = memory + Aligned(program.arena_size);
    own_.reserve(whole_.size());
    frame_.data.reserve(whole_.size());
    frame_.sums.reserve(whole_.size());
    for (size_t s = 0; s < whole_.size(); ++s) {
      const Slot& slot = program.slots[s];
      double* sum = adds ? bound.totals[s] : reinterpret_cast<double*>(next);
      const bool sums = slot.role == Role::kSum;
      own_.push_back(next);
      frame_.data.push_back(slot.role == Role::kScratch ? memory + slot.offset
                            : sums                      ? reinterpret_cast<float*>(sum)
                                                        : whole_[s].data());
      frame_.sums.push_back(sums ? sum : nullptr);
      next += OwnWords(slot, whole_[s], chunks, adds);
    }
  }

  void RunChunks(int64_t begin, int64_t end) {
    for (int64_t chunk = begin; chunk < end; ++chunk, frame_.first = false) RunChunk(chunk);
  }

  double* sum(size_t slot) const { return frame_.sums[slot]; }

 private:
  static int64_t OwnWords(const Slot& slot, std::span<float> whole, int64_t chunks, bool adds) {
    if (slot.role == Role::kSum) return adds ? 0 : Aligned(2 * slot.size);
    return IsSliced(slot) && std::ssize(whole) / slot.size < chunks ? Aligned(slot.size) : 0;
  }

  void RunChunk(int64_t chunk) {
    const std::vector<Slot>& slots = frame_.program.slots;
    for (size_t s = 0; s < slots.size(); ++s) {
      if (!IsSliced(slots[s])) continue;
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

int LaneCount(const Program& program, int64_t chunks, int64_t lane_words) {
  // A chunk touches only a few rows of a table's sum, but a lane must clear and merge all of its
  // own.
  int64_t tables = 1;
  for (const Command& command : program.commands) {
    const auto* rows = std::get_if<Indexed>(&command);
    if (rows && program.slots[rows->out].role == Role::kSum)
      tables += program.slots[rows->out].size;
  }
  const double repaid = 1 + static_cast<double>(program.arena_size) * chunks / (4 * tables);
  const int threads = FreeThreads();
  const auto most = static_cast<int>(std::min<double>(
      repaid, std::min<int64_t>({chunks, threads, 1 + threads * kSpareWords / (lane_words + 1)})));
  // Lanes with equal shares of the threads finish together.
  const int share = (threads + most - 1) / most;
  return most == chunks ? most : threads / share;
}

// Adds the lanes' sums up, in the place of the first, and rounds the total if there is an `out`.
void MergeSum(const std::vector<Lane>& lanes, size_t s, int64_t size, std::span<float> out) {
  constexpr int64_t kStrip = 2048;
  if (out.empty() && lanes.size() == 1) return;
  ParallelFor(size, 2 * lanes.size(), [&](int64_t begin, int64_t end) {
    double* total = lanes[0].sum(s);
    for (int64_t start = begin; start < end; start += kStrip) {
      const int64_t stop = std::min(end, start + kStrip);
      for (size_t lane = 1; lane < lanes.size(); ++lane) {
        const double* part = lanes[lane].sum(s);
        for (int64_t i = start; i < stop; ++i) total[i] += part[i];
      }
      if (!out.empty()) std::copy(total + start, total + stop, out.data() + start);
    }
  });
}

}  // namespace

void Execute(const Program& program, std::span<const std::span<float>> buffers,
             std::span<const std::span<double>> totals, int64_t chunks) {
  const Binding bound(program, buffers, totals, chunks);
  const int64_t words = Lane::Words(program, bound, chunks, false);
  const int count = LaneCount(program, chunks, words);
  float* memory = Workspace((count - 1) * words + Lane::Words(program, bound, chunks, bound.adds));

  std::vector<Lane> lanes;
  lanes.reserve(count);
  for (int i = 0; i < count; ++i)
    lanes.emplace_back(program, bound, chunks, bound.adds && i == 0,
                       memory + (count - 1 - i) * words);
  InParallel(count,
             [&](int i) { lanes[i].RunChunks(chunks * i / count, chunks * (i + 1) / count); });
  for (size_t s = 0; s < program.slots.size(); ++s) {
    const Slot& slot = program.slots[s];
    if (slot.role == Role::kSum) MergeSum(lanes, s, slot.size, bound.whole[s]);
  }
}

}  // namespace hushgrad::device::cpu
