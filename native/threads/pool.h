// The threads of a process. Only the threads addon holds a pool's code: the others reach it through
// this interface, so that they share one set of threads, and no C++ runtime.
#pragma once

namespace hushgrad::threads {

inline constexpr int kMaxThreads = 1024;

// A change here needs a new tag in glue/threads.h.
class Pool {
 public:
  using Part = void (*)(void* context, int part) noexcept;

  // The threads that the calling one may use, itself included.
  virtual int FreeThreads() const noexcept = 0;

  // Calls run(context, part) for each of `parts`, which is at least 1, and returns once all have.
  virtual void Run(int parts, Part run, void* context) noexcept = 0;

 protected:
  ~Pool() = default;
};

// `size` counts the caller, and is in [1, kMaxThreads]. Each thread starts when it is first needed.
// With `spin`, a thread stays awake for a moment before it sleeps. A pool is never destroyed, since
// a process may exit while another of its threads is in a call.
Pool* NewPool(int size, bool spin);

}  // namespace hushgrad::threads
