// A whole program, as a user would run it, that ends at its first private step.
import * as tf from '@tensorflow/tfjs';
import { train } from 'hushgrad';

const layers = [512, 256, 10].map((units, i) =>
  tf.layers.dense({
    units,
    activation: i < 2 ? 'relu' : 'linear',
    inputShape: i ? undefined : [784],
  }),
);
await train(
  tf.sequential({ layers }),
  { x: tf.ones([2560, 784]), y: tf.zeros([2560], 'int32') },
  {
    loss: 'softmaxCrossEntropy',
    optimizer: tf.train.sgd(0.1),
    batchSize: 256,
    epochs: 10,
    privacy: { epsilon: 3, delta: 1e-5, clipNorm: 1 },
    onStep: () => {
      console.log(1024 * process.resourceUsage().maxRSS);
      process.exit();
    },
  },
);
