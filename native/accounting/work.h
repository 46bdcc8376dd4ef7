// Cancelling a computation, and sharing it between two threads.
#pragma once

#include <atomic>
#include <future>
#include <stdexcept>

namespace hushgrad::accounting {

class Cancellation {
 public:
  void Request() { requested_ = true; }
  void Check() const {
    if (requested_) throw std::runtime_error("The query was cancelled.");
  }

 private:
  std::atomic<bool> requested_ = false;
};

// Runs part(0) and part(1), on two threads if `worthwhile`. Results never depend on which.
template <typename Part>
void RunBoth(bool worthwhile, const Part& part) {
  auto second = std::async(worthwhile ? std::launch::async : std::launch::deferred, part, 1);
  part(0);
  second.get();
}

}  // namespace hushgrad::accounting
