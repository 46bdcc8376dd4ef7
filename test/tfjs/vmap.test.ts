import * as tf from '@tensorflow/tfjs';
import { key } from '../../lib/base/random';
import { vmap } from '../../lib/tfjs/vmap';
import {
  expectMatchesLoop,
  flat,
  onBackend,
  randint,
  randn,
  relativeError,
} from '../mechanisms/clipping/reference';

const loop = (fn, ...batch) =>
  onBackend('cpu', () =>
    tf.stack(
      Array.from({ length: batch[0].shape[0] }, (_, i) =>
        fn(...batch.map((x) => tf.unstack(x)[i])),
      ),
    ),
  );

function expectSame(actual, expected) {
  expect([actual.shape, actual.dtype]).toEqual([expected.shape, expected.dtype]);
  expect(relativeError(flat([actual]), flat([expected]))).toBeLessThan(1e-5);
}

describe.each(['native', 'cpu'])('on the %s backend', (backend) => {
  const shared = randn([4, 3]);
  const [matrices, others, indices] = [randn([5, 3, 4]), randn([5, 4, 2]), randint([5, 2], 3)];

  test.each([
    ['a product of two examples', (a, b) => tf.matMul(a, b), matrices, others],
    ['a shared matrix on either side', (a) => tf.matMul(shared, tf.matMul(a, shared)), matrices],
    [
      'reductions',
      (a) => tf.concat([tf.max(a, 0), tf.prod(a, 1), tf.mean(a).reshape([1])]),
      matrices,
    ],
    ['argMax', (a) => tf.argMax(a, 1), matrices],
    ['comparisons', (a) => tf.any(tf.logicalAnd(tf.greater(a, 0), tf.notEqual(a, 1)), 0), matrices],
    [
      'slices, reversal and padding',
      (a) =>
        tf.pad(
          tf.stridedSlice(tf.reverse(a, 1), [0, 0], [3, 4], [2, 3]),
          [
            [1, 0],
            [0, 2],
          ],
          7,
        ),
      matrices,
    ],
    ['its own indices into its own table', (a, at) => tf.gather(a, at, 1), matrices, indices],
    ['its own indices into a shared table', (at) => tf.gather(shared, at, 1), indices],
    [
      'integer arithmetic',
      (at) => tf.oneHot(tf.mod(tf.mul(at, at), tf.scalar(3, 'int32')), 3),
      indices,
    ],
    [
      'a filter for each example',
      (image, filter) => tf.conv2d(image, filter, 1, 'same'),
      randn([5, 4, 4, 2]),
      randn([5, 2, 2, 2, 3]),
    ],
    ['a gradient', tf.grad((a) => tf.sum(tf.tanh(tf.matMul(a, shared)))), matrices],
    ['a result that ignores the example', () => tf.exp(shared), matrices],
  ])('%s matches a loop', (_, fn, ...batch) =>
    expectSame(
      onBackend(backend, () => vmap(fn)(...batch)),
      loop(fn, ...batch),
    ),
  );

  test('it nests, and the inner function may use the outer example', () => {
    const [a, b] = [randn([4, 3]), randn([6, 3])];
    const distances = vmap((row) => vmap((other) => tf.sum(tf.squaredDifference(row, other)))(b));
    expectSame(
      onBackend(backend, () => distances(a)),
      tf.sum(tf.squaredDifference(a.expandDims(1), b), 2),
    );
  });

  test('it can be differentiated', () => {
    const viaVmap = tf.grad((w) => tf.sum(vmap((a) => tf.sum(tf.tanh(tf.matMul(a, w))))(matrices)));
    const direct = tf.grad((w) => tf.sum(tf.tanh(tf.matMul(matrices.reshape([15, 4]), w))));
    expectSame(
      onBackend(backend, () => viaVmap(shared)),
      direct(shared),
    );
  });
});

test('it works inside a clipped loss', () => {
  const w = tf.variable(randn([3]));
  expectMatchesLoop(
    (x) => tf.sum(vmap((row) => tf.square(tf.sum(tf.mul(row, w))))(tf.squeeze(x, [0]))),
    [w],
    [randn([5, 4, 3])],
  );
});

test('arrays and objects keep their form, and an empty batch its shape', () => {
  const x = tf.tensor([
    [1, 2],
    [3, 5],
  ]);
  const { sum, top } = vmap((row) => ({ sum: tf.sum(row), top: tf.max(row) }))(x);
  expect([sum.arraySync(), top.arraySync()]).toEqual([
    [3, 8],
    [2, 5],
  ]);
  expect(vmap((row) => [row, tf.sum(row)])(tf.zeros([0, 2])).map(({ shape }) => shape)).toEqual([
    [0, 2],
    [0],
  ]);
});

test('each call sees the closure as it is now, and leaves only its result', () => {
  let scale = tf.scalar(2);
  const [x, fn] = [tf.tensor([1, 2]), vmap((value) => tf.mul(value, scale))];
  fn(x);
  scale = tf.scalar(10);
  const before = tf.memory().numTensors;
  expect(fn(x).arraySync()).toEqual([10, 20]);
  expect(tf.memory().numTensors).toBe(before + 1);
});

test('dropout differs from entry to entry', () => {
  const rows = vmap((row) => tf.dropout(row, 0.5), { key: key(1) })(tf.ones([3, 64])).arraySync();
  expect(new Set(rows.map(String)).size).toBe(3);
});

test('bad input is named', () => {
  const table = randn([3]);
  expect(() =>
    vmap((at) => tf.gather(table, at))(tf.tensor([[0], [3]], undefined, 'int32')),
  ).toThrow(/Entry 1 .* out of range/);
  expect(() => vmap(() => 1)(table)).toThrow(/must return a tensor/);
  expect(() => vmap(3)).toThrow(/must be a function/);
});
