import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { clippedGrad } from '../../../lib/mechanisms/clipping';
import { inOrder } from '../../../lib/compiler/graph/traversal';
import { trace } from '../../../lib/tfjs/tracing/trace';
import { flat, onBackend, randint } from '../../mechanisms/clipping/reference';

const tiled = (reps) => tf.grad((x) => tf.tile(x, reps));

async function slicesOn(backend) {
  const { kernels } = await tf.profile(() => onBackend(backend, () => tiled([50])(tf.ones([2]))));
  return kernels.filter(({ name }) => name === 'Slice').length;
}

test("native takes no slice for each repeat, and cpu keeps TensorFlow.js's way", async () => {
  expect([await slicesOn('native'), await slicesOn('cpu')]).toEqual([0, 50]);
});

test.each(['native', 'cpu'])('a trace on %s does not grow with the repeats', (backend) => {
  const sizeFor = (reps) => {
    const spec = { shape: [2], dtype: 'float32' };
    const gradient = tf.grad((x) => tf.square(tf.tile(x, [reps])));
    return onBackend(backend, () => inOrder(trace(([x]) => [gradient(x)], [spec]).outputs).length);
  };
  expect(sizeFor(60)).toBe(sizeFor(3));
});

test("its first and second derivatives are TensorFlow.js's", () => {
  const axis = fc.tuple(fc.integer({ min: 1, max: 3 }), fc.integer({ min: 1, max: 3 }));
  const property = fc.property(fc.array(axis, { minLength: 1, maxLength: 4 }), (axes) => {
    const [shape, reps] = [0, 1].map((i) => axes.map((pair) => pair[i]));
    const x = randint(shape, 5).toFloat();
    const weights = randint(tf.tile(x, reps).shape, 5).toFloat();
    const first = tf.grad((y) => tf.mul(tf.square(tf.tile(y, reps)), weights));
    const [once] = onBackend('cpu', () => [first(x)]);
    // The function is quadratic and has no cross terms.
    const twice = onBackend('cpu', () => first(tf.onesLike(x)));
    expect(flat([first(x), tf.grad(first)(x)])).toEqual(flat([once, twice]));
  });
  fc.assert(property, { seed: 5, numRuns: 20 });
});

test('it takes any rank, and an empty tensor', () => {
  expect(flat([tiled([2, 1, 3, 1, 2])(tf.ones([1, 2, 1, 1, 1]))])).toEqual([12, 12]);
  expect(tiled([2, 3])(tf.ones([0, 2])).shape).toEqual([0, 2]);
});

test('a gradient that the user registered wins, eagerly and in a private step', () => {
  const original = tf.getGradient('Tile');
  const gradFunc = (_, [x]) => ({ x: () => tf.fill(x.shape, 7) });
  tf.registerGradient({ ...original, gradFunc });
  try {
    expect(flat([tiled([3])(tf.ones([2]))])).toEqual([7, 7]);
    const w = tf.variable(tf.ones([2]));
    const loss = (x) => tf.add(tf.sum(tf.tile(w, [3])), tf.sum(x));
    const { grads } = clippedGrad(loss, { variables: [w], clipNorm: 100 })(tf.ones([1, 1]));
    expect(flat(grads)).toEqual([7, 7]);
  } finally {
    tf.registerGradient(original);
  }
});
