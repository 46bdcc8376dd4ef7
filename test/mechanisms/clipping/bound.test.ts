import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { autoClippedGrad, clippedGrad } from '../../../lib/mechanisms/clipping';
import {
  addUp,
  distance,
  flat,
  norm,
  randn,
  onBackend,
  relativeError,
  variable,
} from './reference';

describe('the bound', () => {
  const magnitude = fc.integer({ min: -22, max: 19 }).map((exponent) => 10 ** exponent);

  test('holds for one example at any scale of either factor', () => {
    const w = variable([70, 90]);
    const losses = (a, b) =>
      tf.sum(tf.mul(tf.matMul(tf.reshape(a, [-1, 70]), w), tf.reshape(b, [-1, 90])));
    const clippers = new Map(
      [1e-6, 0.1, 1, 1000].map((clipNorm) => [
        clipNorm,
        clippedGrad(losses, { variables: [w], clipNorm }),
      ]),
    );
    fc.assert(
      fc.property(
        magnitude,
        magnitude,
        fc.constantFrom(1, 3, 30),
        fc.constantFrom(...clippers),
        (left, right, positions, [clipNorm, clip]) =>
          tf.tidy(
            () =>
              norm(
                flat(
                  clip(
                    tf.mul(randn([1, positions, 70]), left),
                    tf.mul(randn([1, positions, 90]), right),
                  ).grads,
                ),
              ) <= clipNorm,
          ),
      ),
      { seed: 1, numRuns: 400 },
    );
  });

  test('holds, and is nearly reached, when two large terms almost cancel', () => {
    const w = variable([64, 64]);
    const clip = clippedGrad((a, b) => tf.sum(tf.mul(tf.matMul(tf.squeeze(a, [0]), w), b)), {
      variables: [w],
      clipNorm: 1,
    });
    for (let trial = 0; trial < 20; trial++) {
      const [a, b] = [tf.add(randn([64]), 3000), randn([64])];
      const near = tf.add(a, randn([64], 0.5));
      const size = norm(
        flat(clip(tf.stack([a, near]).expandDims(), tf.stack([b, tf.neg(b)]).expandDims()).grads),
      );
      expect(size).toBeLessThanOrEqual(1);
      expect(size).toBeGreaterThan(0.99);
    }
  });

  // Equal gradients round the same way every time, and one more record deals the chunks out anew.
  const sums = {
    dense: [[40, 8], (x, w) => tf.sum(tf.matMul(tf.tile(x, [1, 40]), w))],
    'formed in full': [[7], (x, w) => tf.sum(tf.mul(x, w))],
    embedding: [[500, 3], (x, w) => tf.sum(tf.mul(x, tf.gather(w, tf.cast(x, 'int32'))))],
    split: [
      [40, 8],
      (x, w) =>
        tf.sum(tf.addN(tf.split(w, 2, 1).map((half) => tf.matMul(tf.tile(x, [1, 40]), half)))),
    ],
  };
  test.each(Object.keys(sums))(
    'covers the rounding of a long sum of equal gradients: %s',
    (kind) => {
      const [shape, loss] = sums[kind];
      const w = variable(shape);
      for (const count of [64, 1024, 4096, 15872, 16384]) {
        const clip = clippedGrad((x) => loss(x, w), {
          variables: [w],
          clipNorm: 0.1,
          normalizeBy: count,
        });
        const [without, withIt] = [count, count + 1].map((size) => clip(tf.fill([size, 1], 1.7)));
        expect(distance(flat(without.grads), flat(withIt.grads))).toBeLessThanOrEqual(
          withIt.sensitivity,
        );
        expect(withIt.sensitivity * count).toBeLessThan(0.101);
      }
    },
  );

  test('holds when a record of huge terms that cancel could absorb its neighbours', () => {
    const w = variable([96, 96]);
    const loss = (a, b) => tf.sum(tf.mul(tf.matMul(tf.squeeze(a, [0]), w), b));
    const clip = clippedGrad(loss, {
      variables: [w],
      clipNorm: 1,
      normalizeBy: 200,
      chunkSize: 512,
    });
    const [a, b] = [tf.ones([400, 3, 96]), tf.ones([400, 3, 96])];
    const chosen = [
      [1e7, 0, 1e7],
      [1, 0, -1],
    ].map((signs) => tf.tile(tf.tensor(signs, [1, 3, 1]), [1, 1, 96]));
    const without = clip(a, b);
    for (const at of [1, 85, 170]) {
      const withIt = clip(
        ...[a, b].map((x, i) => tf.concat([x.slice(0, at), chosen[i], x.slice(at)])),
      );
      expect(distance(flat(without.grads), flat(withIt.grads))).toBeLessThanOrEqual(
        without.sensitivity,
      );
    }
  });

  test('holds for a loss that normalises over its batch axis, since that axis has one example', () => {
    const w = variable([3, 3]);
    const loss = (x) => tf.sum(tf.square(tf.div(tf.matMul(x, w), tf.sum(tf.abs(x)))));
    const clip = clippedGrad(loss, { variables: [w], clipNorm: 0.1 });
    const [x, other] = [randn([6, 3]), randn([1, 3], 1000)];
    const separately = addUp([flat(clip(x).grads), flat(clip(other).grads)]);
    expect(relativeError(flat(clip(tf.concat([x, other])).grads), separately)).toBeLessThan(1e-6);
  });
});

describe.each(['native', 'cpu'])('factors far apart in size, on the %s backend', (backend) => {
  const sums = (make, options, x, y) =>
    onBackend(backend, () => {
      const w = tf.variable(tf.zeros([2, 1]));
      const loss = (x, y) => tf.sum(tf.squaredDifference(tf.matMul(x, w), y));
      const clip = make(loss, { variables: [w], secondMoments: true, ...options });
      const { grads, secondMoments } = clip(tf.tensor([x]), tf.tensor([[y]]));
      return [flat(grads), flat(secondMoments.grads), secondMoments.sensitivity];
    });

  test('zero times a factor whose square overflows is zero', () => {
    const [first, second] = sums(autoClippedGrad, { clipNorm: 5 }, [0, 0], 1e18);
    expect([norm(first), norm(second)]).toEqual([0, 0]);
  });

  test('a square that would be subnormal keeps its precision', () => {
    for (let feature = 1e19; feature < 1.8e19; feature += 1e18) {
      const options = { clipNorm: 0.01, normalizeBy: 256 };
      const [, [square], sensitivity] = sums(clippedGrad, options, [feature, 0], 0.25);
      expect(square).toBeLessThanOrEqual(sensitivity);
      expect(square / (0.01 ** 2 / 256)).toBeCloseTo(1 - 2 ** -14, 5);
    }
  });
});
