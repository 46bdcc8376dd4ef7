// Loops over the pool's threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <mutex>

#include "threads/pool.h"

namespace hushgrad::threads {

// Each addon is handed the process's pool as it is loaded. Without one, loops run on the caller.
inline std::atomic<Pool*> shared_pool = nullptr;

// The threads that the caller may use, itself included. It depends on the loops that the caller is
// in, and never on what else is running.
inline int FreeThreads() {
  const Pool* pool = shared_pool;
  return pool ? pool->FreeThreads() : 1;
}

// Calls body(part) for each of `parts`, and gives each FreeThreads() / parts threads, or one. Any
// thread may take any part, and one may take several, so no part may wait for another. If parts
// throw, the caller gets the exception of the first of them.
template <typename Body>
void InParallel(int parts, const Body& body) {
  if (parts <= 1 || FreeThreads() == 1) {
    for (int part = 0; part < std::max(parts, 1); ++part) body(part);
    return;
  }
  struct Call {
    const Body& body;
    int failed_part;
    std::exception_ptr failure = nullptr;
    std::mutex mutex = {};
  } call{body, parts};
  const auto run = [](void* context, int part) noexcept {
    Call& call = *static_cast<Call*>(context);
    try {
      call.body(part);
    } catch (...) {
      const std::lock_guard lock(call.mutex);
      if (part < call.failed_part) call.failed_part = part, call.failure = std::current_exception();
    }
  };
  shared_pool.load()->Run(parts, run, &call);
  if (call.failure) std::rethrow_exception(call.failure);
}

// Calls body(begin, end) over [0, count). An item costs about `cost` words of memory traffic.
template <typename Body>
void ParallelFor(int64_t count, int64_t cost, const Body& body) {
  constexpr double kWorthAThread = 8192;
  const double worth = std::min<double>(count, static_cast<double>(count) * cost / kWorthAThread);
  const int parts = worth < 2 ? 1 : static_cast<int>(std::min<double>(worth, FreeThreads()));
  InParallel(parts, [&](int part) { body(count * part / parts, count * (part + 1) / parts); });
}

// Calls body(part, item) for each of `count` items, which go to whichever of `parts` is free.
template <typename Body>
void DealOut(int parts, int64_t count, const Body& body) {
  constexpr int kHandsPerPart = 32;
  const int64_t hand = std::max<int64_t>(1, count / (int64_t{parts} * kHandsPerPart));
  std::atomic<int64_t> next = 0;
  InParallel(parts, [&](int part) {
    for (int64_t begin; (begin = next.fetch_add(hand)) < count;) {
      for (int64_t item = begin; item < std::min(count, begin + hand); ++item) body(part, item);
    }
  });
}

}  // namespace hushgrad::threads
