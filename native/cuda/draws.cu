#include <cmath>
#include <utility>

#include "cuda/chacha.cuh"
#include "cuda/launch.cuh"

namespace hushgrad::cuda {
namespace {

constexpr uint32_t kWords = ChaChaBlock::kWords;

int64_t BlocksFor(size_t words) { return (words + kWords - 1) / kWords; }

// Radius and Place repeat random/box_muller.cc operation for operation, so that a checkpoint
// replays the same noise on either device. That needs nvcc's --fmad=false.
__device__ float Radius(float u, float complement) {
  constexpr int32_t kRootHalf = 0x3f3504f3;
  const int32_t shifted = __float_as_int(u) - kRootHalf;
  const int32_t exponent = shifted >> 23;
  const float mantissa = __int_as_float((shifted & 0x7fffff) + kRootHalf);
  const float f = exponent == 0 ? -complement : mantissa - 1;
  const float s = f / (2 + f);
  const float s2 = s * s;
  const float series = s2 * (1.f / 3 + s2 * (1.f / 5 + s2 * (1.f / 7 + s2 * (1.f / 9))));
  constexpr float kTwoLn2 = 1.3862943611198906f;
  return sqrtf(static_cast<float>(-exponent) * kTwoLn2 - 4 * (s + s * series));
}

struct Pair {
  float first, second;
};

__device__ Pair Place(float radius, uint32_t word) {
  constexpr float kRadiansPerUnit = 0.7853981633974483f * 0x1p-30f;
  const float x = static_cast<float>((static_cast<int32_t>(word) >> 1) | 1) * kRadiansPerUnit;
  const float x2 = x * x;
  const float sine =
      x + x * x2 * (-1.f / 6 + x2 * (1.f / 120 + x2 * (-1.f / 5040 + x2 * (1.f / 362880))));
  const float high = -1.f / 720 + x2 * (1.f / 40320 + x2 * (-1.f / 3628800));
  const float cosine = 1 + x2 * (-1.f / 2 + x2 * (1.f / 24 + x2 * high));
  const float reflected = __uint_as_float(__float_as_uint(radius) ^ (word << 31));
  const bool swap = word & 2;
  return {reflected * (swap ? sine : cosine), reflected * (swap ? cosine : sine)};
}

struct GaussianBlock {
  Key key;
  float scale;
  float* out;
  uint32_t size;

  __device__ float RadiusOf(uint32_t word, uint32_t pair) const {
    if (word >= 1 << 20) {
      return Radius((static_cast<float>(word) + 0.5f) * 0x1p-32f,
                    (static_cast<float>(~word) + 0.5f) * 0x1p-32f);
    }
    const ChaChaBlock more(key, random::kGaussianTails, pair, 0);
    const uint64_t bits = uint64_t{more.words[1]} << 32 | more.words[0];
    const double fraction = (static_cast<double>(bits) + 0.5) * 0x1p-64;
    const auto u = static_cast<float>((word + fraction) * 0x1p-32);
    return Radius(u, 1 - u);
  }

  __device__ void operator()(uint32_t block) const {
    const ChaChaBlock random(key, random::kGaussians, 0, block);
    for (uint32_t i = 0, at = block * kWords; i < kWords && at < size; i += 2, at += 2) {
      const Pair pair = Place(scale * RadiusOf(random.words[i], at / 2), random.words[i + 1]);
      out[at] = pair.first;
      if (at + 1 < size) out[at + 1] = pair.second;
    }
  }
};

struct UniformBlock {
  Key key;
  float* out;
  uint32_t size;

  __device__ void operator()(uint32_t block) const {
    const ChaChaBlock random(key, random::kUniforms, 0, block);
    for (uint32_t i = 0, at = block * kWords; i < kWords && at < size; ++i, ++at) {
      out[at] = static_cast<float>(random.words[i] >> 8) * 0x1p-24f;
    }
  }
};

// The distance from each member of a subset to the next, as lib/mechanisms/sampling/subsets.ts draws it from
// the pages of a RandomStream. The first is counted from 0, and none is above `size`.
struct GapBlock {
  static constexpr uint32_t kGaps = kWords / 2, kBlocksPerPage = 1024 / kWords;
  Key key;
  double log_miss;
  uint32_t size, count;
  uint32_t* gaps;

  __device__ void operator()(uint32_t block) const {
    const ChaChaBlock random(key, random::kWords, block / kBlocksPerPage, block % kBlocksPerPage);
    for (uint32_t i = 0, at = block * kGaps; i < kGaps && at < count; ++i, ++at) {
      const double uniform =
          ((random.words[2 * i] >> 11) * 0x1p32 + random.words[2 * i + 1]) * 0x1p-53;
      const double gap = floor(log(1 - uniform) / log_miss) + (at > 0);
      gaps[at] = gap < size ? static_cast<uint32_t>(gap) : size;
    }
  }
};

// Turns sums of the last `span` gaps into sums of the last kFold times as many, capped at `size`.
struct ScanPass {
  static constexpr int kFold = 32;
  const uint32_t* from;
  uint32_t* to;
  int64_t span;
  uint32_t size;

  __device__ void operator()(uint32_t index) const {
    uint64_t sum = 0;
    for (int64_t i = 0, at = index; i < kFold && at >= 0; ++i, at -= span) sum += from[at];
    to[index] = sum < size ? static_cast<uint32_t>(sum) : size;
  }
};

}  // namespace

void FillUniform(const Gpu& gpu, const Key& key, std::span<float> out) {
  Launch(gpu, BlocksFor(out.size()), UniformBlock{key, out.data(), Narrow(out.size())});
}

void FillGaussian(const Gpu& gpu, const Key& key, float scale, std::span<float> out) {
  Launch(gpu, BlocksFor(out.size()), GaussianBlock{key, scale, out.data(), Narrow(out.size())});
}

void DrawSubset(Gpu& gpu, const Key& key, uint32_t size, double log_miss,
                std::span<int32_t> members) {
  const uint32_t count = Narrow(members.size());
  const Allocator::Block memory = gpu.allocator().Take(2 * members.size_bytes());
  uint32_t *sums = reinterpret_cast<uint32_t*>(memory.get()), *spare = sums + count;
  Launch(gpu, BlocksFor(2 * members.size()), GapBlock{key, log_miss, size, count, sums});
  for (int64_t span = 1; span < count; span *= ScanPass::kFold) {
    Launch(gpu, count, ScanPass{sums, spare, span, size});
    std::swap(sums, spare);
  }
  gpu.Download(members.data(), sums, members.size_bytes());
}

}  // namespace hushgrad::cuda
