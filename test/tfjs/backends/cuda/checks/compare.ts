import assert from 'node:assert/strict';
import * as tf from '@tensorflow/tfjs';
import { onBackend, relativeError } from '../../../../mechanisms/clipping/reference';

export function assertClose(
  actual: ArrayLike<number>,
  expected: ArrayLike<number>,
  tolerance = 1e-5,
): void {
  const error = relativeError(Array.from(actual), Array.from(expected));
  assert.ok(error < tolerance, `off by ${error} of the norm`);
}

/** Compares with TensorFlow.js's plain backend, which shares no code with ours. */
export function assertMatchesPlain(compute: () => tf.Tensor): void {
  const [actual, expected] = ['cuda', 'cpu'].map((name) =>
    onBackend(name, () => tf.tidy(() => compute().dataSync())),
  );
  assertClose(actual, expected);
}
