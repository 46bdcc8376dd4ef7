// TensorFlow.js's own tests (test/tfjs/backends/conformance) use tiny tensors. These reach the vector loops, block
// edges, threads and chunks, and compare with the plain backend.
import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { NativeBackend } from '../../../lib/tfjs/backends/native/backend';
import {
  flat,
  onBackend,
  randint,
  randn,
  randomise,
  relativeError,
} from '../../mechanisms/clipping/reference';

const lend = jest.spyOn(NativeBackend.prototype, 'lend');

function expectAsPlain(fn, ...args) {
  tf.tidy(() => {
    lend.mockClear();
    const actual = [fn(...args)].flat();
    expect(lend).not.toHaveBeenCalled(); // no kernel fell back
    const expected = onBackend('cpu', () => [fn(...args)].flat());
    expect(actual.map(({ shape, dtype }) => [shape, dtype])).toEqual(
      expected.map(({ shape, dtype }) => [shape, dtype]),
    );
    expect(relativeError([1, ...flat(actual)], [1, ...flat(expected)])).toBeLessThan(1e-5);
  });
}
const withGradients =
  (fn) =>
  (...args) => {
    const result = fn(...args);
    return [result, ...tf.grads(fn)(args, tf.sin(result))];
  };
const forAll = (numRuns, ...args) => fc.assert(fc.property(...args), { seed: 7, numRuns });
const between = (min, max) => fc.integer({ min, max });
const shapes = fc
  .array(fc.constantFrom(1, 2, 3, 16, 17, 70, 1030), { minLength: 1, maxLength: 4 })
  .filter((shape) => tf.util.sizeFromShape(shape) < 8e4);
const withAxes = shapes.chain((shape) =>
  fc.tuple(fc.constant(shape), fc.subarray([...shape.keys()])),
);

test('the native backend is the default', () => expect(tf.backend()).toBeInstanceOf(NativeBackend));

test('matMul, at every edge of a tile and either way round', () => {
  const size = fc.oneof(between(1, 20), between(60, 70), fc.constant(270));
  forAll(
    80,
    between(1, 3),
    size,
    size,
    size,
    fc.boolean(),
    fc.boolean(),
    (count, m, k, n, left, right) => {
      fc.pre(count * m * k * n < 3e6);
      expectAsPlain(
        (a, b) => tf.matMul(a, b, left, right),
        randn([count, ...(left ? [k, m] : [m, k])]),
        randn([count, ...(right ? [n, k] : [k, n])]),
      );
    },
  );
});

test.each([
  [false, false],
  [true, false],
  [false, true],
])('a large matMul (transposed: %p, %p) passes Freivalds’ check', (left, right) => {
  const [a, b, v] = [randn([1100, 1100]), randn([1100, 1100]), randn([1100, 1])];
  const product = tf.matMul(a, b, left, right);
  const [actual, expected] = onBackend('cpu', () => [
    tf.matMul(product, v),
    tf.matMul(a, tf.matMul(b, v, right), left),
  ]);
  expect(relativeError(flat([actual]), flat([expected]))).toBeLessThan(1e-4);
});

test('broadcasting', () =>
  forAll(40, withAxes, ([shape, axes]) => {
    const small = randn(shape.map((length, axis) => (axes.includes(axis) ? 1 : length)));
    expectAsPlain((a, b) => [tf.sub(b, a), tf.less(a, b)], randn(shape), small);
  }));

test('reductions', () =>
  forAll(50, withAxes, ([shape, axes]) => {
    expectAsPlain(
      (x) => [tf.mean(x, axes), tf.max(x, axes), tf.min(x, axes), tf.argMax(x, axes[0] ?? 0)],
      randn(shape),
    );
    expectAsPlain((x) => tf.sum(x, axes), randint(shape, 1000));
  }));

test('transposes, concatenation and padding', () =>
  forAll(30, withAxes, ([shape, axes]) => {
    const perm = [...axes, ...[...shape.keys()].filter((axis) => !axes.includes(axis)).reverse()];
    const padding = shape.map((_, axis) => (axes.includes(axis) ? [1, 2] : [0, 0]));
    expectAsPlain(
      (x) => [tf.transpose(x, perm), tf.concat([x, tf.neg(x)], perm[0]), tf.pad(x, padding, 3)],
      randn(shape),
    );
  }));

