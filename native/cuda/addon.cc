// Node-API glue for the CUDA device. lib/compiler/devices/cuda.ts describes these exports.
#include <limits>
#include <unordered_map>

#include "cuda/draws.h"
#include "cuda/executor.h"
#include "glue/arguments.h"

namespace hushgrad::cuda {
namespace {

using glue::Elements;
using glue::Integer;
using Call = const Napi::CallbackInfo&;

constexpr napi_type_tag kProgramTag = {0x6875736867726164, 0x637564612d707267};

// JavaScript knows a buffer by a number that is never reused, so a stale one is only an error.
struct State {
  struct Held {
    Allocator::Block block;
    size_t words;
  };
  std::shared_ptr<Gpu> gpu = std::make_shared<Gpu>();
  std::unordered_map<int64_t, Held> buffers;
  int64_t next_buffer = 0;
};

State& StateOf(Call info) {
  if (!info.Env().GetInstanceData<State>()) info.Env().SetInstanceData(new State);
  return *info.Env().GetInstanceData<State>();
}

Buffer BufferAt(Call info, size_t position) {
  const auto& buffers = StateOf(info).buffers;
  const auto found = buffers.find(Integer(info[position], "buffer"));
  if (found == buffers.end()) throw std::invalid_argument("buffer is not allocated");
  return {reinterpret_cast<float*>(found->second.block.get()), found->second.words};
}

void* HostWords(const Napi::Value& value, Buffer like) {
  const bool ints =
      value.IsTypedArray() && value.As<Napi::TypedArray>().TypedArrayType() == napi_int32_array;
  const std::span<std::byte> bytes = ints
                                         ? std::as_writable_bytes(Elements<int32_t>(value, "words"))
                                         : std::as_writable_bytes(Elements<float>(value, "words"));
  if (bytes.size() != like.size_bytes()) {
    throw std::invalid_argument("words must have the size of the buffer");
  }
  return bytes.data();
}

Key KeyOf(const Napi::Value& value) {
  const auto words = Elements<uint32_t>(value, "key");
  Key key;
  if (words.size() != std::size(key.words)) throw std::invalid_argument("key must hold 8 words");
  std::ranges::copy(words, key.words);
  return key;
}

Napi::Value Open(Call info) {
  const cudaDeviceProp& properties = StateOf(info).gpu->properties();
  Napi::Object result = Napi::Object::New(info.Env());
  result["name"] = std::string(properties.name);
  result["bytes"] = static_cast<double>(properties.totalGlobalMem);
  return result;
}

Napi::Value Allocate(Call info) {
  State& state = StateOf(info);
  const size_t words = Integer(info[0], "words");
  state.buffers[state.next_buffer] = {state.gpu->allocator().Take(sizeof(float) * words), words};
  return Napi::Value::From(info.Env(), state.next_buffer++);
}

Napi::Value Free(Call info) {
  StateOf(info).buffers.erase(Integer(info[0], "buffer"));
  return info.Env().Undefined();
}

Napi::Value Upload(Call info) {
  const Buffer buffer = BufferAt(info, 0);
  StateOf(info).gpu->Upload(buffer.data(), HostWords(info[1], buffer), buffer.size_bytes());
  return info.Env().Undefined();
}

Napi::Value Download(Call info) {
  const Buffer buffer = BufferAt(info, 0);
  StateOf(info).gpu->Download(HostWords(info[1], buffer), buffer.data(), buffer.size_bytes());
  return info.Env().Undefined();
}

Napi::Value Load(Call info) {
  auto program = std::make_unique<Executable>(
      StateOf(info).gpu,
      device::Decode(Elements<double>(info[0], "code"), Elements<uint32_t>(info[1], "constants")));
  auto handle = Napi::External<Executable>::New(info.Env(), program.release(),
                                                [](Napi::Env, Executable* done) { delete done; });
  handle.TypeTag(&kProgramTag);
  return handle;
}

Napi::Value Run(Call info) {
  using Handle = Napi::External<Executable>;
  if (!info[0].IsExternal() || !info[0].As<Handle>().CheckTypeTag(&kProgramTag)) {
    throw std::invalid_argument("program must come from load()");
  }
  std::vector<Buffer> buffers;
  for (size_t i = 2; i < info.Length(); ++i) buffers.push_back(BufferAt(info, i));
  info[0].As<Handle>().Data()->Run(buffers, Integer(info[1], "chunks", 1, INT32_MAX));
  return info.Env().Undefined();
}

Napi::Value Uniform(Call info) {
  FillUniform(*StateOf(info).gpu, KeyOf(info[0]), BufferAt(info, 1));
  return info.Env().Undefined();
}

Napi::Value Gaussian(Call info) {
  const double scale = glue::Number(info[2], "scale");
  if (std::abs(scale) > std::numeric_limits<float>::max()) {
    throw std::invalid_argument("scale must be a finite float32");
  }
  FillGaussian(*StateOf(info).gpu, KeyOf(info[0]), static_cast<float>(scale), BufferAt(info, 1));
  return info.Env().Undefined();
}

Napi::Value Subset(Call info) {
  const double log_miss = glue::Number(info[2], "logMiss");
  if (log_miss >= 0) throw std::invalid_argument("logMiss must be negative");
  DrawSubset(*StateOf(info).gpu, KeyOf(info[0]), Integer(info[1], "size", 0, INT32_MAX), log_miss,
             Elements<int32_t>(info[3], "members"));
  return info.Env().Undefined();
}

Napi::Value Usage(Call info) {
  Gpu& gpu = *StateOf(info).gpu;
  Napi::Object result = Napi::Object::New(info.Env());
  result["bytesInUse"] = static_cast<double>(gpu.allocator().bytes_in_use());
  result["bytesUploaded"] = static_cast<double>(gpu.counts().bytes_uploaded);
  result["bytesDownloaded"] = static_cast<double>(gpu.counts().bytes_downloaded);
  result["graphReplays"] = static_cast<double>(gpu.counts().graph_replays);
  return result;
}

template <Napi::Value (*kFunction)(Call)>
Napi::Value MarkingOutOfMemory(Call info) {
  try {
    return kFunction(info);
  } catch (const OutOfMemory& cause) {
    Napi::Error error = Napi::Error::New(info.Env(), cause.what());
    error.Set("outOfMemory", true);
    throw error;
  }
}

Napi::Object Init(Napi::Env env, Napi::Object exports) {
  exports["open"] = Napi::Function::New(env, MarkingOutOfMemory<Open>);
  exports["allocate"] = Napi::Function::New(env, MarkingOutOfMemory<Allocate>);
  exports["free"] = Napi::Function::New(env, Free);
  exports["upload"] = Napi::Function::New(env, Upload);
  exports["download"] = Napi::Function::New(env, Download);
  exports["load"] = Napi::Function::New(env, MarkingOutOfMemory<Load>);
  exports["run"] = Napi::Function::New(env, MarkingOutOfMemory<Run>);
  exports["fillUniform"] = Napi::Function::New(env, MarkingOutOfMemory<Uniform>);
  exports["fillGaussian"] = Napi::Function::New(env, MarkingOutOfMemory<Gaussian>);
  exports["drawSubset"] = Napi::Function::New(env, MarkingOutOfMemory<Subset>);
  exports["usage"] = Napi::Function::New(env, Usage);
  return exports;
}

}  // namespace

NODE_API_MODULE(cuda, Init)

}  // namespace hushgrad::cuda
