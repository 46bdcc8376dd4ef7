#include <cmath>
#include <utility>

#include "cuda/chacha.cuh"
#include "cuda/launch.cuh"
#include "math/box_muller.h"

namespace hushgrad::cuda {
namespace {

constexpr uint32_t kWords = ChaChaBlock::kWords;

int64_t BlocksFor(size_t words) { return (words + kWords - 1) / kWords; }

// A checkpoint replays the same noise on either device, which needs nvcc's --fmad=false.
struct GaussianBlock {
  Key key;
  float scale;
  float* out;
  uint32_t size;

  __device__ float RadiusOf(uint32_t word, uint32_t pair) const {
    if (word >= math::noise::kTailBelow) return math::noise::BodyRadius(word);
    const ChaChaBlock more(key, random::kGaussianTails, pair, 0);
    return math::noise::TailRadius(word, uint64_t{more.words[1]} << 32 | more.words[0]);
  }

  __device__ void operator()(uint32_t block) const {
    const ChaChaBlock random(key, random::kGaussians, 0, block);
    for (uint32_t i = 0, at = block * kWords; i < kWords && at < size; i += 2, at += 2) {
      const float radius = scale * RadiusOf(random.words[i], at / 2);
      const math::Pair<float> pair = math::noise::Place(radius, random.words[i + 1]);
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

// The distance from each member of a subset to the next, as lib/mechanisms/sampling/subsets.ts
// draws it from the pages of a RandomStream. The first is counted from 0, and none is above `size`.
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
