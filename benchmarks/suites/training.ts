import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import * as tf from '@tensorflow/tfjs';
import { DEFAULT_DIRECTORY, loadFashionMnist } from '../../examples/data/fashion-mnist';
import { cnn } from '../../examples/models/cnn';
import { train } from '../../lib';
import { measure, type Suite, type Workload } from '../harness/suite';

const epoch: Suite<Workload & { directory: string; batchSize: number }> = {
  name: 'epoch',
  description:
    'One epoch of the cnn on Fashion-MNIST with Poisson sampling, 1024 a batch, after one to warm up.',
  workloads: [
    { name: 'fashion-mnist', directory: DEFAULT_DIRECTORY, batchSize: 1024, modesOf: 'cnn' },
  ],
  contestants: [
    {
      name: 'hushgrad',
      run({ directory, batchSize }) {
        const [model, data] = [cnn(), loadFashionMnist('train', directory)];
        const privacy = { noiseMultiplier: 1, delta: 1e-5, clipNorm: 1 };
        const options = {
          loss: 'softmaxCrossEntropy',
          optimizer: tf.train.sgd(0.001),
          batchSize,
          epochs: 1,
          privacy,
        } as const;
        return measure(() => train(model, data, options), { warmups: 1, runs: 2 });
      },
    },
    { name: 'opacus', script: 'epoch.py' },
  ],
};

const firstStep: Suite = {
  name: 'first-step',
  description:
    'From the start of a process to its first private step of the mlp, with σ calibrated to ε = 3.',
  workloads: [{ name: 'mlp' }],
  contestants: [
    {
      name: 'hushgrad',
      async run() {
        let peakBytes = 0;
        const program = join(__dirname, '..', '..', 'benchmarks', 'workloads', 'first-step.mjs');
        const timed = await measure(
          () => void (peakBytes = Number(execFileSync(process.execPath, [program]))),
        );
        return { ...timed, peakBytes };
      },
    },
    { name: 'opacus', script: 'first_step.py' },
  ],
  rounds: 3,
};

export const suites: Suite[] = [epoch, firstStep];
