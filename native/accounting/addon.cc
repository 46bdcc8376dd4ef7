// The Node-API face of the accountant. lib/privacy/accounting/addon.ts gives the types.

#include <algorithm>
#include <limits>
#include <memory>

#include "accounting/composition.h"
#include "accounting/gaussian_curve.h"
#include "glue/arguments.h"

namespace hushgrad::accounting {
namespace {

constexpr double kLargest = std::numeric_limits<double>::max();
constexpr double kSmallest = std::numeric_limits<double>::denorm_min();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

double Bounded(const Napi::Value& value, const char* name, double min, double max) {
  const double number = glue::Number(value, name);
  if (number >= min && number <= max) return number;
  throw std::invalid_argument(std::string(name) + " is out of range");
}

// Checked access to the properties of an object.
class Fields {
 public:
  explicit Fields(const Napi::Value& value) : object_(value.As<Napi::Object>()) {
    if (!value.IsObject()) throw std::invalid_argument("expected an object");
  }
  Napi::Value operator[](const char* name) const { return object_.Get(name); }
  double Number(const char* name, double min, double max) const {
    return Bounded((*this)[name], name, min, max);
  }
  std::optional<double> Optional(const char* name, double min, double max) const {
    if ((*this)[name].IsUndefined()) return std::nullopt;
    return Number(name, min, max);
  }
  int64_t Integer(const char* name, double min, double max) const {
    return glue::Integer((*this)[name], name, static_cast<int64_t>(min), static_cast<int64_t>(max));
  }
  std::string Text(const char* name) const { return (*this)[name].ToString(); }

 private:
  Napi::Object object_;
};

std::vector<Napi::Value> Items(const Napi::Value& value) {
  if (!value.IsArray()) throw std::invalid_argument("expected an array");
  const auto array = value.As<Napi::Array>();
  std::vector<Napi::Value> items;
  for (uint32_t i = 0; i < array.Length(); ++i) items.push_back(array.Get(i));
  return items;
}

Distribution ReadDistribution(const Fields& fields) {
  Distribution result{fields.Number("step", 1e-12, 1e12),
                      fields.Integer("offset", -kMaxIndex, kMaxIndex),
                      {},
                      fields.Number("infinityMass", 0, 1)};
  const auto masses = glue::Elements<double>(fields["masses"], "masses");
  if (!std::ranges::all_of(masses, [](double mass) { return mass >= 0 && mass <= 2; })) {
    throw std::invalid_argument("masses must be probabilities");
  }
  result.masses.assign(masses.begin(), masses.end());
  return result;
}

// Building a mechanism can be slow, so it is put off until the work has left the main thread.
using Recipe = std::function<Mechanism(const Context&)>;

Recipe ReadMechanism(const Fields& fields) {
  const std::string type = fields.Text("type");
  if (type == "masses") {
    const Pair pair{ReadDistribution(Fields(fields["remove"])),
                    ReadDistribution(Fields(fields["add"]))};
    return [=](const Context&) { return Tabulated(pair); };
  }
  if (type == "laplace") {
    const double epsilon = fields.Number("epsilon", 0, 1e7);
    return [=](const Context&) { return Laplace(epsilon); };
  }
  if (type == "epsDelta") {
    const double epsilon = fields.Number("epsilon", 0, 1e7), delta = fields.Number("delta", 0, 1);
    return [=](const Context&) { return EpsDelta(epsilon, delta); };
  }
  if (type == "discreteLaplace") {
    const double scale = fields.Number("scale", 1e-7, kLargest);
    const int64_t sensitivity = fields.Integer("sensitivity", 1, 1e6);
    return [=](const Context&) { return DiscreteLaplace(scale, sensitivity); };
  }
  if (type == "discreteGaussian") {
    const double sigma = fields.Number("sigma", 1e-7, 1e6);
    const int64_t sensitivity = fields.Integer("sensitivity", 1, 1e6);
    return [=](const Context& c) { return DiscreteGaussian(sigma, sensitivity, c); };
  }
  const double sigma = fields.Number("sigma", type == "allocation" ? 0.1 : 1e-20, 1e13);
  if (type == "gaussian") return [=](const Context& c) { return Gaussian(sigma, c); };
  if (type == "allocation") {
    const int64_t steps = fields.Integer("steps", 1, 1e10);
    return [=](const Context& c) { return Allocation(sigma, steps, c); };
  }
  const double rate = fields.Number("rate", 0, 1);
  if (type == "binomialMixture") {
    const int64_t trials = fields.Integer("trials", 1, 1e4);
    return [=](const Context& c) { return BinomialMixture(sigma, rate, trials, c); };
  }
  if (type == "truncatedPoisson") {
    const int64_t size = fields.Integer("datasetSize", 2, 1e11);
    const int64_t cap = fields.Integer("cap", 1, static_cast<double>(size - 1));
    return [=](const Context& c) { return TruncatedPoisson(sigma, rate, cap, size, c); };
  }
  throw std::invalid_argument("unknown mechanism " + type);
}

// The arguments of compose, copied out of JavaScript.
class Request {
 public:
  explicit Request(const Napi::CallbackInfo& info) {
    for (const Napi::Value& item : Items(info[0])) {
      const Fields use(item);
      recipes_.emplace_back(ReadMechanism(Fields(use["mechanism"])),
                            use.Integer("count", 1, 0x1p53));
    }
    const Fields grid(info[1]);
    const std::string mode = grid.Text("mode");
    grid_ = {mode == "auto"    ? Grid::Mode::kAuto
             : mode == "rough" ? Grid::Mode::kRough
                               : Grid::Mode::kFixed,
             grid.Number("step", 1e-9, 10),
             grid.Number("tailMass", 0, 0.01),
             grid.Integer("maxSize", 100, 1e8),
             grid.Optional("focusDelta", kSmallest, 1),
             grid.Optional("focusEpsilon", 0, kInfinity)};
    log_tail_ = grid.Number("logTail", -500, -1);
  }

