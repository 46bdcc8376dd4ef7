import {
  type CalibrationOptions,
  type DpProcess,
  type ProcessJSON,
  type Settings,
  calibrate,
  calibrateAsync,
  epsilonBudget,
} from '../../accounting';
import { resolveSettings } from '../../accounting/settings';
import { type Task, perform } from '../../accounting/task';
import { AccountingError, BudgetExceededError, CalibrationError } from '../../errors';
import type { StrategyName } from '../../strategies';
import type { CheckedPrivacy } from './privacy';
import type { Family, SamplingParameters, Scheme } from './schemes';

/** A run with its guarantee, as plain data. The sampler and the noise are made from this alone. */
export interface Pricing {
  readonly epsilon: number;
  readonly delta: number;
  readonly noiseMultiplier: number;
  readonly steps: number;
  /** The steps that were asked for. It exceeds `steps` where the budget ends the run. */
  readonly requestedSteps: number;
  readonly expectedBatchSize: number;
  readonly sampling: SamplingParameters;
  readonly strategy?: StrategyName;
  readonly process: ProcessJSON;
  /** The probability that a Monte Carlo bound behind ε is wrong, or 0 where there is none. */
  readonly failureProbability: number;
  readonly accountantSettings: Settings;
}

const NOISE_RANGE = { min: 0.05, max: 1e5 };

function epsilonOf(process: DpProcess, delta: number): Task<number> {
  return perform({
    sync: () => process.epsilonAt(delta),
    async: (control) => process.epsilonAtAsync(delta, control),
  });
}

/** The one of `processes` that has the largest ε. */
export function* worstOf(
  processes: DpProcess[],
  delta: number,
): Task<{ process: DpProcess; epsilon: number }> {
  const bounds = [];
  for (const process of processes) {
    bounds.push({ process, epsilon: yield* epsilonOf(process, delta) });
  }
  return bounds.reduce((worst, next) => (next.epsilon > worst.epsilon ? next : worst));
}

function* solve(
  epsilon: number,
  delta: number,
  processAt: (param: number) => DpProcess,
  range: CalibrationOptions,
): Task<number> {
  const budget = epsilonBudget(epsilon, delta);
  const { param } = yield* perform({
    sync: () => calibrate(budget, processAt, range),
    async: (control) => calibrateAsync(budget, processAt, range, control),
  });
  return param;
}

function* isWithin(process: DpProcess, epsilon: number, delta: number): Task<boolean> {
  try {
    return (yield* epsilonOf(process, delta)) <= epsilon;
  } catch (refusal) {
    if (refusal instanceof AccountingError) return false;
    throw refusal;
  }
}

function* leastNoise(family: Family, steps: number, privacy: CheckedPrivacy): Task<number> {
  const { epsilon = 0, delta, clipping } = privacy;
  try {
    return yield* solve(epsilon, delta, (sigma) => family(sigma, steps), NOISE_RANGE);
  } catch (cause) {
    if (!(cause instanceof CalibrationError)) throw cause;
    const { min } = NOISE_RANGE;
    if (yield* isWithin(family(min, steps), epsilon, delta)) return min;
    const remedy =
      clipping.kind === 'adaptive'
        ? 'The counts of adaptive clipping cost privacy however large the noise on the gradients ' +
          'is: raise clipping.fractionNoiseStd or the budget.'
        : 'Raise epsilon or delta, or shorten the run.';
    throw new CalibrationError(
      `No noise multiplier was found that gives ε ≤ ${epsilon} at δ = ${delta} over ${steps} ` +
        `steps. ${remedy} ${cause.message}`,
      { cause },
    );
  }
}

/** The most steps that stay within the budget, settled before the first so that none can pass it. */
function* mostSteps(scheme: Scheme, family: Family, privacy: CheckedPrivacy): Task<number> {
  const { epsilon = 0, delta, noiseMultiplier = 0 } = privacy;
  const processAt = (steps: number): DpProcess => family(noiseMultiplier, steps);
  const whole = yield* epsilonOf(processAt(scheme.steps), delta);
  if (whole <= epsilon) return scheme.steps;
  const byStep = scheme.sampling.kind === 'poisson';
  const least = byStep ? yield* epsilonOf(processAt(1), delta) : whole;
  if (least <= epsilon) {
    return yield* solve(epsilon, delta, processAt, { min: 1, max: scheme.steps, integer: true });
  }
  const what = byStep ? 'One step' : 'This run is priced as a whole, and';
  throw new BudgetExceededError(
    `${what} costs ε = ${least} at noiseMultiplier ${noiseMultiplier}, over the budget of ` +
      `${epsilon}. Raise the noise or the budget, or leave noiseMultiplier out to have it calibrated.`,
  );
}

/** Settles the noise multiplier and the number of steps, and bounds ε for exactly those. */
export function* price(scheme: Scheme, privacy: CheckedPrivacy): Task<Pricing> {
  const { delta } = privacy;
  let { steps } = scheme;
  let noiseMultiplier = privacy.noiseMultiplier ?? 0;
  for (const family of scheme.families) {
    if (privacy.noiseMultiplier === undefined) {
      noiseMultiplier = Math.max(noiseMultiplier, yield* leastNoise(family, steps, privacy));
    } else if (privacy.epsilon !== undefined) {
      steps = Math.min(steps, yield* mostSteps(scheme, family, privacy));
    }
  }
  const processes = scheme.families.map((family) => family(noiseMultiplier, steps));
  const { process, epsilon } = yield* worstOf(processes, delta);
  const failureProbability = process.failureProbability();
  // A Monte Carlo search proves only that its result is within the budget. The lower figure comes
  // from the very draws that chose σ, and no union bound covers it.
  const searched = failureProbability > 0 && privacy.noiseMultiplier === undefined;
  return {
    epsilon: searched ? Math.max(epsilon, privacy.epsilon ?? 0) : epsilon,
    delta,
    noiseMultiplier,
    steps,
    requestedSteps: scheme.steps,
    expectedBatchSize: scheme.expectedBatchSize,
    sampling: scheme.sampling,
    strategy: scheme.strategy?.recipe.name,
    process: process.toJSON(),
    failureProbability,
    accountantSettings: resolveSettings('plan'),
  };
}
