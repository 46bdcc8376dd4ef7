/** The warnings that say why something runs kernel by kernel. Each cause is named once a process. */
import * as tf from '@tensorflow/tfjs';
import { activeTensorflowBackend } from '../backends';
import { CLOSURE_KERNEL } from '../backends/closure-kernel';
import { currentObserver, isWatched } from '../tracing/engine';

const warned = new Set<string>();

function warnOnce(cause: string, code: string, message: string): void {
  if (warned.has(cause)) return;
  warned.add(cause);
  process.emitWarning(message, { type: 'HushgradWarning', code });
}

export function warnOfKernel(kernel: string, perExample: boolean): void {
  // A trace holds that one only if a clipper was called inside it, which has had its own warning.
  if (kernel === CLOSURE_KERNEL) return;
  const effect = perExample ? 'it runs example by example' : 'the step is not compiled';
  warnOnce(
    kernel,
    'HUSHGRAD_UNBATCHED_KERNEL',
    `The ${kernel} kernel has no batching rule, so ${effect}, which is slow.`,
  );
}

function otherCause(): string | undefined {
  if (currentObserver()) return 'the clipper was called inside vmap or a traced loss';
  if (isWatched()) return 'the clipper was called under a gradient tape, as in tf.grad';
  // TensorFlow's own operations are that backend's fast path.
  if (activeTensorflowBackend()) return undefined;
  return `the backend is '${tf.getBackend()}'. Call tf.setBackend('native') first`;
}

/** For a private step that is not compiled. `kernel` is one of its kernels that has no lowering. */
export function warnOfSlowStep(kernel: string | undefined): void {
  if (kernel) return warnOfKernel(kernel, false);
  const cause = otherCause();
  if (!cause) return;
  warnOnce(
    cause,
    'HUSHGRAD_STEP_NOT_COMPILED',
    `The private step is not compiled, which is slow, because ${cause}.`,
  );
}
