// Logistic regression with DP-FTRL, put together from its parts.
import * as tf from '@tensorflow/tfjs';
import {
  bandMfStrategy,
  calibrate,
  dpftrl,
  type DpProcess,
  epsilonBudget,
} from 'hushgrad/accounting';
import { clippedGrad, cyclicPoissonSampler, mfGaussianNoise } from 'hushgrad/dpftrl';

const [datasetSize, batchSize, steps, bands] = [2000, 64, 500, 16];
const label = (x: tf.Tensor): tf.Tensor =>
  tf.greater(
    tf.matMul(
      x,
      [1, 0.5, 0, 0, 0, 0, 0, 0, 0, 0].map((w) => [w]),
    ),
    0,
  );
const x = tf.randomNormal([datasetSize, 10]);
const y = tf.cast(label(x), 'float32');

// One process describes the whole run. The sampler and the noise are both made from it.
const strategy = bandMfStrategy({ bands });
const sampleRate = (bands * batchSize) / datasetSize;
const runAt = (sigma: number): DpProcess =>
  dpftrl.poisson(dpftrl.mfGaussian(sigma, strategy), { sampleRate, steps });
const { param: sigma, achieved } = calibrate(epsilonBudget(3, 1e-5), runAt, { min: 0.5, max: 20 });
const process = runAt(sigma);

const [weights, bias] = [tf.variable(tf.zeros([10, 1])), tf.variable(tf.zeros([1]))];
const logits = (features: tf.Tensor): tf.Tensor => tf.add(tf.matMul(features, weights), bias);
const clip = clippedGrad(
  (features, target) => tf.losses.sigmoidCrossEntropy(target, logits(features)),
  {
    variables: [weights, bias],
    clipNorm: 1,
    normalizeBy: batchSize,
  },
);
const noise = mfGaussianNoise({ process });
const optimizer = tf.train.sgd(0.1);

for (const indices of cyclicPoissonSampler({ process, datasetSize })) {
  tf.tidy(() =>
    optimizer.applyGradients(noise.add(clip(tf.gather(x, indices), tf.gather(y, indices))).grads),
  );
}

const fresh = tf.randomNormal([20_000, 10]);
const [accuracy] = tf.mean(tf.equal(tf.greater(logits(fresh), 0), label(fresh))).dataSync();
console.log(`σ = ${sigma.toFixed(3)} gives ε = ${achieved.toFixed(3)} at δ = 1e-5`);
console.log(`Test accuracy: ${(100 * accuracy).toFixed(2)}%`);
