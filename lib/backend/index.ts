/** Importing this registers the `native` TensorFlow.js backend. */
import * as tf from '@tensorflow/tfjs';
import { registerKernels } from './kernels';
import { NATIVE, NativeBackend } from './storage';

// Above the plain backend (1), and below tfjs-node's (3), which a user imports only on purpose.
const PRIORITY = 2;

if (!tf.findBackendFactory(NATIVE)) {
  tf.registerBackend(NATIVE, () => new NativeBackend(), PRIORITY);
  registerKernels(NATIVE);
}

export { activeDeviceBackend } from './device';
export { secureDraws } from './draws';
export { activeNativeBackend, filledTensor } from './storage';
