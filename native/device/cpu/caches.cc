#include "device/cpu/caches.h"

#if __has_include(<unistd.h>)
#include <unistd.h>
#endif

#include <algorithm>

namespace hushgrad::device::cpu {

const Caches& CacheSizes() {
  static const Caches sizes = [] {
    Caches found{32 << 10, 256 << 10};
#if defined(_SC_LEVEL1_DCACHE_SIZE)
    found.first = std::max<int64_t>(found.first, sysconf(_SC_LEVEL1_DCACHE_SIZE));
    found.second = std::max<int64_t>(found.second, sysconf(_SC_LEVEL2_CACHE_SIZE));
#endif
    return found;
  }();
  return sizes;
}

}  // namespace hushgrad::device::cpu
