// The memory that a run works in.
#pragma once

#include <stdexcept>

#include "device/cpu/scratch.h"
#include "device/program.h"

namespace hushgrad::device::cpu {

inline int64_t Aligned(int64_t words) { return (words + 15) / 16 * 16; }

inline bool IsSliced(const Slot& slot) {
  return slot.role == Role::kInput || slot.role == Role::kOutput;
}

// The caller's memory for each slot, checked against the slot's size.
struct Binding {
  std::vector<std::span<float>> whole;
  std::vector<double*> totals;
  bool adds;

  Binding(const Program& program, std::span<const std::span<float>> buffers,
          std::span<const std::span<double>> wide, int64_t chunks)
      : whole(program.slots.size()), totals(program.slots.size()), adds(!wide.empty()) {
    const auto take = [chunks](auto& list, const Slot& slot) {
      if (list.empty()) throw std::invalid_argument("The program needs more buffers");
      const auto buffer = list.front();
      list = list.subspan(1);
      const int64_t size = std::ssize(buffer);
      if (IsSliced(slot) ? (size + slot.size - 1) / slot.size != chunks : size != slot.size) {
        throw std::invalid_argument("A buffer does not have the size of its slot");
      }
      return buffer;
    };
    whole[0] = {const_cast<float*>(program.constants.data()), program.constants.size()};
    for (size_t s = 1; s < whole.size(); ++s) {
      const Slot& slot = program.slots[s];
      if (slot.role == Role::kSum && adds) {
        totals[s] = take(wide, slot).data();
      } else if (slot.role != Role::kScratch) {
        whole[s] = take(buffers, slot);
      }
    }
  }
};

// The calling thread's arenas and sums. They outlive the call, unless they are very large.
inline float* Workspace(int64_t words) {
  constexpr int64_t kKeptBytes = int64_t{1} << 31;
  static thread_local Scratch workspace;
  if (workspace.bytes() > kKeptBytes && 4 * words <= kKeptBytes) workspace.Release();
  try {
    return workspace.Reserve<float>(words);
  } catch (const std::bad_alloc&) {
    throw std::runtime_error("Out of memory. Try a smaller chunkSize.");
  }
}

}  // namespace hushgrad::device::cpu
