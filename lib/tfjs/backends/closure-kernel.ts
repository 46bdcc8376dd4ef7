/** Runs a function of ours as one kernel call, which a trace replays as it is and never lowers. */
import * as tf from '@tensorflow/tfjs';
import type { KernelCall } from '../../compiler/graph/node';

export const CLOSURE_KERNEL = 'HushgradClosure';

export type Closure = (tensors: tf.Tensor[]) => tf.TensorInfo | tf.TensorInfo[];

const kernelFunc: tf.KernelFunc = ({ inputs, attrs }) =>
  (attrs?.run as unknown as Closure)(Object.values(inputs) as tf.Tensor[]);

export function closureCall(run: Closure, inputs: readonly unknown[]): KernelCall {
  return { name: CLOSURE_KERNEL, attrs: { run }, inputNames: inputs.map((_, i) => String(i)) };
}

/** Calls any kernel. The backend may not be ours, so it has the closure kernel only meanwhile. */
export function runKernel(
  { name, attrs, inputNames }: KernelCall,
  tensors: readonly tf.Tensor[],
): tf.Tensor[] {
  const inputs = inputNames
    ? Object.fromEntries(inputNames.map((input, i) => [input, tensors[i]]))
    : tensors;
  const backendName = tf.getBackend();
  const lends = name === CLOSURE_KERNEL && !tf.getKernel(name, backendName);
  if (lends) tf.registerKernel({ kernelName: name, backendName, kernelFunc });
  try {
    return [
      tf.engine().runKernel(name, inputs as tf.NamedTensorMap, attrs as tf.NamedAttrMap),
    ].flat();
  } finally {
    if (lends) tf.unregisterKernel(name, backendName);
  }
}