test('convolutions and pools, with their gradients', () => {
  const channels = fc.constantFrom(1, 3, 8, 17);
  forAll(
    25,
    between(1, 5),
    between(4, 9),
    channels,
    channels,
    between(1, 4),
    between(1, 3),
    fc.constantFrom('same', 'valid'),
    (count, side, from, to, size, stride, pad) => {
      const x = randn([count, side, side + 1, from]);
      expectAsPlain(
        withGradients((a, w) => tf.conv2d(a, w, stride, pad)),
        x,
        randn([size, size, from, to]),
      );
      expectAsPlain(
        withGradients((a, w) => tf.depthwiseConv2d(a, w, stride, pad)),
        x,
        randn([size, size, from, 2]),
      );
      expectAsPlain(
        withGradients((a) => tf.maxPool(a, size, stride, pad)),
        tf.round(x),
      ); // with ties
      expectAsPlain((a) => tf.avgPool(a, size, stride, pad), x);
    },
  );
});

test('a convolution over several chunks of images', () =>
  expectAsPlain(
    withGradients((a, w) => tf.conv2d(a, w, 1, 'same')),
    randn([11, 20, 20, 4]),
    randn([5, 5, 4, 2]),
  ));

test('the gradient of a padded average pool matches finite differences', () => {
  const [x, direction, weights] = [randn([1, 4, 5, 2]), randn([1, 4, 5, 2]), randn([1, 4, 5, 2])];
  const f = (a) => tf.sum(tf.mul(tf.avgPool(a, 3, 1, 'same'), weights));
  const difference = tf.sub(f(tf.add(x, direction)), f(x)); // exact, as f is linear
  expect(tf.sum(tf.mul(tf.grad(f)(x), direction)).arraySync()).toBeCloseTo(
    difference.arraySync(),
    4,
  );
});

test('gather and segment sums', () => {
  const indices = randint([900], 70);
  expectAsPlain(
    (table, rows) => [tf.gather(table, indices), tf.unsortedSegmentSum(rows, indices, 70)],
    randn([70, 130]),
    randn([900, 130]),
  );
});

test.each(['exp', 'log', 'tanh', 'sqrt', 'floor', 'ceil'])(
  '%s is within 4 units in the last place',
  (name) => {
    const sizes = Array.from({ length: 5000 }, (_, i) => 1.037 ** (i - 2600));
    const x = new Float32Array([
      ...sizes,
      ...sizes.map((size) => -size),
      0,
      Infinity,
      -Infinity,
      NaN,
    ]);
    const actual = tf[name](tf.tensor(x)).dataSync();
    const wrong = [...x].filter((value, i) => {
      const expected = Math.fround(Math[name](value));
      return (
        !Object.is(actual[i], expected) &&
        !(Math.abs(actual[i] - expected) <= 2 ** -21 * Math.abs(expected) + 2e-38)
      );
    });
    expect(wrong).toEqual([]);
  },
);

test('a long sum does not stall at 2²⁴', () => {
  const x = tf.concat([tf.tensor([2 ** 24]), tf.ones([1e6])]);
  expect(Math.abs(tf.sum(x).arraySync() - (2 ** 24 + 1e6))).toBeLessThan(100);
});

test('values that were read, or lent to a plain kernel, survive the reuse of memory', () => {
  const make = (value) => tf.add(tf.zeros([64]), value);
  const [read, lent] = [make(1), make(2)];
  const values = read.dataSync();
  const [piece] = tf.split(tf.topk(lent, 64).values, 2);
  tf.dispose([read, lent]);
  [make(8), make(9)].forEach((tensor) => tensor.dispose());
  expect([new Set(values), values.buffer.byteLength, new Set(piece.dataSync())]).toEqual([
    new Set([1]),
    256,
    new Set([2]),
  ]);
});

test('model.fit learns with no kernel falling back', async () => {
  const model = tf.sequential({
    layers: [
      tf.layers.conv2d({ inputShape: [6, 6, 1], filters: 4, kernelSize: 3, activation: 'relu' }),
      tf.layers.flatten(),
      tf.layers.dense({ units: 1 }),
    ],
  });
  randomise(model, 0.2);
  model.compile({ optimizer: tf.train.adam(0.02), loss: 'meanSquaredError' });
  const x = randn([64, 6, 6, 1]);
  const y = tf.mean(x, [1, 2]);
  lend.mockClear();
  const { history } = await model.fit(x, y, { epochs: 30, shuffle: false, verbose: 0 });
  expect(history.loss.at(-1)).toBeLessThan(history.loss[0] / 5);
  expect(lend).not.toHaveBeenCalled();
});

test('the gradient of tile adds up the repeats', () => {
  const weights = tf.range(0, 24).reshape([4, 6]);
  const gradient = tf.grad((x) => tf.sum(tf.mul(tf.tile(x, [2, 3]), weights)))(tf.ones([2, 2]));
  expect(gradient.arraySync()).toEqual([
    [48, 54],
    [84, 90],
  ]);
});
