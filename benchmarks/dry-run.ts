// Compares dryRun's estimates with real runs: npx tsx benchmarks/dry-run.ts [NAME...]
// Each is made in a process of its own, so that neither finds the other's programs or memory.
import { execFileSync } from 'node:child_process';
import * as tf from '@tensorflow/tfjs';
import { type TrainOptions, type TrainingData, adam, dryRun, train } from '../lib';
import { bandMfStrategy } from '../lib/privacy/strategies';
import { pattern } from './workloads/models';

const ROWS = 5000;
const { dense, conv2d, maxPooling2d, flatten, embedding, globalAveragePooling1d } = tf.layers;
const y = Int32Array.from({ length: ROWS }, (_, row) => row % 10);
const images = (): TrainingData => ({ x: pattern(784 * ROWS, 1), y });
const privacy = { epsilon: 3, delta: 1e-5, clipNorm: 1 };
const wide = (units: number): tf.layers.Layer[] => [
  dense({ units, inputShape: [784], activation: 'relu', kernelInitializer: 'ones' }),
];

type Case = [hidden: tf.layers.Layer[], TrainingData, Partial<TrainOptions>];
const CASES: Record<string, () => Case> = {
  logistic: () => [[tf.layers.inputLayer({ inputShape: [784] })], images(), { steps: 15_000 }],
  perceptron: () => [wide(1024), images(), { steps: 400, weightAverage: {} }],
  banded: () => [
    wide(4096),
    images(),
    { steps: 100, privacy: { ...privacy, strategy: bandMfStrategy({ bands: 8 }) } },
  ],
  convolutional: () => [
    [
      conv2d({ filters: 16, kernelSize: 5, inputShape: [28, 28, 1], activation: 'tanh' }),
      maxPooling2d({ poolSize: 2 }),
      conv2d({ filters: 32, kernelSize: 3, activation: 'tanh' }),
      flatten(),
    ],
    images(),
    { steps: 250 },
  ],
  users: () => [
    [embedding({ inputDim: 20_000, outputDim: 32, inputLength: 40 }), globalAveragePooling1d({})],
    {
      x: Int32Array.from(pattern(40 * ROWS, 2), (value) => 20_000 * value),
      y,
      userIds: y.map((_, row) => row % 1000),
    },
    { steps: 600, datasetSize: 1000, maxRowsPerUser: 5 },
  ],
};

async function measure(name: string, real: boolean): Promise<[seconds: number, bytes: number]> {
  const [hidden, data, own] = CASES[name]();
  const model = tf.sequential({ layers: [...hidden, dense({ units: 10 })] });
  const common = { optimizer: adam(), datasetSize: ROWS, batchSize: 128, privacy, progress: false };
  const options: TrainOptions = { loss: 'softmaxCrossEntropy', ...common, ...own };
  if (!real) {
    const { seconds, bytes } = await dryRun(model, data, options);
    return [seconds.total, bytes.state + bytes.step];
  }
  const [start, before] = [performance.now(), process.memoryUsage.rss()];
  await train(model, data, options);
  return [(performance.now() - start) / 1000, 1024 * process.resourceUsage().maxRSS - before];
}

const names = process.argv.slice(2);
if (names[0] === '--one') {
  void measure(names[1], names[2] === 'real').then((found) => console.log(JSON.stringify(found)));
} else {
  const rows = (names.length > 0 ? names : Object.keys(CASES)).map((name) => {
    const [estimated, real] = ['dry', 'real'].map((kind): number[] => {
      const command = [...process.execArgv, __filename, '--one', name, kind];
      return JSON.parse(execFileSync(process.execPath, command, { encoding: 'utf8' }));
    });
    return {
      name,
      'estimated s': +estimated[0].toFixed(1),
      'real s': +real[0].toFixed(1),
      'estimated MiB added': Math.round(estimated[1] / 2 ** 20),
      'resident MiB added': Math.round(real[1] / 2 ** 20),
    };
  });
  console.table(rows);
}
