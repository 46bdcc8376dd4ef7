import type { Measurement, Suite } from '../harness/suite';
import { makeProblem, type StepWorkload } from '../workloads/models';
import { withFlops } from '../workloads/products';
import { compiledStep, eagerStep, privateStep } from '../workloads/steps';

const SMALL: StepWorkload[] = [
  { name: 'logreg', model: 'logreg', batchSize: 256, runs: 4000 },
  { name: 'mlp', model: 'mlp', batchSize: 256, runs: 200 },
  { name: 'cnn', model: 'cnn', batchSize: 256, runs: 150 },
  { name: 'transformer', model: 'transformer', batchSize: 64, runs: 20 },
];

const ours = (workload: StepWorkload): Promise<Measurement> =>
  privateStep(makeProblem(workload), workload);

const step: Suite<StepWorkload> = {
  name: 'step',
  description: 'One private step (clip, add noise, SGD update), and the same step without privacy.',
  workloads: SMALL.map(withFlops),
  contestants: [
    { name: 'hushgrad', run: ours },
    { name: 'opacus', script: 'steps_torch.py' },
    { name: 'opake', script: 'steps_torch.py' },
    { name: 'jax_privacy', script: 'steps_jax.py' },

    { name: 'not private: hushgrad', run: eagerStep },
    { name: 'not private: pytorch', script: 'steps_torch.py' },
  ],
  valueName: 'distance from our sum',
};

const early: Suite<StepWorkload> = {
  name: 'early',
  description: 'The 200 private steps that follow the first clipped sum, with no warm-up.',
  workloads: [{ ...SMALL[0], name: 'logreg-200', runs: 200, warmups: 0, modesOf: 'logreg' }],
  contestants: step.contestants.slice(0, 4),
  rounds: 2,
};

const overhead: Suite<StepWorkload> = {
  name: 'overhead',
  description: 'The private step over an ordinary one that is traced and compiled in the same way.',
  workloads: SMALL.slice(2),
  contestants: [
    { name: 'not private, compiled', run: compiledStep },
    { name: 'private', run: ours },
  ],
  rounds: 3,
};

const growth: Suite<StepWorkload> = {
  name: 'growth',
  description: 'The private step at larger batches, and with ten times the parameters.',
  workloads: [
    { name: 'cnn-2560', model: 'cnn', batchSize: 2560, runs: 12 },
    { name: 'mlp-2560', model: 'mlp', batchSize: 2560, runs: 12 },
    { name: 'mlp-4096', model: 'mlp', batchSize: 4096, runs: 12 },
    { name: 'mlp-wide', model: 'mlp', batchSize: 256, hidden: [2560, 1300], runs: 12 },
    { name: 'transformer-256', model: 'transformer', batchSize: 256, runs: 4 },

    { name: 'transformer-16384', model: 'transformer', batchSize: 16384, runs: 1 },
  ],
  contestants: [{ name: 'hushgrad', run: ours }],
};

export const suites: Suite[] = [step, early, overhead, growth];
