// Node has no file lock. The kernel frees this one when its holder dies, however that happens.
#include <sys/file.h>

#include <cerrno>
#include <climits>

#include "glue/arguments.h"

namespace hushgrad::lock {
namespace {

// tryLock(descriptor): 0, or the errno. The lock lasts until the descriptor is closed.
Napi::Value TryLock(const Napi::CallbackInfo& info) {
  const auto descriptor = static_cast<int>(glue::Integer(info[0], "descriptor", 0, INT_MAX));
  return Napi::Number::New(info.Env(), flock(descriptor, LOCK_EX | LOCK_NB) == 0 ? 0 : errno);
}

Napi::Object Register(Napi::Env env, Napi::Object exports) {
  exports["tryLock"] = Napi::Function::New<TryLock>(env);
  return exports;
}

}  // namespace

NODE_API_MODULE(lock, Register)

}  // namespace hushgrad::lock
