#include <algorithm>

#include "glue/arguments.h"
#include "mpi/collectives.h"
#include "mpi/job.h"
#include "mpi/meeting.h"

namespace hushgrad::mpi {
namespace {

using glue::Elements;

Milliseconds Wait(const Napi::Value& value) {
  return Milliseconds(std::clamp(glue::Number(value, "milliseconds"), 0.0, 1e9));
}

Napi::Array ToArray(Napi::Env env, const std::vector<int>& ranks) {
  auto result = Napi::Array::New(env, ranks.size());
  for (uint32_t i = 0; i < ranks.size(); ++i) result[i] = ranks[i];
  return result;
}

// join(milliseconds): { rank, size } | undefined
Napi::Value JoinCall(const Napi::CallbackInfo& info) {
  const auto place = Join(Wait(info[0]));
  if (!place) return info.Env().Undefined();
  auto result = Napi::Object::New(info.Env());
  result["rank"] = place->rank;
  result["size"] = place->size;
  return result;
}

// arrive(quitting)
void ArriveCall(const Napi::CallbackInfo& info) { Arrive(info[0].ToBoolean()); }

// attendance(milliseconds): { absent: number[], quitting: number[] }
Napi::Value AttendanceCall(const Napi::CallbackInfo& info) {
  const Attendance attendance = TakeAttendance(Wait(info[0]));
  auto result = Napi::Object::New(info.Env());
  result["absent"] = ToArray(info.Env(), attendance.absent);
  result["quitting"] = ToArray(info.Env(), attendance.quitting);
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
  exports["arrive"] = Napi::Function::New<ArriveCall>(env);
  exports["attendance"] = Napi::Function::New<AttendanceCall>(env);
  exports["allReduce"] = Napi::Function::New<AllReduceCall>(env);
  exports["allGather"] = Napi::Function::New<AllGatherCall>(env);
  exports["leave"] = Napi::Function::New<LeaveCall>(env);
  exports["abort"] = Napi::Function::New<AbortCall>(env);
  return exports;
}

}  // namespace

NODE_API_MODULE(mpi, Register)

}  // namespace hushgrad::mpi
