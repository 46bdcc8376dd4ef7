// A linear model on fixed scattering features, which is more accurate than a CNN at the same budget
// (Tramèr and Boneh 2021). It needs about 2 GB of memory.
//
//   npx tsx examples/fashion-mnist-scattering.ts [--data DIR]
import { parseArgs } from 'node:util';
import * as tf from '@tensorflow/tfjs';
import { groupNormalization, train } from 'hushgrad';
import { type Images, loadFashionMnist } from './data/fashion-mnist';
import { SCATTERING_SHAPE, scattering } from './models/scattering';
import { main, summary } from './terminal';

const FEATURES = tf.util.sizeFromShape(SCATTERING_SHAPE);
const IMAGES_AT_ONCE = 100;

function features({ x, y }: Images): Images {
  // Each image is normalised by its own statistics; the dataset's would have to be paid for.
  const normalize = groupNormalization({ groups: 27, center: false, scale: false });
  const values = new Float32Array(y.size * FEATURES);
  for (let start = 0; start < y.size; start += IMAGES_AT_ONCE) {
    tf.tidy(() => {
      const images = x.slice(start, Math.min(IMAGES_AT_ONCE, y.size - start));
      values.set((normalize.apply(scattering(images)) as tf.Tensor).dataSync(), start * FEATURES);
    });
  }
  x.dispose();
  return { x: tf.tensor(values, [y.size, FEATURES]), y };
}

main(async () => {
  const { values } = parseArgs({ options: { data: { type: 'string' } } });
  const linear = tf.layers.dense({ inputShape: [FEATURES], units: 10, kernelInitializer: 'zeros' });
  const run = await train(
    tf.sequential({ layers: [linear] }),
    features(loadFashionMnist('train', values.data)),
    {
      loss: 'softmaxCrossEntropy',
      optimizer: tf.train.momentum(16, 0.9),
      datasetSize: 60_000,
      batchSize: 8192,
      epochs: 40,
      privacy: { epsilon: 3, delta: 1e-5, clipNorm: 0.1 },
      weightAverage: { decay: 0.95 },
      validation: {
        ...features(loadFashionMnist('t10k', values.data)),
        public: true,
        everySteps: 50,
      },
    },
  );
  console.log(summary(run));
});
