import * as tf from '@tensorflow/tfjs';
import { clippedGrad } from '../../../lib/mechanisms/clipping';
import { key } from '../../../lib/base/random';
import { flat, norm, randn, randomise, relativeError } from './reference';

const L = tf.layers;
const WIDTH = 20000;

/** A clipper whose gradient is the sum over the batch of what `perturb` makes of each example. */
function probe(perturb, options = {}) {
  const w = tf.variable(tf.zeros([1, 1, WIDTH]));
  const clip = clippedGrad((x) => tf.sum(tf.mul(perturb(x), w)), {
    variables: [w],
    clipNorm: 1e6,
    key: key(1),
    ...options,
  });
  return (count) => flat(clip(tf.ones([count, 1, WIDTH])).grads);
}
const inTraining = (layer) => (x) => layer.apply(x, { training: true });
function moments(values) {
  const mean = values.reduce((a, b) => a + b) / values.length;
  return { mean, variance: norm(values.map((value) => value - mean)) ** 2 / values.length };
}

// On an input of 1, with rate p = 0.2. Alpha dropout gives a·1 + b or a·α′ + b.
const limit = -1.7580993408473766;
const gain = (0.8 * (1 + 0.2 * limit ** 2)) ** -0.5;
test.each([
  ['tf.dropout', (x) => tf.dropout(x, 0.2), 1, 0.25],
  ['dropout', inTraining(L.dropout({ rate: 0.2, seed: 3 })), 1, 0.25],
  ['spatialDropout1d', inTraining(L.spatialDropout1d({ rate: 0.2 })), 1, 0.25],
  ['gaussianDropout', inTraining(L.gaussianDropout({ rate: 0.2 })), 1, 0.25],
  ['gaussianNoise', inTraining(L.gaussianNoise({ stddev: 0.7 })), 1, 0.49],
  [
    'alphaDropout',
    inTraining(L.alphaDropout({ rate: 0.2 })),
    0.8 * gain,
    0.16 * (gain * (1 - limit)) ** 2,
  ],
])('%s draws afresh for each example and step', (_, perturb, mean, variance) => {
  const sum = probe(perturb);
  const [first, second] = [sum(8), sum(8)];
  expect(moments(first).mean / 8).toBeCloseTo(mean, 1);
  // Draws shared by the examples would give 64 times the variance, and by the steps a difference of 0.
  expect(moments(first).variance / (8 * variance)).toBeCloseTo(1, 1);
  expect(
    moments(first.map((value, i) => value - second[i])).variance / (16 * variance),
  ).toBeCloseTo(1, 1);
});

test('the draws follow the key, whatever the chunk size, and are secret without one', () => {
  const run = (options) => probe((x) => tf.dropout(x, 0.5), options)(5);
  expect(run({ chunkSize: 1 })).toEqual(run({ chunkSize: 4 }));
  expect(run({ key: key(2) })).not.toEqual(run());
  expect(run({ key: undefined })).not.toEqual(run({ key: undefined }));
});

test('a batch too large to draw for at once still has independent draws', () => {
  const { mean, variance } = moments(probe((x) => tf.dropout(x, 0.5))(900));
  expect(mean / 900).toBeCloseTo(1, 2);
  expect(variance / 900).toBeCloseTo(1, 1);
});

test('outside training the layers do nothing, and after a trace they are TensorFlow.js’s own again', () => {
  const layer = L.gaussianNoise({ stddev: 1 });
  expect(new Set(probe((x) => layer.apply(x))(2))).toEqual(new Set([2]));
  expect(
    moments(flat([layer.apply(tf.zeros([1, WIDTH]), { training: true })])).variance,
  ).toBeCloseTo(1, 0);
});

const dropping = {
  units: 6,
  dropout: 0.3,
  recurrentDropout: 0.3,
  recurrentInitializer: 'glorotUniform',
};
test.each([
  ['lstm', () => L.lstm({ ...dropping, inputShape: [4, 5] })],
  ['gru', () => L.gru({ ...dropping, inputShape: [4, 5] })],
  ['a bare cell', () => L.rnn({ cell: L.simpleRNNCell(dropping), inputShape: [4, 5] })],
])('recurrent dropout in %s differs between examples and steps', (_, layer) => {
  const model = tf.sequential({ layers: [layer()] });
  const loss = (x) => tf.sum(model.apply(x, { training: true }));
  const clip = clippedGrad(loss, {
    variables: randomise(model),
    clipNorm: 1,
    key: key(1),
    unsafeStatistics: true,
  });
  const same = tf.tile(randn([1, 4, 5]), [4, 1, 1]);
  const [first, second] = [clip(same), clip(same)];
  expect(new Set(first.unsafeStatistics.losses).size).toBe(4);
  expect(relativeError(flat(first.grads), flat(second.grads))).toBeGreaterThan(0.1);
});
