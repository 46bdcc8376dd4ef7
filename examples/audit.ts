// Audits one training run. The labels are random, so whatever the network learns is memorised.
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import * as tf from '@tensorflow/tfjs';
import { key, plan } from 'hushgrad';
import { coinFlip, lossScores, oneRun, plotScores, plotTradeOff } from 'hushgrad/auditing';
import { main } from './terminal';

const POINTS = 500;
const DELTA = 1e-5;

main(async () => {
  const { values: flags } = parseArgs({ options: { out: { type: 'string', default: 'out' } } });

  const x = tf.randomNormal([POINTS, 10], 0, 1, 'float32', 1);
  const y = tf.randomUniform([POINTS, 1], 0, 1, 'float32', 2).round();
  const dense = (units: number, seed: number, more = {}): tf.layers.Layer =>
    tf.layers.dense({ units, kernelInitializer: tf.initializers.glorotUniform({ seed }), ...more });
  const model = tf.sequential({
    layers: [dense(64, 3, { inputShape: [10], activation: 'relu' }), dense(1, 4)],
  });
  const variables = model.trainableWeights.map((weight) => weight.read() as tf.Variable);
  const loss = (point: tf.Tensor, label: tf.Tensor): tf.Scalar =>
    tf.losses.sigmoidCrossEntropy(label, model.apply(point) as tf.Tensor);

  // Every point is a canary, and a coin decides whether it is trained on.
  const flip = coinFlip({ datasetSize: POINTS, canaries: POINTS, key: key(1) });
  const reference = lossScores(loss, [x, y], { flip });

  // The rate, 64 / 250, and the divisor come from the expected size, never from the coins.
  const run = plan({
    datasetSize: flip.expectedTrainSize,
    records: flip.trainIndices.length,
    batchSize: 64,
    steps: 781,
    privacy: { noiseMultiplier: 0.5, clipNorm: 1, delta: DELTA },
    key: key(2),
  });
  const clip = run.clippedGrad(loss, { variables });
  const optimizer = tf.train.sgd(0.5);
  for (const sampled of run.sampler) {
    tf.tidy(() => {
      const rows = sampled.map((position) => flip.trainIndices[position]);
      const { grads } = run.noise.add(clip(tf.gather(x, rows), tf.gather(y, rows)));
      optimizer.applyGradients(grads as Record<string, tf.Variable>);
    });
  }

  const estimate = oneRun(lossScores(loss, [x, y], { flip, reference }), flip);
  const { low, high } = estimate.attackAucInterval({ key: key(3) });
  const show = (name: string, value: number, note = ''): void =>
    console.log(`${name.padEnd(36)}${value.toFixed(2).padStart(7)}${note}`);
  console.log(`${flip.inIndices.length} canaries in, ${flip.outIndices.length} out; δ = ${DELTA}`);
  show('Theoretical ε (upper bound)', run.epsilon);
  show('Audited ε, if the curve is Gaussian', estimate.epsilonAt(DELTA));
  show('Audited ε, for any mechanism', estimate.epsDelta().epsilonAt(DELTA));
  show('Attack AUC', estimate.attackAuc(), `  (95%: ${low.toFixed(2)} to ${high.toFixed(2)})`);

  await mkdir(flags.out, { recursive: true });
  const plots = {
    'audit-scores.svg': await plotScores(estimate),
    'audit-trade-off.svg': await plotTradeOff(estimate, run.process),
  };
  for (const [name, svg] of Object.entries(plots)) {
    await writeFile(join(flags.out, name), svg);
    console.log(`Wrote ${join(flags.out, name)}`);
  }
});
