// How test accuracy depends on the learning rate, for several batch sizes, clip norms and
// mechanisms. It prints the curves behind docs/reference/benchmarks.md#settings.
//
//   OMP_NUM_THREADS=1 npx tsx benchmarks/settings.ts [--data DIR] [--only TEXT]
import { parseArgs } from 'node:util';
import * as tf from '@tensorflow/tfjs';
import { adam, key, sgd, train } from 'hushgrad';
import { bandMfStrategy } from 'hushgrad/accounting';
import { type Images, loadFashionMnist } from '../examples/data/fashion-mnist';

const DATASET_SIZE = 20_000;
const SEEDS = [1, 2, 3];

const optimizers = {
  momentum: (learningRate: number) => sgd({ learningRate, momentum: 0.9 }),
  plain: (learningRate: number) => sgd({ learningRate }),
  adam: (learningRate: number) => adam({ learningRate }),
  tfAdam: (learningRate: number) => tf.train.adam(learningRate),
};

interface Setting {
  optimizer: keyof typeof optimizers;
  batchSize: number;
  clipNorm: number;
  epsilon: number;
  epochs: number;
  /** Of BandMF. Without it the run is DP-SGD. */
  bands?: number;
}

const BASE: Setting = {
  optimizer: 'momentum',
  batchSize: 500,
  clipNorm: 1,
  epsilon: 3,
  epochs: 10,
};
const CHANGES: Partial<Setting>[] = [
  {},
  { bands: 4 },
  { bands: 16 },
  { optimizer: 'plain' },
  { optimizer: 'plain', bands: 16 },
  { optimizer: 'adam' },
  { optimizer: 'adam', bands: 4 },
  { optimizer: 'adam', bands: 16 },
  { optimizer: 'tfAdam' },
  { optimizer: 'tfAdam', bands: 4 },
  { optimizer: 'tfAdam', bands: 16 },
  { epsilon: 1 },
  { epsilon: 1, bands: 16 },
  { batchSize: 50, epochs: 2 },
  { batchSize: 50, epochs: 2, bands: 64 },
  { batchSize: 50, epochs: 2, optimizer: 'adam' },
  { batchSize: 50, epochs: 2, optimizer: 'adam', bands: 64 },
  { batchSize: 50, epochs: 2, epsilon: 8 },
  { batchSize: 50, epochs: 2, epsilon: 8, bands: 64 },
  { batchSize: 125 },
  { batchSize: 2000 },
  { clipNorm: 0.1 },
  { clipNorm: 10 },
  { optimizer: 'adam', clipNorm: 0.1 },
];

/** The first `count` images, halved to 14 × 14 so that a run takes about a second. */
function shrink({ x, y }: Images, count: number): Images {
  return tf.tidy(() => ({
    x: tf.avgPool(x.slice(0, count) as tf.Tensor4D, 2, 2, 'valid').reshape([count, 196]),
    y: y.slice(0, count),
  }));
}

const { values } = parseArgs({ options: { data: { type: 'string' }, only: { type: 'string' } } });
const data = shrink(loadFashionMnist('train', values.data), DATASET_SIZE);
const test = shrink(loadFashionMnist('t10k', values.data), 10_000);

/** Test accuracy in percent, as a mean over the seeds. */
async function accuracy(setting: Setting, learningRate: number): Promise<number> {
  const { batchSize, clipNorm, epsilon, epochs, bands } = setting;
  let sum = 0;
  for (const seed of SEEDS) {
    const kernelInitializer = tf.initializers.glorotUniform({ seed });
    const model = tf.sequential({
      layers: [
        tf.layers.dense({ inputShape: [196], units: 32, activation: 'tanh', kernelInitializer }),
        tf.layers.dense({ units: 10, kernelInitializer }),
      ],
    });
    const optimizer = optimizers[setting.optimizer](learningRate);
    const strategy = bands ? bandMfStrategy({ bands }) : undefined;
    const { validation } = await train(model, data, {
      loss: 'softmaxCrossEntropy',
      optimizer,
      datasetSize: DATASET_SIZE,
      batchSize,
      epochs,
      privacy: { epsilon, delta: 1e-5, clipNorm, strategy },
      validation: { ...test, public: true, everySteps: 1e6 },
      key: key(seed),
      progress: false,
    });
    sum += validation.at(-1)!.accuracy!;
    optimizer.dispose();
    model.dispose();
  }
  return (100 * sum) / SEEDS.length;
}

/** Walks a grid of rates, a factor of √2 apart, until both ends are a point below the best. */
async function sweep(setting: Setting): Promise<[rate: number, accuracy: number][]> {
  const start = { momentum: 0.25, plain: 2, adam: 0.016, tfAdam: 0.016 }[setting.optimizer];
  const scale = /adam/i.test(setting.optimizer) ? 1 : setting.clipNorm;
  const measure = async (rate: number): Promise<[number, number]> => [
    rate,
    await accuracy(setting, rate),
  ];
  const curve = [await measure(start / scale)];
  const nearBest = ([, value]: [number, number]): boolean =>
    value > Math.max(...curve.map(([, other]) => other)) - 1;
  while (nearBest(curve.at(-1)!)) curve.push(await measure(curve.at(-1)![0] * Math.SQRT2));
  while (nearBest(curve[0])) curve.unshift(await measure(curve[0][0] / Math.SQRT2));
  return curve;
}

async function main(): Promise<void> {
  for (const change of CHANGES) {
    const name = JSON.stringify(change);
    if (!name.includes(values.only ?? '')) continue;
    const curve = await sweep({ ...BASE, ...change });
    const cells = curve.map(([rate, value]) => `${rate.toPrecision(2)}: ${value.toFixed(1)}%`);
    console.log(`${name}\n  ${cells.join(', ')}`);
  }
}

void main();