  std::vector<Composed> Run(const Cancellation& cancellation) const {
    const Context context{log_tail_, grid_.mode == Grid::Mode::kRough, cancellation};
    std::vector<Use> uses;
    for (const auto& [recipe, count] : recipes_) {
      cancellation.Check();
      uses.push_back({recipe(context), count});
    }
    return Compose(uses, grid_, cancellation);
  }

 private:
  std::vector<std::pair<Recipe, int64_t>> recipes_;
  Grid grid_;
  double log_tail_;
};

// The masses are copied into memory that JavaScript owns. An external buffer would be freed only
// when the event loop turns, so a blocking loop of queries would grow without bound.
Napi::Array WriteCurves(Napi::Env env, const std::vector<Composed>& results) {
  auto curves = Napi::Array::New(env);
  for (const auto& [distribution, corrections] : results) {
    auto masses = Napi::Float64Array::New(env, distribution.masses.size());
    std::ranges::copy(distribution.masses, masses.Data());
    auto curve = Napi::Object::New(env);
    curve["step"] = distribution.step;
    curve["offset"] = static_cast<double>(distribution.offset);
    curve["masses"] = masses;
    curve["infinityMass"] = distribution.infinity;
    curve["tilt"] = corrections.tilt;
    curve["logScale"] = corrections.log_scale;
    curve["slack"] = corrections.slack;
    curve["shift"] = corrections.shift;
    curve["maxLoss"] = corrections.max_loss;
    curves[curves.Length()] = curve;
  }
  return curves;
}

// Reading a property can run JavaScript, so the masses are borrowed only after all are read.
std::vector<Curve> ReadCurves(const std::vector<Napi::Value>& items) {
  std::vector<Curve> curves;
  std::vector<Napi::Value> arrays;
  for (const Napi::Value& item : items) {
    const Fields fields(item);
    curves.push_back(
        {{fields.Number("tilt", 0, kLargest), fields.Number("logScale", -kLargest, kLargest),
          fields.Number("slack", 0, kLargest), fields.Number("shift", 0, kLargest),
          fields.Number("maxLoss", -kLargest, kLargest)},
         fields.Number("step", 1e-12, kLargest),
         fields.Integer("offset", -kMaxIndex, kMaxIndex),
         {},
         fields.Number("infinityMass", 0, 1)});
    arrays.push_back(fields["masses"]);
  }
  if (curves.empty()) throw std::invalid_argument("expected at least one curve");
  for (size_t i = 0; i < curves.size(); ++i)
    curves[i].masses = glue::Elements<double>(arrays[i], "masses");
  return curves;
}

class ComposeWorker : public Napi::AsyncWorker {
 public:
  explicit ComposeWorker(const Napi::CallbackInfo& info)
      : AsyncWorker(info.Env()), request_(info), deferred_(info.Env()) {}

  Napi::Object Handle() const {
    auto handle = Napi::Object::New(Env());
    handle["result"] = deferred_.Promise();
    handle["cancel"] = Napi::Function::New(
        Env(),
        [cancellation = cancellation_](const Napi::CallbackInfo&) { cancellation->Request(); });
    return handle;
  }

 private:
  void Execute() override { results_ = request_.Run(*cancellation_); }
  void OnOK() override { deferred_.Resolve(WriteCurves(Env(), results_)); }
  void OnError(const Napi::Error& error) override { deferred_.Reject(error.Value()); }

  Request request_;
  Napi::Promise::Deferred deferred_;
  std::shared_ptr<Cancellation> cancellation_ = std::make_shared<Cancellation>();
  std::vector<Composed> results_;
};

Napi::Object Register(Napi::Env env, Napi::Object exports) {
  using Info = const Napi::CallbackInfo&;
  const auto define = [&](const char* name, auto body) {
    exports[name] = Napi::Function::New(
        env, [body](Info info) { return Napi::Value::From(info.Env(), body(info)); }, name);
  };
  define("compose", [](Info info) { return WriteCurves(info.Env(), Request(info).Run({})); });
  define("composeAsync", [](Info info) {
    auto* worker = new ComposeWorker(info);  // Deletes itself when done.
    worker->Queue();
    return worker->Handle();
  });
  define("epsilonAt", [](Info info) {
    return EpsilonAt(ReadCurves({info[0]})[0], Bounded(info[1], "delta", 0, 1));
  });
  define("deltaAt", [](Info info) {
    return DeltaAt(ReadCurves({info[0]})[0], Bounded(info[1], "epsilon", 0, kLargest));
  });
  define("betaAt", [](Info info) {
    return BetaAt(ReadCurves(Items(info[0])), Bounded(info[1], "alpha", 0, 1));
  });
  define("gaussianEpsilon", [](Info info) {
    return GaussianEpsilon(Bounded(info[0], "mu", 0, 1e100), Bounded(info[1], "delta", 0, 1));
  });
  define("gaussianDelta", [](Info info) {
    return GaussianDelta(Bounded(info[0], "mu", 0, 1e100),
                         Bounded(info[1], "epsilon", 0, kLargest));
  });
  define("gaussianBeta", [](Info info) {
    return GaussianBeta(Bounded(info[0], "mu", 0, 1e100), Bounded(info[1], "alpha", 0, 1));
  });
  return exports;
}

}  // namespace

NODE_API_MODULE(accounting, Register)

}  // namespace hushgrad::accounting
