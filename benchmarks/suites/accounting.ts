import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  calibrate,
  compose,
  dpsgd,
  type DpProcess,
  epsilonBudget,
  identity,
} from '../../lib/accounting';
import { measure, type Measurement, type Suite } from '../harness/suite';

interface Phase {
  noiseMultiplier: number;
  sampleRate: number;
  steps: number;
  truncatedBatchSize?: number;
  datasetSize?: number;
}

const discretization = 1e-4;

const reference = join(__dirname, '../../test/privacy/accounting/fixtures/reference-epsilons.json');
const cases: { name: string; phases: Phase[]; delta: number }[] = JSON.parse(
  readFileSync(reference, 'utf8'),
).cases;
const queries = cases.map(({ name, phases, delta }) => ({ name, phases, delta, discretization }));

const calibration = {
  name: 'epsilon-3',
  epsilon: 3,
  delta: 1e-5,
  sampleRate: 0.01,
  steps: 1000,
  min: 0.5,
  max: 10,
  tolerance: 1e-4,
  discretization,
};

function run({ noiseMultiplier, steps, ...sampling }: Phase): DpProcess {
  return dpsgd.poisson(dpsgd.gaussian(noiseMultiplier), sampling).repeat(steps);
}

/** One call in a fresh process. Loading the addon is left out, as the peers' imports are. */
function cold(call: () => number): Promise<Measurement> {
  identity().epsilonAt(0.5);
  return measure(call);
}

const peers = [
  { name: 'dp_accounting', script: 'accounting.py' },
  { name: 'opake', script: 'accounting.py' },
];

const epsilonSuite: Suite<(typeof queries)[number]> = {
  name: 'accounting',
  description: 'One ε query on a grid of 1e-4, cold: the first in a fresh process.',
  workloads: queries,
  contestants: [
    {
      name: 'hushgrad',
      run: ({ phases, delta, discretization }) =>
        cold(() => compose(...phases.map(run)).epsilonAt(delta, { discretization })),
    },
    ...peers,
  ],
  rounds: 3,
  valueName: 'ε',
  geometricMean: true,
  outsideMean: ['gaussian'],
};

const calibrationSuite: Suite<typeof calibration> = {
  name: 'accounting-calibration',
  description: 'σ in [0.5, 10] for ε = 3, δ = 1e-5, rate 0.01 and 1000 steps, to 1e-4, cold.',
  workloads: [calibration],
  contestants: [
    {
      name: 'hushgrad',
      run: ({ epsilon, delta, sampleRate, steps, min, max, tolerance, discretization }) =>
        cold(
          () =>
            calibrate(
              epsilonBudget(epsilon, delta),
              (noiseMultiplier) => run({ noiseMultiplier, sampleRate, steps }),
              { min, max, tolerance },
              { discretization },
            ).param,
        ),
    },
    ...peers,
  ],
  rounds: 3,
  valueName: 'σ',
};

export const suites: Suite[] = [epsilonSuite, calibrationSuite];
