import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as tf from '@tensorflow/tfjs';
import { train } from '../../../lib/training';
import { expectClose } from '../closeness';
import { linearModel, points, settings, stoppingAt } from '../problem';

const dense = (units, more = {}) =>
  tf.layers.dense({ units, useBias: false, kernelInitializer: 'zeros', ...more });
const oneLayer = (units) => tf.sequential({ layers: [dense(units, { inputShape: [1] })] });
const column = (...values) => tf.tensor2d(values, [values.length, 1]);

/** The sum of the records' contributions to one noiseless step, for weights that start at 0. */
async function gradient(
  model,
  data,
  { records = data.x.shape[0], clipNorm = 1e6, ...changes } = {},
) {
  const options = { optimizer: tf.train.sgd(records), batchSize: records, steps: 1, ...changes };
  await train(model, data, settings({ ...options, privacy: { noiseMultiplier: 0, clipNorm } }));
  const weights = model.variables ?? model.getWeights();
  return weights.flatMap((weight) => [...weight.dataSync()].map((value) => -value));
}

describe('classWeight', () => {
  const sigmoid = { loss: 'sigmoidCrossEntropy', classWeight: { 0: 1, 1: 4 } };

  test('is applied after clipping, as a share of the largest', async () => {
    // The gradients are 50 and −50, and both are clipped to 1.
    const data = { x: column(100, 100), y: column(0, 1) };
    expectClose(await gradient(oneLayer(1), data, { ...sigmoid, clipNorm: 1 }), [1 / 4 - 1]);
  });

  test('takes its bound from the options, though no row has the heaviest class', async () => {
    expectClose(await gradient(oneLayer(1), { x: column(1), y: column(0) }, sigmoid), [0.5 / 4]);
  });

  test('gives a soft label the mean weight, and no class none', async () => {
    const data = { x: column(1, 1, 1), y: column(0.75, -1, NaN) };
    expectClose(await gradient(oneLayer(1), data, sigmoid), [(-0.25 * 3.25) / 4]);
  });

  test.each([
    ['integer', Int32Array.of(0, 2, 9)],
    ['one-hot', tf.oneHot([0, 2, 9], 3)],
  ])('reads %s labels, and gives a class that is left out the weight 1', async (_, y) => {
    const result = await gradient(
      oneLayer(3),
      { x: column(1, 1, 1), y },
      { classWeight: { 2: 0.5 } },
    );
    expectClose(result, [-2 / 3 + 1 / 6, 1 / 3 + 1 / 6, 1 / 3 - 1 / 3]);
  });

  test.each([[{ 1: 4 }], [[{ 1: 4 }, null]]])(
    'weighs only the output with classes: %j',
    async (classWeight) => {
      const input = tf.input({ shape: [1] });
      const model = tf.model({
        inputs: input,
        outputs: [dense(1).apply(input), dense(1).apply(input)],
      });
      const data = { x: column(1, 3), y: [column(1, 0), column(1, 1)] };
      const loss = ['sigmoidCrossEntropy', 'meanSquaredError'];
      expectClose(await gradient(model, data, { loss, classWeight }), [
        (4 * -0.5 + 1.5) / 4,
        (-2 - 6) / 4,
      ]);
    },
  );

  test('holds for users with one row each, whose clip would otherwise undo it', async () => {
    const data = { x: column(100, 100), y: column(0, 1), userIds: ['a', 'b'] };
    expectClose(await gradient(oneLayer(1), data, { ...sigmoid, clipNorm: 1 }), [1 / 4 - 1]);
  });

  test('of 30 to 1 finds most of 3% positives, which an unweighted run misses', async () => {
    const rows = 8000;
    const y = new Int32Array(rows).map((_, row) => Number(row % 100 < 3));
    const x = tf.randomNormal([rows, 4], 0, 1, 'float32', 5).add(column(...y).mul(0.7));
    async function recall(classWeight) {
      const model = tf.sequential({ layers: [dense(1, { inputShape: [4], useBias: true })] });
      const sizes = { datasetSize: rows, batchSize: 400, steps: 150 };
      const options = { ...sizes, loss: 'sigmoidCrossEntropy', optimizer: tf.train.adam(0.05) };
      const privacy = { noiseMultiplier: 1.2, delta: 1e-5 };
      await train(model, { x, y }, settings({ ...options, classWeight, privacy }));
      const logits = model.predict(x).dataSync();
      const share = (label) =>
        y.filter((own, row) => own === label && logits[row] > 0).length /
        y.filter((own) => own === label).length;
      return { found: share(1), falseAlarms: share(0) };
    }
    const weighted = await recall({ 0: 1, 1: 30 });
    expect(weighted.found).toBeGreaterThan(0.6);
    expect(weighted.falseAlarms).toBeLessThan(0.4);
    expect((await recall(undefined)).found).toBeLessThan(0.1);
  });

  test.each([
    [{ classWeight: [1, 30] }, /object from class numbers/],
    [{ classWeight: new Map([[0, 1]]) }, /object from class numbers/],
    [{ classWeight: {} }, /object from class numbers/],
    [{ classWeight: { yes: 2 } }, /key 'yes'/],
    [{ classWeight: { 1: -1 } }, /classWeight\[1\]/],
    [{ classWeight: { 1: NaN } }, /classWeight\[1\]/],
    [{ classWeight: { 2: 3 } }, /class 2.*0 to 1/],
    [{ classWeight: { 0: 0, 1: 0 } }, /learn nothing/],
    [{ classWeight: [{ 1: 2 }, null] }, /1 output/],
    [{ classWeight: [null] }, /1 output/],
    [{ maxSampleWeight: 2 }, /data has none/],
    [{ maxSampleWeight: 0 }, /maxSampleWeight must/],
  ])('refuses %j', async (options, message) => {
    await expect(train(linearModel(), points(64), settings(options))).rejects.toThrow(message);
  });

  test('refuses several labels in a row', async () => {
    const data = { x: column(1), y: tf.tensor2d([[1, 0]]) };
    await expect(gradient(oneLayer(2), data, sigmoid)).rejects.toThrow(
      /2 labels for each.*sampleWeight/,
    );
  });
});

