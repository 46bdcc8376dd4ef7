#!/usr/bin/env bash
# The archive's run.sh: builds the cuda addon, tests it and benchmarks it. With --stand-in, it does
# so on the host, to try the archive where there is no GPU.
set -euo pipefail
cd "$(dirname "$0")"
export PATH=$PWD/node/bin:$PATH LD_LIBRARY_PATH=$PWD/node/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

if [[ ${1:-} == --stand-in ]]; then
  make -s -j "$(nproc)" -f test/tfjs/backends/cuda/stand-in/Makefile SANITIZE= OUT=build/Release/cuda.node
  node test/tfjs/backends/cuda/run.mjs --bundled
  node build/gpu/benchmark.cjs --smoke
  exit
fi

make -s -j "$(nproc)" -f native/cuda/Makefile ARCHITECTURES=-arch=native
node test/tfjs/backends/cuda/run.mjs --bundled
node build/gpu/benchmark.cjs

if command -v compute-sanitizer >/dev/null; then
  # Exact blocks let it see overruns. One check runs out of memory on purpose, which is an API error.
  make -s -j "$(nproc)" -f native/cuda/Makefile ARCHITECTURES=-arch=native \
    MORE_FLAGS='-DHUSHGRAD_EXACT_BLOCKS -lineinfo' OBJECTS=build/cuda_exact OUT=build/Release/cuda_exact.node
  HUSHGRAD_CUDA_ADDON=cuda_exact compute-sanitizer --error-exitcode 1 --report-api-errors no \
    node --test-reporter=spec build/gpu/checks.cjs
else
  echo 'SKIPPED: compute-sanitizer is not on the PATH.'
fi
