/** Tells TensorFlow.js's own gradients, which a trace may replace, from those that a user registered. */
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import * as tf from '@tensorflow/tfjs';
import { plainKernels } from '../backends/user-kernels';

const atImport = new Set([...plainKernels.keys()].map((name) => tf.getGradient(name)?.gradFunc));
const verdicts = new WeakMap<tf.GradFunc, boolean>();
let source: string | undefined;

/** The text of the file that registers the gradients, or none if we were bundled with a copy of it. */
function stockSource(): string {
  try {
    const text = readFileSync(createRequire(__filename).resolve('@tensorflow/tfjs'), 'latin1');
    const probes = [tf.Atan2, tf.Pow, tf.Tile].map((name) => tf.getGradient(name)?.gradFunc);
    return probes.some((gradient) => gradient && text.includes(String(gradient))) ? text : '';
  } catch {
    return '';
  }
}

/** TensorFlow.js does not export its gradients, and a user may register one before we are imported. */
export function hasUserGradient(kernel: string): boolean {
  const gradient = tf.getGradient(kernel)?.gradFunc;
  if (!gradient) return false;
  if (!verdicts.has(gradient)) {
    source ??= stockSource();
    verdicts.set(gradient, source ? !source.includes(String(gradient)) : !atImport.has(gradient));
  }
  return verdicts.get(gradient) as boolean;
}
