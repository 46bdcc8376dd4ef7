import {
  bandMfStrategy,
  bltStrategy,
  inverseColumn,
  resolveStrategy,
} from '../../lib/privacy/strategies';
import { measure, type Measurement, type Suite } from '../harness/suite';

interface Setting {
  name: string;
  steps: number;
  minSep: number;
  maxParticipations: number;
  /** Absent for a BLT. */
  bands?: number;
}

const once = { minSep: 1, maxParticipations: 1 };
const workloads: Setting[] = [
  { name: 'bandmf-500-16', steps: 500, bands: 16, ...once },
  { name: 'bandmf-1000-10', steps: 1000, bands: 10, ...once },
  { name: 'bandmf-15624-64', steps: 15624, bands: 64, ...once },
  { name: 'blt-5000-5x', steps: 5000, minSep: 1000, maxParticipations: 5 },
  { name: 'blt-10000-1x', steps: 10000, ...once },
];

async function optimise({
  steps,
  minSep,
  maxParticipations,
  bands,
}: Setting): Promise<Measurement> {
  const run = { steps, minSep, maxParticipations };
  const strategy = bands ? bandMfStrategy({ bands }) : bltStrategy({ maxBuffers: 10 });
  // Loads the addon, which is left out as the peer's imports are.
  bltStrategy().coefficients({ steps: 2 });
  const { millis } = await measure(() => resolveStrategy(strategy, run));
  let prefix = 0;
  const error = inverseColumn(resolveStrategy(strategy, run)).reduce(
    (sum, value, j) => sum + (prefix += value) ** 2 * (bands ? 1 - j / steps : 1),
    0,
  );
  return { millis, value: error * strategy.sensitivity(run) ** 2 };
}

const suite: Suite<Setting> = {
  name: 'strategies',
  description:
    "Optimising a strategy for prefix sums, in float64: our first call against the peer's second. The error is the mean over steps for BandMF and the largest for BLT, times the squared sensitivity.",
  workloads,
  contestants: [
    { name: 'hushgrad', run: optimise },
    { name: 'jax_privacy', script: 'strategies.py' },
  ],
  valueName: 'error',
  geometricMean: true,
};

export const suites: Suite[] = [suite];
