import * as tf from '@tensorflow/tfjs';
import { UnsupportedModelError } from '../../lib/base/errors';
import { type Loss, type TrainingData, train } from '../../lib/training';
import { expectClose } from './closeness';
import { type Changes, dropoutModel, linearModel, points, settings, weightsOf } from './problem';

const ROWS = 6;
const normal = (seed: number, ...shape: number[]): tf.Tensor =>
  tf.randomNormal([ROWS, ...shape], 0, 1, 'float32', seed);

/** One noiseless step on the whole of the data. */
function fullBatch(loss: Loss | Loss[], clipNorm: number, changes: Changes = {}) {
  const privacy = { noiseMultiplier: 0, clipNorm };
  return settings({ loss, batchSize: ROWS, steps: 1, privacy, ...changes });
}

/** The weights after such a step, from gradients taken one example at a time. */
function byLoop(model: tf.LayersModel, loss: (row: number) => tf.Scalar, bound: number): number[] {
  const variables = model.getWeights(true) as tf.Variable[];
  const weights = variables.flatMap((variable) => [...variable.dataSync()]);
  for (let row = 0; row < ROWS; row++) {
    const { grads } = tf.variableGrads(() => loss(row), variables);
    const gradient = variables.flatMap(({ name }) => [...grads[name].dataSync()]);
    const scale = Math.min(1, bound / Math.hypot(...gradient));
    gradient.forEach((value, index) => (weights[index] -= (0.5 * scale * value) / ROWS));
  }
  return weights;
}

test('several inputs and outputs match a loop over examples', async () => {
  const inputs = [tf.input({ shape: [3] }), tf.input({ shape: [2] })];
  const hidden = tf.layers
    .dense({ units: 4, activation: 'tanh' })
    .apply(tf.layers.concatenate().apply(inputs));
  const outputs = [
    tf.layers.dense({ units: 1, activation: 'sigmoid' }).apply(hidden),
    tf.layers.dense({ units: 2 }).apply(hidden),
  ] as tf.SymbolicTensor[];
  const model = tf.model({ inputs, outputs });
  const x = [normal(1, 3), normal(2, 2)];
  const y = [normal(3, 1).greater(0).toFloat(), normal(4, 2)];
  const expected = byLoop(
    model,
    (row) => {
      const [chance, value] = model.apply(x.map((input) => input.slice(row, 1))) as tf.Tensor[];
      const first = tf.losses.logLoss(y[0].slice(row, 1), chance);
      return first.add(tf.losses.meanSquaredError(y[1].slice(row, 1), value));
    },
    1,
  );
  await train(model, { x, y }, fullBatch(['sigmoidCrossEntropy', 'meanSquaredError'], 1));
  expectClose(weightsOf(model), expected);
});

test.each(['mask', 'labels', 'maskZero'])('padding by %s matches a loop', async (way) => {
  const model = tf.sequential({
    layers: [
      tf.layers.embedding({
        inputDim: 5,
        outputDim: 3,
        inputLength: 4,
        maskZero: way === 'maskZero',
      }),
      tf.layers.dense({ units: 5 }),
    ],
  });
  const lengths = [1, 2, 3, 4, 2, 1];
  const table = (at: (row: number, place: number) => number, padding: number): tf.Tensor =>
    tf.tensor2d(lengths.map((n, row) => [0, 1, 2, 3].map((i) => (i < n ? at(row, i) : padding))));
  const x = table((row, place) => 1 + ((row + place * place) % 4), 0);
  const y = table((row, place) => (row * place) % 5, way === 'labels' ? -1 : 3);
  const expected = byLoop(
    model,
    (row) => {
      const logits = (model.apply(x.slice(row, 1)) as tf.Tensor).slice([0, 0], [1, lengths[row]]);
      const labels = tf.oneHot(y.slice([row, 0], [1, lengths[row]]).toInt(), 5);
      return tf.logSoftmax(logits).mul(labels).sum().div(-lengths[row]);
    },
    0.8,
  );
  const data: TrainingData = way === 'mask' ? { x, y, mask: table(() => 1, 0) } : { x, y };
  await train(model, data, fullBatch('softmaxCrossEntropy', 0.8));
  expectClose(weightsOf(model), expected);
});

