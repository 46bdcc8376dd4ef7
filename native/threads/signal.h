// Waiting for an atomic to change: by spinning while the wait is short, and then asleep.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace hushgrad::threads {

// A condition must read, and its notifier must write, with sequential consistency. Then either the
// notifier sees the sleeper, or the sleeper sees the change.
class Signal {
 public:
  template <typename Condition>
  void Await(bool spin, const Condition& holds) {
    // A thread that wakes too late for a short loop spins again, and so is in time for the next.
    while (!holds() && !(spin && Spin(holds))) {
      std::unique_lock lock(mutex_);
      ++sleepers_;
      if (!holds()) changed_.wait(lock);
      --sleepers_;
    }
  }

  void Notify() {
    if (sleepers_ == 0) return;
    // A sleeper holds the mutex from its last look at the condition until it sleeps.
    mutex_.lock();
    mutex_.unlock();
    changed_.notify_all();
  }

 private:
  using Clock = std::chrono::steady_clock;

  // Long enough to bridge the JavaScript between two calls of one step.
  static constexpr std::chrono::microseconds kLongestSpin{1000};
  // A few microseconds, after which any thread that waits for this core gets it.
  static constexpr int kPausesPerYield = 128;

  static void Pause() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
  }

  template <typename Condition>
  static bool Spin(const Condition& holds) {
    const auto end = Clock::now() + kLongestSpin;
    do {
      for (int i = 0; i < kPausesPerYield; ++i) {
        if (holds()) return true;
        Pause();
      }
      std::this_thread::yield();
    } while (Clock::now() < end);
    return false;
  }

  std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
};

}  // namespace hushgrad::threads
