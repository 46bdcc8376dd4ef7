// The element-wise functions. Integers travel as the bits of floats. Edge cases follow the CPU's.
#pragma once

#include <cmath>

#include "cuda/launch.cuh"
#include "device/program.h"

namespace hushgrad::cuda {

// Division by zero gives zero.
__device__ inline uint32_t FloorDiv(int32_t a, int32_t b) {
  if (b == 0) return 0;
  if (b == -1) return 0u - static_cast<uint32_t>(a);  // the one quotient that can overflow
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

__device__ inline float Mod(float a, float b) {
  const float rest = fmodf(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

// `x` is the last argument, and `a` the one before it, if there is one.
__device__ inline float Apply(device::Function function, float a, float x) {
  using F = device::Function;
  const int32_t i = __float_as_int(a), j = __float_as_int(x);
  const uint32_t u = __float_as_uint(a), v = __float_as_uint(x);
  // clang-format off
  switch (function) {
    case F::kNeg: return -x;
    case F::kAbs: return fabsf(x);
    case F::kSquare: return x * x;
    case F::kSqrt: return sqrtf(x);
    case F::kExp: return expf(x);
    case F::kLog: return logf(x);
    case F::kTanh: return tanhf(x);
    case F::kFloor: return floorf(x);
    case F::kCeil: return ceilf(x);
    case F::kRound: return rintf(x);
    case F::kExpm1: return expm1f(x);
    case F::kLog1p: return log1pf(x);
    case F::kSin: return sinf(x);
    case F::kCos: return cosf(x);
    case F::kTan: return static_cast<float>(tan(static_cast<double>(x)));
    case F::kAsin: return asinf(x);
    case F::kAcos: return acosf(x);
    case F::kAtan: return atanf(x);
    case F::kSinh: return sinhf(x);
    case F::kCosh: return coshf(x);
    case F::kAsinh: return asinhf(x);
    case F::kAcosh: return acoshf(x);
    case F::kAtanh: return atanhf(x);
    case F::kToInt: return __int_as_float(fabsf(x) < 0x1p31f ? static_cast<int32_t>(x) : 0);
    case F::kToFloat: return static_cast<float>(j);
    case F::kAdd: return a + x;
    case F::kSub: return a - x;
    case F::kMul: return a * x;
    case F::kDiv: return a / x;
    case F::kMax: return a > x || a != a ? a : x;
    case F::kMin: return a < x || a != a ? a : x;
    case F::kPow: return powf(a, x);
    case F::kAtan2: return atan2f(a, x);
    case F::kMod: return Mod(a, x);
    case F::kStep: return a > 0 ? 1.f : a != a ? a : x;
    case F::kEqual: return a == x;
    case F::kLess: return a < x;
    case F::kLessEqual: return a <= x;
    case F::kIntAdd: return __uint_as_float(u + v);
    case F::kIntSub: return __uint_as_float(u - v);
    case F::kIntMul: return __uint_as_float(u * v);
    case F::kIntMax: return i > j ? a : x;
    case F::kIntMin: return i < j ? a : x;
    case F::kIntMod: return __uint_as_float(j == 0 ? 0 : u - FloorDiv(i, j) * v);
    case F::kIntFloorDiv: return __uint_as_float(FloorDiv(i, j));
    case F::kIntEqual: return i == j;
    case F::kIntLess: return i < j;
    case F::kIntLessEqual: return i <= j;
    case F::kSelect: break;  // Chain does this one
  }
  // clang-format on
  return x;
}

}  // namespace hushgrad::cuda
