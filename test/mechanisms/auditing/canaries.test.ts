import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { canaryScores, coinFlip, gradientScores, lossScores, oneRun } from '../../../lib/auditing';
import '../../../lib/tfjs/backends';
import { HushgradError } from '../../../lib/base/errors';
import { key } from '../../../lib/base/random';

type Refusal = [words: string, call: () => unknown];

function expectRefusal(...[words, call]: Refusal) {
  expect(call).toThrow(HushgradError);
  expect(call).toThrow(words);
}

describe('coinFlip', () => {
  test('splits canaries from the candidates, and trains on all but the out ones', () => {
    const pool = fc.uniqueArray(fc.nat(49), { minLength: 1, maxLength: 50 });
    const property = fc.property(pool, fc.nat(), (candidates, seed) => {
      const canaries = 1 + (seed % candidates.length);
      const flip = coinFlip({ datasetSize: 50, canaries, candidates, key: key(seed) });
      const both = [...flip.inIndices, ...flip.outIndices].sort((a, b) => a - b);
      expect([...flip.canaryIndices]).toEqual(both);
      expect(new Set(both).size).toBe(canaries);
      expect(candidates).toEqual(expect.arrayContaining(both));
      const rest = [...Array(50).keys()].filter((index) => !flip.outIndices.includes(index));
      expect([...flip.trainIndices]).toEqual(rest);
      expect(Math.abs(flip.expectedTrainSize - (50 - canaries / 2))).toBeLessThanOrEqual(0.5);
    });
    fc.assert(property, { seed: 1 });
  });

  test('chooses uniformly, with independent coins rather than equal halves', () => {
    const flips = Array.from({ length: 2000 }, (_, seed) =>
      coinFlip({ datasetSize: 40, canaries: 20, key: key(seed) }),
    );
    for (let index = 0; index < 40; index++) {
      const times = flips.filter(({ inIndices }) => inIndices.includes(index)).length;
      expect(Math.abs(times - 500)).toBeLessThan(4 * Math.sqrt(2000 * 0.25 * 0.75));
    }
    const variance = flips.reduce((sum, flip) => sum + (flip.inIndices.length - 10) ** 2, 0) / 2000;
    expect(Math.abs(variance - 5)).toBeLessThan(0.6);
  });

  test('repeats with a key, and not without one', () => {
    const flip = (seed?: number) =>
      coinFlip({ datasetSize: 200, canaries: 200, key: seed ? key(seed) : undefined });
    expect(flip(1)).toEqual(flip(1));
    expect(flip()).not.toEqual(flip());
  });

  test.each<Refusal>([
    ['canaries must', () => coinFlip({ datasetSize: 5, canaries: 6 })],
    ['candidates', () => coinFlip({ datasetSize: 5, canaries: 3, candidates: [0, 1] })],
    ['more than once', () => coinFlip({ datasetSize: 5, canaries: 1, candidates: [1, 1] })],
    ['candidates[1]', () => coinFlip({ datasetSize: 5, canaries: 1, candidates: [1, 5] })],
    ['candidates[0]', () => coinFlip({ datasetSize: 5, canaries: 1, candidates: [0.5] })],
    ['datasetSize', () => coinFlip({ datasetSize: 2 ** 32 + 5, canaries: 1 })],
    ['no option', () => coinFlip({ datasetSize: 5, canaries: 1, seed: 1 } as never)],
  ])('refuses: %s', expectRefusal);
});

