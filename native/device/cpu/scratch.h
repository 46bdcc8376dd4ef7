#pragma once

#include <cstdint>
#include <memory>
#include <new>

namespace hushgrad::device::cpu {

// Memory that starts on a cache line and only grows. Kept for a thread, it spares a kernel fresh
// pages, which cost more than most kernels do.
class Scratch {
 public:
  // Room for `count` elements, with any content. It ends the life of what was handed out before.
  template <typename T>
  T* Reserve(int64_t count) {
    const int64_t bytes = count * static_cast<int64_t>(sizeof(T));
    if (bytes > bytes_) {
      Release();
      memory_.reset(::operator new(bytes, kLine));
      bytes_ = bytes;
    }
    return static_cast<T*>(memory_.get());
  }

  int64_t bytes() const { return bytes_; }

  void Release() {
    memory_.reset();
    bytes_ = 0;
  }

 private:
  static constexpr std::align_val_t kLine{64};
  struct Free {
    void operator()(void* memory) const { ::operator delete(memory, kLine); }
  };

  std::unique_ptr<void, Free> memory_;
  int64_t bytes_ = 0;
};

}  // namespace hushgrad::device::cpu
