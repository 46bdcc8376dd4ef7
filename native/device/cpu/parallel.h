// Loops over OpenMP's threads, which are also the GEMM library's.
#pragma once

#include <omp.h>

#include <algorithm>
#include <cstdint>
#include <exception>

namespace hushgrad::device::cpu {

// Inside a parallel loop every thread is already taken.
inline int FreeThreads() { return omp_in_parallel() ? 1 : omp_get_max_threads(); }

// Calls body(part) for each of `parts`, side by side.
template <typename Body>
void InParallel(int parts, const Body& body) {
  if (parts <= 1) return body(0);
  std::exception_ptr failure;  // an exception that left the region would end the process
#pragma omp parallel for num_threads(parts) schedule(static)
  for (int part = 0; part < parts; ++part) {
    try {
      body(part);
    } catch (...) {
#pragma omp critical
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

// Calls body(begin, end) over [0, count). An item costs about `cost` words of memory traffic.
template <typename Body>
void ParallelFor(int64_t count, int64_t cost, const Body& body) {
  constexpr double kWorthAThread = 32768;
  const double worth = std::min<double>(count, static_cast<double>(count) * cost / kWorthAThread);
  const int parts = worth < 2 ? 1 : static_cast<int>(std::min<double>(worth, FreeThreads()));
  InParallel(parts, [&](int part) { body(count * part / parts, count * (part + 1) / parts); });
}

}  // namespace hushgrad::device::cpu