describe('canaryScores', () => {
  const flip = { inIndices: [7, 2], outIndices: [4] };

  test('joins scores, references and coins by index, whatever their order', () => {
    const reference = canaryScores([1, 2, 3], [4, 7, 2]);
    const estimate = oneRun(canaryScores([70, 20, 40], [7, 2, 4], { reference }), flip);
    expect([[...estimate.inScores], [...estimate.outScores]]).toEqual([[17, 68], [39]]);
  });

  const scores = canaryScores([1, 2, 3], [2, 4, 7]);
  test.each<Refusal>([
    ['Canary 4 is missing', () => oneRun(canaryScores([1, 2], [2, 7]), flip)],
    ['Index 5', () => oneRun(canaryScores([1, 2, 3, 4], [2, 4, 5, 7]), flip)],
    ['more than once', () => canaryScores([1, 2], [2, 2])],
    ['more than once', () => oneRun({ values: [1, 2, 3], indices: [2, 2, 4] } as never, flip)],
    ['canary 4', () => canaryScores([1, NaN], [2, 4])],
    ['canary 2', () => canaryScores([Infinity], [2])],
    ['canary 2', () => canaryScores(['1'] as never, [2])],
    ['canary 2', () => canaryScores([1e308], [2], { reference: canaryScores([-1e308], [2]) })],
    ['2 values and 1 indices', () => canaryScores([1, 2], [2])],
    [
      'missing from reference',
      () => canaryScores([1, 2, 3, 4], [2, 4, 7, 8], { reference: scores }),
    ],
    ['in reference', () => canaryScores([1], [2], { reference: scores })],
    ['canaryScores(values, indices)', () => oneRun([1, 2, 3] as never, flip)],
    ['both sides', () => oneRun(scores, { inIndices: [2, 4, 7], outIndices: [] })],
    ['more than once', () => oneRun(scores, { inIndices: [2, 4], outIndices: [4, 7] })],
    ['coinFlip()', () => oneRun(scores, undefined as never)],
  ])('refuses: %s', expectRefusal);
});

describe('scores from a model', () => {
  const x = tf.randomNormal([40, 3], 0, 1, 'float32', 1);
  const y = tf.randomNormal([40, 2], 0, 1, 'float32', 2);
  const flip = coinFlip({ datasetSize: 40, canaries: 25, key: key(1) });
  const kernelInitializer = tf.initializers.glorotUniform({ seed: 3 });
  const model = tf.sequential({
    layers: [
      tf.layers.dense({ units: 8, inputShape: [3], activation: 'tanh', kernelInitializer }),
      tf.layers.dropout({ rate: 0.5 }),
      tf.layers.dense({ units: 2, kernelInitializer }),
    ],
  });
  const variables = model.trainableWeights.map((weight) => weight.read() as tf.Variable);
  const loss = (input: tf.Tensor, target: tf.Tensor): tf.Scalar =>
    (model.apply(input) as tf.Tensor).sub(target).square().sum();

  test('equal a loop over the canaries, and leave no tensor behind', () => {
    const before = tf.memory().numTensors;
    const losses = lossScores(loss, [x, y], { flip });
    const gradients = gradientScores(loss, [x, y], { flip, variables });
    expect(tf.memory().numTensors).toBe(before);
    expect([...losses.indices]).toEqual([...flip.canaryIndices]);
    flip.canaryIndices.forEach((index, i) => {
      const one = () => loss(x.slice(index, 1), y.slice(index, 1));
      const { value, grads } = tf.variableGrads(one, variables);
      const squared = tf.addN(Object.values(grads).map((grad) => grad.square().sum()));
      expect(losses.values[i] / value.dataSync()[0]).toBeCloseTo(-1, 4);
      expect(gradients.values[i] / squared.dataSync()[0]).toBeCloseTo(-1, 3);
    });
  });

  test('subtract the reference', () => {
    const reference = lossScores(loss, [x, y], { flip });
    const { values } = lossScores((a, b) => loss(a, b).add(2), [x, y], { flip, reference });
    for (const value of values) expect(value).toBeCloseTo(-2, 4);
  });

  test('keep their order across batches', () => {
    const wide = tf
      .range(0, 40)
      .reshape([40, 1])
      .tile([1, 2 ** 18]);
    const { values } = lossScores((row) => row.max().neg(), [wide], { flip });
    expect([...values]).toEqual([...flip.canaryIndices]);
    wide.dispose();
  });

  test.each<Refusal>([
    ['whole dataset', () => lossScores(loss, [x.slice(0, 9), y.slice(0, 9)], { flip })],
    ['list of tensors', () => lossScores(loss, x as never, { flip })],
    ['one number', () => lossScores((a) => a, [x], { flip })],
    ['finite', () => lossScores(loss, [x, y.div(0)], { flip })],
    ['finite', () => gradientScores(loss, [x, y.div(0)], { flip, variables })],
    ['variables', () => gradientScores(loss, [x, y], { flip } as never)],
    ['flip', () => lossScores(loss, [x, y], {} as never)],
  ])('refuse: %s', expectRefusal);
});
