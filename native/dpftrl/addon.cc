// Node-API glue for strategies and Monte Carlo. Arguments are positional: reading a property could
// run JavaScript, which could detach an array that has already been checked.
#include <algorithm>
#include <functional>

#include "dpftrl/monte_carlo.h"
#include "dpftrl/strategies.h"
#include "glue/arguments.h"
#include "glue/threads.h"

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
  Require(samples.tilt >= 0, "tilt must not be negative");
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

// Runs on a thread of Node's pool, and keeps the arrays of the call alive meanwhile.
class Sampling : public Napi::AsyncWorker {
 public:
  Sampling(const Napi::CallbackInfo& info, std::function<void()> work)
      : AsyncWorker(info.Env()), work_(std::move(work)), done_(info.Env()) {
    for (size_t i = 0; i < info.Length(); ++i) {
      if (info[i].IsObject()) arrays_.push_back(Napi::Persistent(info[i].As<Napi::Object>()));
    }
  }

  Napi::Promise Promise() const { return done_.Promise(); }

 private:
  void Execute() override { work_(); }
  void OnOK() override { done_.Resolve(Env().Undefined()); }
  void OnError(const Napi::Error& error) override { done_.Reject(error.Value()); }

  std::function<void()> work_;
  Napi::Promise::Deferred done_;
  std::vector<Napi::ObjectReference> arrays_;
};

// The argument after the batch says whether to return a promise instead of blocking.
Napi::Value Run(const Napi::CallbackInfo& info, std::function<void()> work) {
  if (Integer(info[15], "inBackground", 0, 1) == 0) {
    work();
    return info.Env().Undefined();
  }
  auto* sampling = new Sampling(info, std::move(work));  // It deletes itself when done.
  sampling->Queue();
  return sampling->Promise();
}

Napi::Value BallsInBins(const Napi::CallbackInfo& info) {
  const size_t bins = Integer(info[2], "bins", 1, kMaxBins);
  const auto gram = ReadSquare(info[0], bins), factor = ReadSquare(info[1], bins);
  const Batch batch = ReadBatch(info, bins);
  return Run(info, [=] { SampleBallsInBins(gram, factor, bins, batch); });
}

Napi::Value BMinSep(const Napi::CallbackInfo& info) {
  const auto bands = Elements<double>(info[0], "bands");
  const size_t steps = Integer(info[1], "steps", 1, kMaxSteps);
  const auto joins = Elements<double>(info[2], "joinProbabilities");
  Require(!bands.empty() && bands.size() <= std::min<size_t>(steps, kMaxBands),
          "there are too few or too many bands");
  Require(joins.size() == 2, "joinProbabilities must be the true one and the tilted one");
  const double join = joins[0], tilted = joins[1];
  Require(join > 0 && join <= tilted && tilted <= 1, "joinProbabilities must rise within (0, 1]");
  const Batch batch = ReadBatch(info, steps);
  return Run(info, [=] { SampleBMinSep(bands, steps, join, tilted, batch); });
}

Napi::Object Register(Napi::Env env, Napi::Object exports) {
  exports["optimizeBands"] = Napi::Function::New(env, Bands);
  exports["optimizeBuffers"] = Napi::Function::New(env, Buffers);
  exports["binGram"] = Napi::Function::New(env, Gram);
  exports["cholesky"] = Napi::Function::New(env, Factor);
  exports["sampleBallsInBins"] = Napi::Function::New(env, BallsInBins);
  exports["sampleBMinSep"] = Napi::Function::New(env, BMinSep);
  glue::ExportThreads(exports);
  return exports;
}

}  // namespace

NODE_API_MODULE(dpftrl, Register)

}  // namespace hushgrad::dpftrl
