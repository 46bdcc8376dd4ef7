import * as tf from '@tensorflow/tfjs';
import { train } from '../../../lib';

const L = tf.layers;
const [name, batchSize] = [process.argv[2], Number(process.argv[3])];
const rows = 2 * batchSize;
const [layers, x] = {
  mlp: () => [
    [
      L.dense({ inputShape: [784], units: 512, activation: 'relu' }),
      L.dense({ units: 256, activation: 'relu' }),
    ],
    tf.randomUniform([rows, 784]),
  ],
  embedding: () => [
    [L.embedding({ inputDim: 1e6, outputDim: 8, inputLength: 16 }), L.flatten()],
    tf.randomUniform([rows, 16], 0, 1e6, 'int32'),
  ],
  // The masks of a batch of 16,384 would fill half a gigabyte.
  dropout: () => [
    [L.dense({ inputShape: [8], units: 8192 }), L.dropout({ rate: 0.5 })],
    tf.randomUniform([rows, 8]),
  ],
}[name]();

train(
  tf.sequential({ layers: [...layers, L.dense({ units: 10 })] }),
  { x, y: tf.randomUniform([rows], 0, 10, 'int32') },
  {
    loss: 'softmaxCrossEntropy',
    optimizer: tf.train.momentum(0.1, 0.9),
    batchSize,
    steps: 8,
    privacy: { noiseMultiplier: 1, delta: 1e-5, clipNorm: 1 },
  },
).then(() => console.log(1024 * process.resourceUsage().maxRSS));