describe('sampleWeight', () => {
  const squared = { loss: 'meanSquaredError', maxSampleWeight: 4 };
  // The gradients are −2, −20, −200 and so on.
  const x = column(1, 10, 100, 1000, 10_000);
  const y = tf.ones([5, 1]);
  const sampleWeight = Float32Array.of(2, 9, 0, -1, NaN);

  test('is held within its public bound, and applied after clipping', async () => {
    const data = { x, y, sampleWeight };
    expectClose(await gradient(oneLayer(1), data, squared), [-1 - 20]);
    expectClose(await gradient(oneLayer(1), data, { ...squared, clipNorm: 1 }), [-0.5 - 1]);
  });

  test('has the bound 1 by default, and says so whatever the data holds', async () => {
    const warn = jest.spyOn(process, 'emitWarning').mockImplementation(() => {});
    const data = { x: column(1), y: column(1), sampleWeight: column(0.25) };
    expectClose(await gradient(oneLayer(1), data, { loss: 'meanSquaredError' }), [-0.5]);
    expect(warn.mock.calls).toEqual([
      [expect.stringMatching(/above 1 counts as 1/), expect.anything()],
    ]);
    warn.mockRestore();
  });

  test('multiplies classWeight', async () => {
    const data = { x: column(1), y: column(0), sampleWeight: column(2) };
    const options = { loss: 'sigmoidCrossEntropy', classWeight: { 1: 5 }, maxSampleWeight: 4 };
    expectClose(await gradient(oneLayer(1), data, options), [0.5 / 5 / 2]);
  });

  test('comes from a source, goes with a mask, and goes with views', async () => {
    const get = (indices) => ({
      x: tf.gather(x, indices).expandDims(1).tile([1, 2, 1]),
      y: tf.gather(y, indices),
      mask: Float32Array.from(indices, (row) => Number(row !== 1)),
      sampleWeight: Float32Array.from(indices, (row) => sampleWeight[row]),
    });
    const options = { ...squared, records: 5, views: 2, chunkSize: 2 };
    expectClose(await gradient(oneLayer(1), { length: 5, get }, options), [-1]);
  });

  test('goes with rows of different lengths', async () => {
    const model = tf.sequential({ layers: [dense(1, { inputShape: [null, 1] })] });
    const offsets = [0, 1, 4];
    const data = {
      x: { values: Float32Array.of(1, 10, 20, 30), offsets },
      y: { values: Float32Array.of(1, 1, 1, 1), offsets },
      sampleWeight: Float32Array.of(2, 1),
    };
    expectClose(await gradient(model, data, { ...squared, records: 2, maxLength: 12 }), [-1 - 10]);
  });

  test.each([
    [{ x, y, sampleWeight: tf.ones([5, 2]) }, /one number for each row.*use mask/],
    [{ x, y, sampleWeight: tf.ones([4]) }, /sampleWeight has 4 rows/],
    [{ x, y, sampleWeights: sampleWeight }, /sampleWeights/],
    [
      { length: 5, get: () => ({ x: column(1), y: column(1) }), sampleWeight },
      /Return it from get/,
    ],
  ])('is refused in the wrong form', async (data, message) => {
    await expect(gradient(oneLayer(1), data, { ...squared, records: 5 })).rejects.toThrow(message);
  });

  test('is not for validation', async () => {
    const validation = { ...points(4), sampleWeight: tf.ones([4]), public: true };
    await expect(train(linearModel(), points(64), settings({ validation }))).rejects.toThrow(
      /sampleWeight/,
    );
  });
});

test('a checkpoint knows the weights, in the options and in the data', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'weights-'));
  const run = (weight, changes) =>
    train(
      linearModel(),
      { ...points(64), sampleWeight: tf.fill([64], weight) },
      settings({
        checkpoint: { path: join(folder, 'run') },
        classWeight: { 1: 2 },
        maxSampleWeight: 2,
        ...changes,
      }),
    );
  await run(1, stoppingAt(2));
  await expect(run(1, { classWeight: { 1: 3 } })).rejects.toThrow(/classWeight was/);
  await expect(run(1, { maxSampleWeight: 3 })).rejects.toThrow(/maxSampleWeight was 2/);
  await expect(run(2)).rejects.toThrow(/data/);
  expect((await run(1)).report.steps).toBe(24);
  rmSync(folder, { recursive: true });
});

test('100 users of 20 rows, each with one id outside the embedding, lose only that row', async () => {
  const layer = { inputDim: 3, outputDim: 1, inputLength: 1, embeddingsInitializer: 'zeros' };
  const model = tf.sequential({ layers: [tf.layers.embedding(layer), tf.layers.flatten()] });
  const data = {
    x: new Int32Array(2000).map((_, row) => (row % 20 === 0 ? 3 : row % 2)),
    y: tf.ones([2000]),
    userIds: Array.from({ length: 2000 }, (_, row) => Math.floor(row / 20)),
  };
  const result = await gradient(model, data, { loss: 'meanSquaredError', records: 100 });
  expectClose(result, [-2 * 900, -2 * 1000, 0], 2);
});
