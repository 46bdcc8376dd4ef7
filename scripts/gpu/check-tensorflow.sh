#!/usr/bin/env bash
# Runs the clipping, noise and training tests on @tensorflow/tfjs-node-gpu. Its installer downloads
# libtensorflow, so its binding is compiled here against conda-forge's, which has only CPU kernels.
# Arguments go to jest.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/gpu/conda.sh

[[ $(uname -sm) == 'Linux x86_64' ]] || skip "conda-forge has no libtensorflow 2.15.0 for $(uname -sm)."
# Later releases need a newer libstdc++ than Debian 12 has.
from_conda libtensorflow 'libtensorflow=2.15.0=cpu*'

package=$tools/tfjs-node/node_modules/@tensorflow/tfjs-node-gpu
binding=$package/lib/napi-v8/tfjs_binding.node
if [[ ! -e $binding ]]; then
  npm install --prefix "$tools/tfjs-node" --ignore-scripts --no-audit --no-fund --loglevel=error \
    @tensorflow/tfjs-node-gpu@4.22.0 >&2
  mkdir -p "$(dirname "$binding")"
  library=$tools/libtensorflow
  g++ -std=c++17 -O1 -w -shared -fPIC -DNODE_GYP_MODULE_NAME=tfjs_binding \
    -I "$(node -p 'path.resolve(fs.realpathSync(process.execPath), "../../include/node")')" \
    -I "$library/include" "$package"/binding/tfjs_{backend,binding}.cc \
    -L "$library/lib" -Wl,-rpath,"$library/lib" -ltensorflow -ltensorflow_framework -o "$binding"
fi
# It must share TensorFlow.js with the tests.
for name in tfjs tfjs-core; do
  rm -rf "$package/../$name"
  ln -s "$PWD/node_modules/@tensorflow/$name" "$package/../$name"
done

TFJS_NODE=$package NODE_OPTIONS="--require $PWD/test/tfjs/backends/tensorflow/preload.cjs" TF_CPP_MIN_LOG_LEVEL=2 \
  node_modules/.bin/jest --config test/tfjs/backends/tensorflow/jest.config.mjs "$@"
