import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as tf from '@tensorflow/tfjs';
import { DeviceMemoryError } from '../../../../../lib/cuda';
import { cuda } from '../../../../../lib/compiler/devices/cuda';
import { clippedGrad } from '../../../../../lib/mechanisms/clipping';

test('disposing of tensors frees their device memory', () => {
  const work = (): void =>
    tf.tidy(() => void tf.exp(tf.reshape(tf.ones([100, 10]), [-1])).dataSync());
  work();
  const before = cuda().usage().bytesInUse;
  work();
  // Less, if an old program has been collected meanwhile.
  assert.ok(cuda().usage().bytesInUse <= before);
});

test('running out of memory suggests a smaller chunk, and leaves the backend usable', () => {
  const w = tf.variable(tf.ones([2 ** 11]));
  // Each example's outer product has 2²² elements.
  const loss = (x: tf.Tensor): tf.Scalar => tf.sum(tf.tanh(tf.matMul(tf.mul(x, w), x, true)));
  const clip = clippedGrad(loss, { variables: [w], clipNorm: 1, chunkSize: 512 });
  const x = tf.ones([512, 2 ** 11]);
  const refusal = (error: Error): boolean =>
    error instanceof DeviceMemoryError && /smaller chunkSize/.test(error.message);
  assert.throws(() => clip(x), refusal);
  assert.throws(() => cuda().allocate(2 ** 40), { outOfMemory: true });
  assert.deepEqual(tf.add([1, 2], 3).arraySync(), [4, 5]);
});
