// Kernels as a user would write them for the plain backend.
import * as tf from '@tensorflow/tfjs';

export const elementwise = (f) => ({
  kernelFunc: ({ inputs: { x }, backend }) =>
    backend.makeTensorInfo(x.shape, x.dtype, backend.data.get(x.dataId).values.map(f)),
});

export const cube = (x) => tf.engine().runKernel('Cube', { x });

tf.registerGradient({
  kernelName: 'Cube',
  inputsToSave: ['x'],
  gradFunc: (dy, [x]) => ({ x: () => tf.mul(dy, tf.mul(tf.square(x), 3)) }),
});

export function withKernel(kernelName, backendName, config, fn) {
  const original = tf
    .getKernelsForBackend(backendName)
    .find((kernel) => kernel.kernelName === kernelName);
  tf.registerKernel({ kernelName, backendName, ...config });
  try {
    return fn();
  } finally {
    tf.unregisterKernel(kernelName, backendName);
    if (original) tf.registerKernel(original);
  }
}
