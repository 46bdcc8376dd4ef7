// Rows of different lengths, models for them, and one private step as a loop over unpadded rows.
import * as tf from '@tensorflow/tfjs';
import { key } from '../../lib/base/random';
import { train } from '../../lib/training';
import { onBackend } from '../mechanisms/clipping/reference';
import './problem';

export const VOCABULARY = 11;
export const scattered = (seed, i) => Math.sin((seed + 0.37) * 12.9898 + i * i * 0.7853 + i);

/** Tokens from 1. */
export const sentence = (length, seed = length) =>
  Array.from({ length }, (_, i) => 1 + Math.floor(Math.abs(scattered(seed, i)) * 9.99));

/** `rows` hold numbers, or arrays of numbers. */
export function lists(rows, Type = Int32Array) {
  const offsets = [0];
  for (const row of rows) offsets.push(offsets.at(-1) + row.length);
  return { values: Type.from(rows.flat(2)), offsets: Int32Array.from(offsets) };
}

export const variablesOf = (...shapes) =>
  shapes.map((shape, seed) =>
    tf.tidy(() =>
      tf.variable(
        tf.tensor(
          Float32Array.from(
            { length: tf.util.sizeFromShape(shape) },
            (_, i) => 0.6 * scattered(seed, i),
          ),
          shape,
        ),
      ),
    ),
  );

/** x of shape [1, T, m] times w. */
export const project = (x, w) => tf.matMul(x.reshape([-1, w.shape[0]]), w).expandDims(0);

/** Attention under a mask, read at the first token. Its inputs are tokens and the mask. */
export function encoder(dropout = 0) {
  const variables = variablesOf([VOCABULARY, 4], [64, 4], [4, 4], [4, 3]);
  const [table, positions, w, head] = variables;
  return {
    variables,
    apply([ids, mask], { training } = {}) {
      const h = tf.gather(table, ids).add(positions.slice(0, ids.shape[1]));
      const bias = mask.toFloat().sub(1).mul(1e9).expandDims(1);
      const scores = tf.matMul(project(h, w), h, false, true).add(bias);
      const first = tf.matMul(tf.softmax(scores), h).slice([0, 0], [1, 1]).reshape([1, 4]);
      return tf.matMul(training && dropout ? tf.dropout(first, dropout) : first, head);
    },
  };
}

/** A classifier of tokens, which `pool` takes from [1, T, 4] to [1, 4]. */
export function pooled(pool) {
  const variables = variablesOf([VOCABULARY, 4], [4, 3]);
  const apply = (ids) => tf.matMul(pool(tf.gather(variables[0], ids), ids), variables[1]);
  return { variables, apply };
}

export const encoderData = (rows) => ({
  x: [lists(rows), lists(rows.map((row) => row.map(() => 1)))],
  y: Int32Array.from(rows, (row) => row.length % 3),
});

export const trainedOf = (model): tf.Variable[] =>
  model.variables ?? model.trainableWeights.map((weight) => weight.read());
export const valuesOf = (model) => trainedOf(model).flatMap((variable) => [...variable.dataSync()]);

export const CLIP_NORM = 0.7;

/** The clipped sum that one step of `train` takes over all `records` records. It leaves the weights be. */
export async function stepOf(model, data, records, options = {}) {
  let sum, statistics;
  class Recording extends tf.Optimizer {
    static className = 'Recording';
    learningRate = 1;
    getConfig = () => ({ learningRate: 1 });
    applyGradients(grads) {
      const own = trainedOf(model).map(({ name }) => grads[name]);
      sum = own.flatMap((grad) => [...grad.dataSync()]);
    }
  }
  const run = await train(model, data, {
    loss: 'softmaxCrossEntropy',
    optimizer: new Recording(),
    batchSize: records,
    steps: 1,
    key: key(3),
    progress: false,
    privacy: { noiseMultiplier: 0, delta: 1e-3, clipNorm: CLIP_NORM },
    unsafeStatistics: true,
    onStep: ({ unsafeStatistics }) => (statistics = unsafeStatistics),
    ...options,
  });
  return { sum: sum.map((value) => value * records), statistics, run };
}

/** TensorFlow.js gives each element of a tie, as of a repeated token, the whole gradient of a maximum. */
function withSharedTies(fn) {
  const stock = tf.getGradient('Max');
  const gradFunc = (dy, saved, attrs) => {
    const wins = stock.gradFunc(tf.onesLike(dy), saved, attrs).x();
    const count = wins.sum(attrs.reductionIndices, true);
    return { x: () => stock.gradFunc(dy, saved, attrs).x().div(count) };
  };
  tf.registerGradient({ ...stock, gradFunc });
  try {
    fn();
  } finally {
    tf.registerGradient(stock);
  }
}

/** Each record is a list of losses, whose gradients are added and then clipped. */
export function loopOver(model, records: (() => tf.Tensor)[][]) {
  const variables = trainedOf(model);
  const sum = valuesOf(model).fill(0);
  const [losses, norms] = [[], []];
  const loop = () => {
    for (const rows of records) {
      if (rows.length === 0) {
        losses.push(NaN);
        norms.push(0);
        continue;
      }
      tf.tidy(() => {
        const total = () => tf.addN(rows.map((loss) => loss().reshape([]))) as tf.Scalar;
        const { value, grads } = tf.variableGrads(total, variables);
        const flat = variables.flatMap((own) => [
          ...(grads[own.name] ?? tf.zerosLike(own)).dataSync(),
        ]);
        const norm = Math.hypot(...flat);
        flat.forEach((entry, i) => (sum[i] += entry * Math.min(1, CLIP_NORM / norm)));
        losses.push(value.dataSync()[0]);
        norms.push(norm);
      });
    }
  };
  onBackend('cpu', () => withSharedTies(loop));
  return { sum, losses, norms };
}

export const ints = (row) => tf.tensor([row], undefined, 'int32');

/** The mean over the positions, if there are any. */
export const crossEntropy = (logits, labels) =>
  tf
    .logSoftmax(logits.reshape([-1, logits.shape.at(-1)]))
    .mul(tf.oneHot(tf.tensor1d([labels].flat(), 'int32'), logits.shape.at(-1)))
    .sum(1)
    .mean()
    .neg();
