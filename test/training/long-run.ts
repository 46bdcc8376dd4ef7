// Trains for 10,000 steps and prints the memory in use at every thousandth. Needs --expose-gc.
import * as tf from '@tensorflow/tfjs';
import { adam } from '../../lib/mechanisms/optimizers';
import { train } from '../../lib/training';
import { MECHANISMS, dropoutModel, points, settings } from './problem';

const samples: object[] = [];
const options = settings({
  optimizer: adam(),
  datasetSize: 8192,
  batchSize: 256,
  steps: 10000,
  weightAverage: {},
  privacy: MECHANISMS[process.argv[2]],
  onStep({ step }) {
    if (step % 1000 !== 0) return;
    gc!();
    samples.push({ tensors: tf.memory().numTensors, ...process.memoryUsage() });
  },
});
void train(dropoutModel(), points(8192), options).then(() => console.log(JSON.stringify(samples)));
