import {
  AccountingError,
  CalibrationError,
  checkFunction,
  checkOptions,
  describe,
} from '../../base/errors';
import { type Budget, checkBudget, isFloor } from '../budget/budget';
import { evaluation } from './metrics';
import { checkProcess, type DpProcess } from './process';
import { type Probe, Search } from './search';
import {
  type AsyncOverrides,
  type Overrides,
  resolveAsync,
  resolveSettings,
  type Settings,
} from './settings';
import { runAsync, runSync, type Task } from './task';

export interface CalibrationOptions {
  /** The lowest value to try. */
  min: number;
  /** The highest value to try. */
  max: number;
  /** Search the integers, as for a number of steps, and return the last safe one. */
  integer?: boolean;
  /** How far inside the budget the result may be, relatively: 1e-4, or 1e-2 with Monte Carlo. */
  tolerance?: number;
  /** The most evaluations at the final settings, the two ends apart. The default is 60. */
  maxIterations?: number;
}

/** What a search found. */
export interface Calibration {
  /** A value at which the process was checked to be within the budget. */
  param: number;
  /** The budget's metric at `param`. */
  achieved: number;
  /** A search that does not converge throws. */
  converged: true;
}

/** Makes the process for one value of the parameter that is being solved for. */
type Family = (param: number) => DpProcess;

/** How near its own answer the rough search goes, which is about as near as that is to the truth. */
const ROUGH_TOLERANCE = 2e-3;

function checkSearch(options: CalibrationOptions): void {
  checkOptions('calibrate', options, ['min', 'max', 'integer', 'tolerance', 'maxIterations']);
  const { min, max, integer = false, tolerance = 0.5, maxIterations = 1 } = options;
  const demand = (holds: boolean, rule: string, given: unknown): void => {
    if (!holds) throw new CalibrationError(`${rule}, got ${describe(given)}.`);
  };
  demand(typeof integer === 'boolean', 'integer must be true or false', integer);
  demand(
    [min, max].every(integer ? Number.isSafeInteger : Number.isFinite) && min < max,
    `min and max must be ${integer ? 'integers' : 'finite numbers'} with min < max`,
    { min, max },
  );
  demand(
    typeof tolerance === 'number' && tolerance > 0 && tolerance < 1,
    'tolerance must be a number in (0, 1)',
    tolerance,
  );
  demand(
    Number.isSafeInteger(maxIterations) && maxIterations >= 1,
    'maxIterations must be an integer ≥ 1',
    maxIterations,
  );
}

function* calibration(
  given: Budget,
  family: Family,
  options: CalibrationOptions,
  settings: Settings,
): Task<Calibration> {
  const budget = checkBudget(given);
  checkFunction('The second argument of calibrate', family);
  checkSearch(options);
  const { min, max, integer = false, maxIterations = 60 } = options;

  const processAt = (param: number): DpProcess => checkProcess('calibrate', family(param));
  const isEstimate = (process: DpProcess): boolean => process.failureProbability(settings) > 0;
  const monteCarlo = [min, max].map(processAt).some(isEstimate);
  const tolerance = options.tolerance ?? (monteCarlo ? 1e-2 : 1e-4);
  const search = new Search(budget, { integer, tolerance, maxIterations, bisect: monteCarlo });

  function* probe(param: number, using: Settings, rough = false): Task<Probe> {
    const subject = processAt(param)[evaluation](using, rough);
    if (!monteCarlo && subject.failureProbability() > 0) {
      throw new CalibrationError(
        `The process needs Monte Carlo at ${param} but at neither end of the range, so the search cannot bound its chance of error. Narrow the range.`,
      );
    }
    try {
      return { param, value: yield* subject.measure(budget) };
    } catch (refusal) {
      if (!(refusal instanceof AccountingError)) throw refusal;
      // A value that cannot be shown safe counts as unsafe.
      return { param, value: isFloor(budget) ? 0 : Infinity, refusal };
    }
  }

  // Bisection can return an unsafe value only if an estimate fails at one of the points that it
  // would visit given true answers. Those are fixed in advance, so they share the probability.
  function* estimate(param: number): Task<Probe> {
    const mcFailureProbability = settings.mcFailureProbability / (maxIterations + 2);
    const strict = yield* probe(param, { ...settings, mcFailureProbability });
    if (!search.mayReturn(strict)) return strict;
    // The caller's own query of the result draws a different number of samples, and must agree.
    const plain = yield* probe(param, settings);
    return plain.value > strict.value === isFloor(budget) ? strict : plain;
  }

  const exact = monteCarlo ? estimate : (param: number): Task<Probe> => probe(param, settings);

  /** Finds the place on a coarse grid, where even the ends of a wide range are cheap. */
  function* fromRoughStart(): Task<Probe | undefined> {
    const rough = (param: number): Task<Probe> => probe(param, settings, true);
    const scout = new Search(budget, { integer, tolerance: ROUGH_TOLERANCE, maxIterations: 40 });
    try {
      const ends = [yield* rough(min), yield* rough(max)] as const;
      const start = yield* scout.between(ends, rough);
      return yield* search.near(start.param, scout.slope, ends, exact);
    } catch (error) {
      // The coarse grid may be at fault. The search below decides, and words the error.
      if (error instanceof CalibrationError) return undefined;
      throw error;
    }
  }

  const found =
    (monteCarlo ? undefined : yield* fromRoughStart()) ??
    (yield* search.between([yield* exact(min), yield* exact(max)], exact));
  return { param: found.param, achieved: found.value, converged: true };
}

/**
 * Finds the value in [min, max] at which `family(value)` just meets the budget. The metric must be
 * monotone in the value, in either direction.
 */
export function calibrate(
  budget: Budget,
  family: Family,
  options: CalibrationOptions,
  overrides?: Overrides,
): Calibration {
  return runSync(calibration(budget, family, options, resolveSettings('calibrate', overrides)));
}

/** `calibrate`, with the work off the main thread. */
export async function calibrateAsync(
  budget: Budget,
  family: Family,
  options: CalibrationOptions,
  overrides?: AsyncOverrides,
): Promise<Calibration> {
  const [settings, control] = resolveAsync('calibrateAsync', overrides);
  return runAsync(calibration(budget, family, options, settings), control);
}
