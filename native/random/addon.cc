#include <algorithm>
#include <limits>

#include "glue/arguments.h"
#include "glue/threads.h"
#include "random/box_muller.h"
#include "random/draws.h"

namespace hushgrad::random {
namespace {

using glue::Elements;
using glue::Integer;

std::span<uint32_t> KeyWords(const Napi::Value& value, const char* name) {
  const auto words = Elements<uint32_t>(value, name);
  if (words.size() != Key().size()) {
    throw std::invalid_argument(std::string(name) + " must hold 8 words");
  }
  return words;
}

Key KeyOf(const Napi::Value& value) {
  Key key;
  std::ranges::copy(KeyWords(value, "key"), key.begin());
  return key;
}

// derive(key, domain, label, child)
void DeriveCall(const Napi::CallbackInfo& info) {
  const auto domain = Integer(info[1], "domain", kFirstChildDomain, UINT32_MAX);
  const Key child = Derive(KeyOf(info[0]), domain, Integer(info[2], "label"));
  std::ranges::copy(child, KeyWords(info[3], "child").begin());
}

// fillWords(key, page, out)
void FillWordsCall(const Napi::CallbackInfo& info) {
  FillWords(KeyOf(info[0]), Integer(info[1], "page"), Elements<uint32_t>(info[2], "out"));
}

// fillUniform(key, out)
void FillUniformCall(const Napi::CallbackInfo& info) {
  FillUniform(KeyOf(info[0]), Elements<float>(info[1], "out"));
}

// fillGaussian(key, out, scale, start = 0)
void FillGaussianCall(const Napi::CallbackInfo& info) {
  const double scale = glue::Number(info[2], "scale");
  if (std::abs(scale) > std::numeric_limits<float>::max()) {
    throw std::invalid_argument("scale must be a finite float32");
  }
  const auto start = info[3].IsUndefined() ? 0 : Integer(info[3], "start");
  FillGaussian(KeyOf(info[0]), static_cast<float>(scale), Elements<float>(info[1], "out"), start);
}

// boxMuller(words, moreBits, out): the transform on given words. No feasible number of draws
// reaches the far tail, so this is how it is checked.
void BoxMullerCall(const Napi::CallbackInfo& info) {
  const auto words = Elements<uint32_t>(info[0], "words");
  const auto more = Elements<uint32_t>(info[1], "moreBits");
  const auto out = Elements<float>(info[2], "out");
  if (words.size() % 2 || more.size() != words.size() || out.size() != words.size()) {
    throw std::invalid_argument("words, moreBits and out must have one even length");
  }
  const auto more_bits = [more](size_t i) { return uint64_t{more[2 * i + 1]} << 32 | more[2 * i]; };
  BoxMuller(words.data(), words.size() / 2, 1, more_bits, out.data());
}

Napi::Object Register(Napi::Env env, Napi::Object exports) {
  exports["derive"] = Napi::Function::New<DeriveCall>(env);
  exports["fillWords"] = Napi::Function::New<FillWordsCall>(env);
  exports["fillUniform"] = Napi::Function::New<FillUniformCall>(env);
  exports["fillGaussian"] = Napi::Function::New<FillGaussianCall>(env);
  exports["boxMuller"] = Napi::Function::New<BoxMullerCall>(env);
  glue::ExportThreads(exports);
  return exports;
}

}  // namespace

NODE_API_MODULE(random, Register)

}  // namespace hushgrad::random