test('regularisers pull as they do in fit, and are not clipped', async () => {
  const build = (): tf.Sequential => {
    const kernelRegularizer = tf.regularizers.l1l2({ l1: 0.05, l2: 0.1 });
    const layer = { units: 2, inputShape: [3], kernelInitializer: 'ones', kernelRegularizer };
    return tf.sequential({ layers: [tf.layers.dense(layer)] });
  };
  const [ours, theirs, tight] = [build(), build(), build()];
  const data = { x: normal(1, 3), y: normal(2, 2) };
  theirs.compile({ optimizer: tf.train.sgd(0.5), loss: 'meanSquaredError' });
  await theirs.trainOnBatch(data.x, data.y);
  await train(ours, data, fullBatch('meanSquaredError', 1000));
  expectClose(weightsOf(ours), weightsOf(theirs));
  await train(tight, data, fullBatch('meanSquaredError', 1e-9));
  expectClose(weightsOf(tight).slice(0, 6), Array(6).fill(1 - 0.5 * 0.25));
});

test('constraints hold after every step', async () => {
  const layer = tf.layers.dense({ units: 2, inputShape: [4], kernelConstraint: 'nonNeg' });
  const model = tf.sequential({ layers: [layer] });
  const least: number[] = [];
  const onStep = (): number => least.push(Math.min(...weightsOf(model).slice(0, 8)));
  await train(model, points(64), settings({ onStep }));
  expect(Math.min(...least)).toBeCloseTo(0, 20);
});

test('frozen layers stay as they are, batch normalisation and regularisers included', async () => {
  const frozen = [
    tf.layers.dense({ units: 3, inputShape: [4], kernelRegularizer: 'l1l2', trainable: false }),
    tf.layers.batchNormalization({ trainable: false }),
  ];
  const head = tf.layers.dense({ units: 2 });
  const model = tf.sequential({ layers: [...frozen, head] });
  const values = (layers: tf.layers.Layer[]): number[] =>
    layers.flatMap((layer) => layer.getWeights()).flatMap((weight) => [...weight.dataSync()]);
  const before = [values(frozen), values([head])];
  await train(model, points(64), settings());
  expect(values(frozen)).toEqual(before[0]);
  expect(values([head])).not.toEqual(before[1]);
});

test('batch normalisation that learns is refused by name', async () => {
  const model = linearModel();
  model.add(tf.layers.batchNormalization({ name: 'statistics' }));
  const attempt = train(model, points(64), settings());
  await expect(attempt).rejects.toThrow(UnsupportedModelError);
  await expect(attempt).rejects.toThrow(/statistics/);
});

test('dropout is on while training, also in a nested model', async () => {
  const after = async (seed: number): Promise<number[]> => {
    const model = tf.sequential({ layers: [dropoutModel()] });
    const options = fullBatch('softmaxCrossEntropy', 1, { key: seed ? undefined : settings().key });
    await train(model, points(ROWS), options);
    return weightsOf(model);
  };
  expect(await after(0)).toEqual(await after(0));
  expect(await after(0)).not.toEqual(await after(1));
});

test('a trained model saves as any other, loads plainly, and trains again', async () => {
  const save = async (model: tf.LayersModel): Promise<tf.io.ModelArtifacts> => {
    let saved!: tf.io.ModelArtifacts;
    await model.save(
      tf.io.withSaveHandler(async (artifacts) => {
        saved = artifacts;
        return { modelArtifactsInfo: tf.io.getModelArtifactsInfoForJSON(artifacts) };
      }),
    );
    return saved;
  };
  const model = dropoutModel();
  model.add(tf.layers.activation({ activation: 'softmax' }));
  const before = await save(model);
  await train(model, points(64), settings());
  const after = await save(model);
  expect({ ...after, weightData: null }).toEqual({ ...before, weightData: null });

  const loaded = await tf.loadLayersModel(tf.io.fromMemory(after));
  expect(weightsOf(loaded)).toEqual(weightsOf(model));
  await train(model, points(64), settings());
  await train(loaded, points(64), settings());
  expect(weightsOf(loaded)).toEqual(weightsOf(model));
});

test.each([
  [{}, /tf.LayersModel or/],
  [{ variables: [], apply: (x: tf.Tensor) => x }, /no trainable variables/],
  [{ variables: [tf.scalar(1)], apply: (x: tf.Tensor) => x }, /not a variable/],
  [tf.sequential(), /no layers/],
])('what is no model is refused (%#)', async (model, message) => {
  await expect(train(model as never, points(64), settings())).rejects.toThrow(message);
});
