import { bandMfStrategy, dpftrl, type DpProcess, lambdaCgdStrategy } from '../../lib/accounting';
import { measure, type Suite } from '../harness/suite';

const query = { delta: 1e-5, mcResolution: 1e-5, mcFailureProbability: 1e-6 };
const workloads = [
  { name: 'balls-in-bins', noiseMultiplier: 2, lambda: 0.9, bins: 100, steps: 400, ...query },
  { name: 'b-min-sep', noiseMultiplier: 1, bands: 8, participationRate: 0.02, steps: 64, ...query },
] as const;

type Run = (typeof workloads)[number];

function processOf(run: Run): DpProcess {
  const { noiseMultiplier, steps } = run;
  if (run.name === 'balls-in-bins') {
    const noise = dpftrl.mfGaussian(noiseMultiplier, lambdaCgdStrategy({ lambda: run.lambda }));
    return dpftrl.ballsInBins(noise, { bins: run.bins, steps });
  }
  const noise = dpftrl.mfGaussian(noiseMultiplier, bandMfStrategy({ bands: run.bands }));
  return dpftrl.bMinSep(noise, { participationRate: run.participationRate, steps });
}

const suite: Suite<Run> = {
  name: 'monte-carlo',
  description:
    'One ε query at δ = 1e-5 and confidence 1 − 1e-6, cold. Balls in bins: λ-CGD with λ = 0.9, 100 bins, 4 epochs, σ = 2. b-min-sep: BandMF with 8 bands, rate 0.02, 64 steps, σ = 1.',
  workloads,
  contestants: [
    {
      name: 'hushgrad',
      run(run) {
        const { delta, mcResolution, mcFailureProbability } = run;
        const process = processOf(run);
        return measure(() => process.epsilonAt(delta, { mcResolution, mcFailureProbability }));
      },
    },
    { name: 'opake', script: 'monte_carlo.py' },
  ],
  valueName: 'ε',
};

export const suites: Suite[] = [suite];
