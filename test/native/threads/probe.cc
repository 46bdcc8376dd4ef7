// probe CHECK THREADS SPIN: runs one check of the pool, and prints "ok" or the line that failed.
// The parts write plain memory, so that ThreadSanitizer sees any missing order.
#include <sys/resource.h>

#include <cfenv>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <latch>
#include <map>
#include <numeric>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "threads/parallel.h"

using namespace hushgrad::threads;

#define CHECK(condition) \
  if (!(condition)) std::printf("line %d\n", __LINE__), std::exit(0)

namespace {

int size;

// A random tree of loops. Returns how many of its parts did not run exactly once.
int Tree(unsigned seed, int depth, int threads) {
  CHECK(FreeThreads() == threads);
  if (depth == 0) return 0;
  const int parts = 1 + std::minstd_rand(seed)() % (depth == 1 ? 2 * threads + 1 : 4);
  std::vector<int> runs(parts);
  InParallel(parts, [&](int part) {
    runs[part] += 1 + Tree(31 * seed + part, depth - 1, std::max(1, threads / parts));
  });
  CHECK(FreeThreads() == threads);
  return parts - std::count(runs.begin(), runs.end(), 1);
}

void Nesting() {
  for (unsigned seed = 1; seed <= 150; ++seed) CHECK(Tree(seed, 1 + seed % 3, size) == 0);
}

void Callers() {
  std::vector<std::jthread> callers;
  for (int i = 0; i < 4; ++i) callers.emplace_back(Nesting);
}

void Ranges() {
  for (const int64_t count : {0, 1, 2, 63, 64, 65, 1001, 20011}) {
    std::vector<int> visits(count);
    ParallelFor(count, 40000, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) visits[i] += 1;
    });
    std::vector<int64_t> hands(size);
    DealOut(size, count, [&](int part, int64_t i) { visits[i] += 2, ++hands[part]; });
    CHECK(std::count(visits.begin(), visits.end(), 3) == count);
    CHECK(std::reduce(hands.begin(), hands.end()) == count);
  }
}

// Calls `use` on all the threads at once, through two levels of loops. Nothing else runs here, so
// this ends if, and only if, the inner loops really get threads of their own.
void OnEveryThread(const std::function<void()>& use) {
  const int lanes = size % 2 ? 1 : 2;
  std::latch all(size);
  InParallel(lanes, [&](int) {
    InParallel(FreeThreads(), [&](int) {
      all.arrive_and_wait();
      use();
    });
  });
}

[[gnu::noinline]] void LargeFrame() {
  volatile char frame[1 << 20];
  for (size_t i = 0; i < sizeof frame; i += 1024) frame[i] = 1;
}

void Stacks() {
  const auto caller = std::this_thread::get_id();
  OnEveryThread([caller] {
    if (std::this_thread::get_id() != caller) LargeFrame();
  });
}

void Rounding() {
  for (const int mode : {FE_TONEAREST, FE_UPWARD, FE_TONEAREST}) {
    std::fesetround(mode);
    OnEveryThread([mode] {
      volatile float tiny = 1e-20f;
      CHECK((1 + tiny > 1) == (mode == FE_UPWARD));
    });
  }
}

void Exceptions() {
  for (int first = 0; first < 40; ++first) {
    std::string caught;
    try {
      InParallel(2, [&](int lane) {
        InParallel(20, [&](int part) {
          if (20 * lane + part >= first) throw std::runtime_error(std::to_string(20 * lane + part));
        });
      });
    } catch (const std::runtime_error& error) {
      caught = error.what();
    }
    CHECK(caught == std::to_string(first));
    CHECK(FreeThreads() == size);
  }
  OnEveryThread([] {});
}

// With no memory to map, no thread can start.
void Refused() {
  const rlimit none = {0, 0};
  CHECK(setrlimit(RLIMIT_AS, &none) == 0);
  const auto caller = std::this_thread::get_id();
  InParallel(size, [&](int) { CHECK(std::this_thread::get_id() == caller); });
  Nesting();
}

void Exit() {
  std::thread([] {
    for (;;) InParallel(size, [](int) {});
  }).detach();
  Ranges();
}

}  // namespace

int main(int, char** arguments) {
  const std::map<std::string, void (*)()> checks = {
      {"nesting", Nesting},   {"callers", Callers},       {"ranges", Ranges},   {"stacks", Stacks},
      {"rounding", Rounding}, {"exceptions", Exceptions}, {"refused", Refused}, {"exit", Exit}};
  size = std::atoi(arguments[2]);
  shared_pool = NewPool(size, std::atoi(arguments[3]));
  checks.at(arguments[1])();
  std::puts("ok");
}
