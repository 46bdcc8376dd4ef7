#!/usr/bin/env bash
# Builds the cuda addon with nvcc for sm_80 and sm_90, with warnings as errors, and loads it.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/gpu/conda.sh

command -v nvcc >/dev/null || skip 'nvcc is not installed.'
options=(
  -s -f native/cuda/Makefile OUT=build/Release/cuda_checked.node OBJECTS=build/cuda_checked
  'ARCHITECTURES=-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90'
  'MORE_FLAGS=--Werror all-warnings -Xcompiler -Werror'
)
if ! make "${options[@]}" probe 2>/dev/null; then
  release=$(nvcc --version | sed -n 's/.*release \([0-9.]*\),.*/\1/p')
  from_conda "cublas-$release" libcublas-dev "cuda-version=$release"
  options+=("CUBLAS_HOME=$(echo "$tools/cublas-$release"/targets/*-linux)")
fi
make -j "$(nproc)" "${options[@]}"

# With no device visible it must load, bind every symbol, and say that there is no GPU.
message=$(LD_BIND_NOW=1 CUDA_VISIBLE_DEVICES='' HUSHGRAD_CUDA_ADDON=cuda_checked \
  node --require tsx/cjs lib/cuda.ts 2>&1 || true)
grep 'InstallationError: The cuda backend found no usable GPU' <<<"$message" >/dev/null || {
  echo "$message" >&2
  exit 1
}
echo 'The cuda addon compiles for sm_80 and sm_90 without warnings, and loads. No kernel was run.'
