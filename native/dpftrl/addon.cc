// Node-API glue for strategies and Monte Carlo. Arguments are positional: reading a property could
// run JavaScript, which could detach an array that has already been checked.
#include <algorithm>

#include "dpftrl/monte_carlo.h"
#include "dpftrl/strategies.h"
#include "glue/arguments.h"

namespace hushgrad::dpftrl {
namespace {

using glue::Elements;
using glue::Integer;
using glue::Number;

constexpr int64_t kMaxSteps = 1'000'000, kMaxBins = 4096, kMaxBands = 1024;

void Require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

Napi::Value ToArray(Napi::Env env, const std::vector<double>& values) {
  auto array = Napi::Float64Array::New(env, values.size());
  std::copy(values.begin(), values.end(), array.Data());
  return array;
}

Workload ReadWorkload(const Napi::CallbackInfo& info) {
  const Workload workload{Elements<double>(info[0], "response"),
                          Elements<double>(info[1], "weights")};
  Require(!workload.response.empty() && workload.response.size() == workload.weights.size(),
          "response and weights must have one entry a step");
  return workload;
}

Napi::Value Bands(const Napi::CallbackInfo& info) {
  const Workload workload = ReadWorkload(info);
  const auto start = Elements<double>(info[2], "start");
  Require(!start.empty() && start.size() <= workload.response.size(),
          "there must be between one band and one a step");
  return ToArray(info.Env(), OptimizeBands(workload, start));
}

Napi::Value Buffers(const Napi::CallbackInfo& info) {
  Blt blt = OptimizeBlt(ReadWorkload(info), Integer(info[2], "minSep", 1),
                        Integer(info[3], "participations", 1, kMaxSteps),
                        Integer(info[4], "maxBuffers", 1, kMaxBuffers));
  blt.decays.insert(blt.decays.end(), blt.weights.begin(), blt.weights.end());
  return ToArray(info.Env(), blt.decays);
}

Napi::Value Gram(const Napi::CallbackInfo& info) {
  const auto column = Elements<double>(info[0], "column");
  const auto scales = Elements<double>(info[1], "scales");
  Require(!column.empty() && column.size() == scales.size(),
          "column and scales must have one entry a step");
  return ToArray(info.Env(), BinGram(column, scales, Integer(info[2], "bins", 1, kMaxBins)));
}

std::span<const double> ReadSquare(const Napi::Value& value, size_t bins) {
  const auto matrix = Elements<double>(value, "matrix");
  Require(matrix.size() == bins * bins, "a matrix must have bins * bins entries");
  return matrix;
}

Napi::Value Factor(const Napi::CallbackInfo& info) {
  const size_t bins = Integer(info[1], "bins", 1, kMaxBins);
  return ToArray(info.Env(), Cholesky(ReadSquare(info[0], bins), bins));
}

Samples ReadSamples(const Napi::CallbackInfo& info, size_t first, size_t count) {
  const Samples samples{Elements<double>(info[first], "losses"),
                        Elements<double>(info[first + 1], "logWeights"),
                        Number(info[first + 2], "tilt")};
  Require((samples.losses.empty() || samples.losses.size() == count) &&
              samples.log_weights.size() == samples.losses.size(),
          "losses and logWeights must be empty or have one entry a sample");
  return samples;
}

// The arguments that follow a model's three.
Batch ReadBatch(const Napi::CallbackInfo& info, size_t noise_rows) {
  const size_t blocks = Integer(info[5], "blocks", 1, 1 << 24);
  const Batch batch{static_cast<uint64_t>(Integer(info[3], "stream")),
                    static_cast<uint64_t>(Integer(info[4], "firstBlock")),
                    blocks,
                    Number(info[6], "sigma"),
                    Elements<double>(info[7], "noise"),
                    Integer(info[8], "noiseIsDrawn", 0, 1) == 1,
                    ReadSamples(info, 9, blocks * kLanes),
                    ReadSamples(info, 12, blocks * kLanes)};
  Require(batch.sigma > 0, "sigma must be positive");
  Require(batch.noise.size() == blocks * kLanes * noise_rows ||
              (batch.noise.empty() && !batch.noise_is_drawn),
          "noise has the wrong length");
  return batch;
}

void BallsInBins(const Napi::CallbackInfo& info) {
  const size_t bins = Integer(info[2], "bins", 1, kMaxBins);
  SampleBallsInBins(ReadSquare(info[0], bins), ReadSquare(info[1], bins), bins,
                    ReadBatch(info, bins));
}

void BMinSep(const Napi::CallbackInfo& info) {
  const auto bands = Elements<double>(info[0], "bands");
  const size_t steps = Integer(info[1], "steps", 1, kMaxSteps);
  const double join = Number(info[2], "joinProbability");
  Require(!bands.empty() && bands.size() <= std::min<size_t>(steps, kMaxBands),
          "there are too few or too many bands");
  Require(join > 0 && join <= 1, "joinProbability must be in (0, 1]");
  SampleBMinSep(bands, steps, join, ReadBatch(info, steps));
}

Napi::Object Register(Napi::Env env, Napi::Object exports) {
  exports["optimizeBands"] = Napi::Function::New(env, Bands);
  exports["optimizeBuffers"] = Napi::Function::New(env, Buffers);
  exports["binGram"] = Napi::Function::New(env, Gram);
  exports["cholesky"] = Napi::Function::New(env, Factor);
  exports["sampleBallsInBins"] = Napi::Function::New(env, BallsInBins);
  exports["sampleBMinSep"] = Napi::Function::New(env, BMinSep);
  return exports;
}

}  // namespace

NODE_API_MODULE(dpftrl, Register)

}  // namespace hushgrad::dpftrl
