#include "glue/arguments.h"
#include "mpi/collectives.h"

namespace hushgrad::mpi {
namespace {

using glue::Elements;

// join(): { rank, size }
Napi::Value JoinCall(const Napi::CallbackInfo& info) {
  const Place place = Join();
  auto result = Napi::Object::New(info.Env());
  result["rank"] = place.rank;
  result["size"] = place.size;
  return result;
}

// allReduce(values, addend)
void AllReduceCall(const Napi::CallbackInfo& info) {
  AllReduce(Elements<float>(info[0], "values"), Elements<float>(info[1], "addend"));
}

// allGather(message): Buffer[]
Napi::Value AllGatherCall(const Napi::CallbackInfo& info) {
  const auto messages = AllGather(Elements<uint8_t>(info[0], "message"));
  auto result = Napi::Array::New(info.Env(), messages.size());
  for (uint32_t rank = 0; rank < messages.size(); ++rank) {
    const auto& bytes = messages[rank];
    result[rank] = Napi::Buffer<uint8_t>::Copy(info.Env(), bytes.data(), bytes.size());
  }
  return result;
}

void LeaveCall(const Napi::CallbackInfo&) { Leave(); }

void AbortCall(const Napi::CallbackInfo&) { Abort(); }

Napi::Object Register(Napi::Env env, Napi::Object exports) {
  exports["join"] = Napi::Function::New<JoinCall>(env);
  exports["allReduce"] = Napi::Function::New<AllReduceCall>(env);
  exports["allGather"] = Napi::Function::New<AllGatherCall>(env);
  exports["leave"] = Napi::Function::New<LeaveCall>(env);
  exports["abort"] = Napi::Function::New<AbortCall>(env);
  return exports;
}

}  // namespace

NODE_API_MODULE(mpi, Register)

}  // namespace hushgrad::mpi
