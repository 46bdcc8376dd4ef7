import * as tf from '@tensorflow/tfjs';
import { key } from '../../../lib/base/random';
import { adaptiveClippedGrad, clippedGrad } from '../../../lib/mechanisms/clipping';
import { piecewise } from '../../../lib/mechanisms/clipping/clipper';
import { flat, randn, relativeError, variable } from './reference';

function inPieces(clipper, pieces, whole?) {
  const open = piecewise(clipper).open(whole);
  try {
    for (const piece of pieces) tf.tidy(() => open.add([piece]));
    return open.finish();
  } finally {
    open.dispose();
  }
}

describe('with dropout', () => {
  const w = variable([200]);
  const make = () =>
    clippedGrad((x) => tf.dropout(x, 0.5).mul(w).sum(), {
      variables: [w],
      clipNorm: 100,
      key: key(1),
    });
  const row = tf.ones([1, 200]);

  test('pieces have the masks of their whole batch, and a batch that is dropped leaves no mark', () => {
    const [whole, pieced] = [make(), make()];
    for (let step = 0; step < 2; step++) {
      const dropped = piecewise(pieced).open();
      dropped.add([row]);
      dropped.dispose();
      expect(flat(inPieces(pieced, [row, row.mul(2)], {}).grads)).toEqual(
        flat(whole(tf.concat([row, row.mul(2)])).grads),
      );
    }
  });

  test('no two pieces share masks, within a step or between steps', () => {
    const clipper = make();
    // Each piece's mask is one binary digit of the sum.
    const pieces = [0.5, 1, 2].map((scale) => row.mul(scale));
    const masks = [0, 1].flatMap(() => {
      const sum = flat(inPieces(clipper, pieces).grads) as number[];
      return [1, 2, 4].map((digit) => sum.map((value) => value & digit && 1).join(''));
    });
    expect(new Set(masks).size).toBe(6);
  });
});

test('pieces make one step: one sum, one count and one move of the bound', () => {
  const w = variable([5]);
  const options = {
    variables: [w],
    clipNorm: 2,
    expectedBatchSize: 9,
    secondMoments: true,
    key: key(2),
  };
  const [whole, pieced] = [0, 1].map(() => adaptiveClippedGrad((x) => x.mul(w).sum(), options));
  const x = randn([9, 5]);
  const [expected, actual] = [whole(x), inPieces(pieced, tf.split(x, [2, 6, 1]))];
  expect(relativeError(flat(actual.grads), flat(expected.grads))).toBeLessThan(1e-6);
  expect(
    relativeError(flat(actual.secondMoments.grads), flat(expected.secondMoments.grads)),
  ).toBeLessThan(1e-6);
  expect(actual.sensitivity).toBe(expected.sensitivity);
  expect(pieced.state()).toEqual(whole.state());
});

test('a clipper keeps a bounded number of traces, and makes a dropped one again', () => {
  const [w, scale] = [variable([1]), tf.tensor1d([3])];
  const clipper = clippedGrad((x) => x.sum().mul(scale).mul(w).sum(), {
    variables: [w],
    clipNorm: 100,
  });
  const before = tf.memory().numTensors;
  const heldAfter = (from, to) => {
    for (let length = from; length < to; length++)
      clipper.prepare({ shape: [length], dtype: 'float32' });
    return tf.memory().numTensors - before;
  };
  const held = heldAfter(1, 140);
  expect(held).toBeGreaterThan(0);
  expect(heldAfter(140, 160)).toBe(held);
  tf.tidy(() => expect(flat(clipper(tf.ones([2, 1])).grads)).toEqual([6]));
  clipper.dispose();
  expect(tf.memory().numTensors).toBe(before);
});
