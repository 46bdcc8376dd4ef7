import { checkNumber, ConfigurationError, describe } from '../../base/errors';
import { inverseColumn, outputScales, type ResolvedStrategy } from './matrix';

/** How the optimizer turns gradients into parameter changes. It affects accuracy, never privacy. */
export interface Workload {
  /** Heavy-ball momentum, in [0, 1). The default is 0. */
  readonly momentum?: number;
  /** One learning rate a step. Only their ratios shape a strategy. The default is constant. */
  readonly learningRates?: readonly number[];
}

/** A checked copy that holds only the fields that were given. */
export function checkWorkload({ momentum, learningRates }: Workload): Workload {
  return {
    ...(momentum !== undefined && {
      momentum: checkNumber('momentum', momentum, { min: 0, below: 1 }),
    }),
    ...(learningRates !== undefined && { learningRates: checkRates(learningRates) }),
  };
}

function checkRates(given: readonly number[]): readonly number[] {
  if (!Array.isArray(given) && !ArrayBuffer.isView(given)) {
    throw new ConfigurationError(
      `learningRates must be an array with one rate a step, got ${describe(given)}.`,
    );
  }
  const rates = Array.from(given, (rate, t) =>
    checkNumber(`learningRates[${t}]`, rate, { min: 0 }),
  );
  if (!rates.some((rate) => rate > 0)) {
    throw new ConfigurationError(
      `learningRates must hold a positive rate, got ${describe(given)}.`,
    );
  }
  return Object.freeze(rates);
}

function ratesOver({ learningRates }: Workload, steps: number): Float64Array {
  if (learningRates === undefined) return new Float64Array(steps).fill(1);
  if (learningRates.length !== steps) {
    throw new ConfigurationError(
      `learningRates has ${learningRates.length} entries, but the run has ${steps} steps. Give one rate a step.`,
    );
  }
  return Float64Array.from(learningRates);
}

/** The error Σ_j weights[j]·(C⁻¹·response)_j² that the optimisers minimise. */
export interface Objective {
  /** How far one gradient has moved the parameters after j steps: 1 + β + … + β^j. */
  response: Float64Array;
  weights: Float64Array;
}

/**
 * The mean error over the steps, or the largest. Both are exact at a constant learning rate. Under
 * a schedule the mean is used, with each gradient's effect scaled by the rate of its own step.
 */
export function objectiveOf(workload: Workload, steps: number, goal: 'mean' | 'max'): Objective {
  const rates = ratesOver(workload, steps);
  const peak = rates.reduce((a, b) => Math.max(a, b));
  let [moved, energy] = [0, 0];
  const response = rates.map(() => (moved = 1 + (workload.momentum ?? 0) * moved));
  const weights =
    goal === 'max' && rates.every((rate) => rate === peak)
      ? rates.map(() => 1)
      : rates.map((rate) => (energy += (rate / peak) ** 2) / steps).reverse();
  return { response, weights };
}

const ERROR_WORK = 2 ** 25;

/**
 * The variance that unit noise leaves in each parameter, averaged over the steps: ‖A·C⁻¹‖² / steps
 * for the workload A. Times σ², it compares mechanisms that were calibrated to one budget.
 * Exact up to 5,792 steps; longer runs sum evenly spaced columns, whose norms vary smoothly.
 */
export function expectedError(strategy: ResolvedStrategy, workload: Workload = {}): number {
  const { steps } = strategy;
  const { momentum = 0 } = checkWorkload(workload);
  const rates = ratesOver(workload, steps);
  const [inverse, scales] = [inverseColumn(strategy), outputScales(strategy)];
  const columns = Math.min(steps, Math.max(64, Math.floor(ERROR_WORK / steps)));
  let total = 0;
  for (let i = 0; i < columns; i++) {
    const start = Math.floor(((i + 0.5) * steps) / columns);
    let velocity = 0;
    let position = 0;
    for (let t = start; t < steps; t++) {
      // The constant keeps a decaying velocity out of the slow subnormals.
      velocity = momentum * velocity + scales[t] * inverse[t - start] + 1e-150;
      position += rates[t] * velocity;
      total += position * position;
    }
  }
  return total / columns;
}
