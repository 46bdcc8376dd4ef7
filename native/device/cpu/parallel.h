// The kernels' loops over threads.
#pragma once

#include "threads/parallel.h"

namespace hushgrad::device::cpu {

using threads::FreeThreads;
using threads::InParallel;
using threads::ParallelFor;

}  // namespace hushgrad::device::cpu
