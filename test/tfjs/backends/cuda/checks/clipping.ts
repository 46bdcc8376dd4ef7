import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as tf from '@tensorflow/tfjs';
import { cnn } from '../../../../../examples/models/cnn';
import { transformer } from '../../../../../examples/models/transformer';
import { cuda } from '../../../../../lib/compiler/devices/cuda';
import { clippedGrad } from '../../../../../lib/mechanisms/clipping';
import {
  addUp,
  flat,
  loopGradients,
  norm,
  probeLoss,
  randint,
  randn,
  randomise,
  shrink,
} from '../../../../mechanisms/clipping/reference';
import { assertClose } from './compare';

const { dense } = tf.layers;
const stack = (inputShape: number[]) =>
  tf.sequential({
    layers: [dense({ inputShape, units: 40, activation: 'relu' }), dense({ units: 3 })],
  });
const small = { tokens: 6, vocabulary: 50, width: 16, heads: 2, hidden: 32, blocks: 1, classes: 3 };

const problems = {
  mlp: () => [stack([20]), randn([7, 20])],
  'dense layers over positions, whose norms come from Gram matrices': () => [
    stack([3, 60]),
    randn([7, 3, 60]),
  ],
  cnn: () => [cnn(), randn([7, 28, 28, 1])],
  transformer: () => [transformer(small), randint([7, 6], 9)],
};

for (const [name, make] of Object.entries(problems)) {
  test(`${name}: the clipped sum matches a loop, in any chunks, launched or replayed`, () => {
    const [model, x] = make();
    const [loss, variables] = [probeLoss(model), randomise(model, 0.2)];
    const gradients = loopGradients(loss, variables, [x]);
    const clipNorm = gradients.map(norm).sort((a, b) => a - b)[3];
    const expected = addUp(gradients.map((gradient) => shrink(gradient, clipNorm)));
    for (const chunkSize of [undefined, 3]) {
      const clip = clippedGrad(loss, { variables, clipNorm, chunkSize });
      assertClose(flat(clip(x).grads), expected, 1e-4);
      const before = cuda().usage().graphReplays;
      assertClose(flat(clip(x).grads), expected, 1e-4);
      assert.ok(cuda().usage().graphReplays > before);
    }
  });
}

test('a graph is captured again when the workspace has moved', () => {
  const model = stack([20]);
  const [x, clip] = [
    randn([5, 20]),
    clippedGrad(probeLoss(model), { variables: randomise(model), clipNorm: 1 }),
  ];
  const first = flat(clip(x).grads);
  clip(x);
  tf.tidy(
    () =>
      void tf
        .softmax(tf.zeros([4, 2 ** 20]))
        .max()
        .dataSync(),
  );
  const other = randn([5, 20]);
  clip(other);
  assert.deepEqual(flat(clip(x).grads), first);
});

test('no record exceeds the bound, and one that is not finite adds nothing', () => {
  const model = stack([3, 60]);
  const clip = clippedGrad(probeLoss(model), { variables: randomise(model), clipNorm: 0.01 });
  for (const scale of [1e-3, 1, 1e6]) {
    const size = norm(flat(clip(randn([1, 3, 60], scale)).grads));
    assert.ok(size <= 0.01 && size > 0.00999, `${size}`);
  }
  const x = randn([2, 3, 60]);
  for (const bad of [NaN, Infinity]) {
    assertClose(flat(clip(tf.concat([x, tf.fill([1, 3, 60], bad)])).grads), flat(clip(x).grads));
  }
});

test('chunks are added up in float64', () => {
  const w = tf.variable(tf.ones([1]));
  const clip = clippedGrad((x) => tf.sum(tf.mul(x, w)), {
    variables: [w],
    clipNorm: 1,
    chunkSize: 1,
  });
  const [one] = flat(clip(tf.fill([1, 1], 0.1)).grads);
  assert.deepEqual(flat(clip(tf.fill([3000, 1], 0.1)).grads), [Math.fround(3000 * one)]);
});

test('products and scatters over records are added up in float64', () => {
  const w = tf.variable(tf.ones([40, 40]));
  const cases: [(x: tf.Tensor) => tf.Scalar, (count: number) => tf.Tensor][] = [
    [(x) => tf.sum(tf.matMul(x, w)), (count) => tf.fill([count, 40], 1.7)],
    [(x) => tf.sum(tf.gather(w, x)), (count) => tf.zeros([count, 1], 'int32')],
  ];
  for (const [loss, batch] of cases) {
    const clip = clippedGrad(loss, { variables: [w], clipNorm: 0.1 });
    const [one, many] = [1, 1000].map((count) => flat(clip(batch(count)).grads)[0]);
    assert.ok(Math.abs(many / (1000 * one) - 1) < 2 ** -22, `${many} against ${one}`);
  }
});
