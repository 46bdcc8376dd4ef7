import * as tf from '@tensorflow/tfjs';
import {
  bandMfStrategy,
  bisrStrategy,
  bltStrategy,
  bsrStrategy,
  dpftrl,
  identityStrategy,
  lambdaCgdStrategy,
} from '../../lib/accounting';
import { gaussianNoise, mfGaussianNoise, type Noise } from '../../lib/mechanisms/noise';
import { fillGaussian, indexKey, key } from '../../lib/base/random';
import {
  ballsInBinsSampler,
  bMinSepSampler,
  cyclicPoissonSampler,
  kOutOfTSampler,
  poissonSampler,
  type Sampler,
  sequentialSampler,
} from '../../lib/mechanisms/sampling';
import { measure, type Measurement, type Suite, type Workload } from '../harness/suite';

type Sized = Workload & { size: number };
const sizes: Sized[] = [
  { name: '1M', size: 1e6 },
  { name: '10M', size: 1e7 },
];

const gaussian: Suite<Sized> = {
  name: 'gaussian',
  description:
    'Standard float32 Gaussians into an existing array: ours from ChaCha20, against torch.randn.',
  workloads: sizes,
  contestants: [
    {
      name: 'hushgrad',
      run({ size }) {
        const [secret, values] = [key(), new Float32Array(size)];
        let step = 0;
        return measure(() => fillGaussian(indexKey(secret, step++), values), {
          warmups: 5,
          runs: 30,
        });
      },
    },
    { name: 'torch.randn', script: 'gaussian.py' },
  ],
};

const STRATEGIES = {
  'BandMF, 8 bands': () => bandMfStrategy({ bands: 8 }),
  'BSR, 8 bands': () => bsrStrategy({ bandwidth: 8 }),
  'BISR, 8 bands': () => bisrStrategy({ bandwidth: 8 }),
  'BLT, 3 buffers': () => bltStrategy({ maxBuffers: 3 }),
  'λ-CGD': () => lambdaCgdStrategy({ lambda: 0.9 }),
};
const participation = { steps: 1000, minSep: 100, maxParticipations: 10 };

function timeNoise(noise: Noise, { size }: Sized): Promise<Measurement> {
  const clipped = {
    grads: { w: tf.zeros([size]) },
    sensitivity: 1,
    groups: [{ names: ['w'], sensitivity: 1 }],
    adaptive: false,
  };
  return measure(() => tf.tidy(() => void noise.add(clipped)), { warmups: 9, runs: 7 });
}

const noise: Suite<Sized> = {
  name: 'noise',
  description: 'Adding one step of noise to that many parameters, once the buffers are full.',
  workloads: sizes,
  contestants: [
    {
      name: 'independent',
      run: (workload) => timeNoise(gaussianNoise({ noiseMultiplier: 1 }), workload),
    },
    ...Object.entries(STRATEGIES).map(([name, strategy]) => ({
      name,
      run: (workload: Sized) =>
        timeNoise(
          mfGaussianNoise({ process: dpftrl.mfGaussian(1, strategy(), participation) }),
          workload,
        ),
    })),
  ],
};

type Run = Workload & { steps: number };
const [datasetSize, sampleRate, epoch] = [1e7, 1e-3, 1000];
const banded = (): ReturnType<typeof dpftrl.mfGaussian> =>
  dpftrl.mfGaussian(1, bsrStrategy({ bandwidth: 8 }));
const SAMPLERS: Record<string, (steps: number) => Sampler> = {
  Poisson: (steps) => poissonSampler({ datasetSize, sampleRate, steps }),
  'truncated Poisson': (steps) =>
    poissonSampler({ datasetSize, sampleRate, steps, truncatedBatchSize: 10_100 }),
  'k out of t': (t) => kOutOfTSampler({ datasetSize, k: t / epoch, t }),
  'cyclic Poisson': (steps) =>
    cyclicPoissonSampler({
      datasetSize,
      process: dpftrl.poisson(banded(), { sampleRate: 8 * sampleRate, steps }),
    }),
  'balls in bins': (steps) =>
    ballsInBinsSampler({
      datasetSize,
      process: dpftrl.ballsInBins(banded(), { bins: epoch, steps }),
    }),
  'b-min-sep': (steps) =>
    bMinSepSampler({
      datasetSize,
      process: dpftrl.bMinSep(banded(), { participationRate: sampleRate, steps }),
    }),
  sequential: (steps) =>
    sequentialSampler({
      datasetSize,
      process: dpftrl.mfGaussian(1, identityStrategy(), { steps, minSep: epoch }),
    }),
};

const samplers: Suite<Run> = {
  name: 'samplers',
  description: 'Every batch of a run over 10 million records, 10,000 a batch, set-up included.',
  workloads: [
    { name: '1000-steps', steps: 1000 },
    { name: '10000-steps', steps: 10_000 },
  ],
  contestants: Object.entries(SAMPLERS).map(([name, make]) => ({
    name,
    // Ten times the steps, for one sampler that draws at each step and one that deals once.
    skips: ({ steps }: Run) => steps > epoch && !['Poisson', 'balls in bins'].includes(name),
    run: ({ steps }: Run) =>
      measure(() => {
        let drawn = 0;
        for (const batch of make(steps)) drawn += batch.length;
        return drawn / steps;
      }),
  })),
  valueName: 'mean batch',
};

export const suites: Suite[] = [gaussian, noise, samplers];
