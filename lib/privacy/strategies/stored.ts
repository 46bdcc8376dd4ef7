import {
  checkChoice,
  checkNumber,
  checkOptions,
  ConfigurationError,
  describe,
} from '../../base/errors';
import {
  inverseColumn,
  type Recurrence,
  type ResolvedStrategy,
  strategyNames,
  toeplitzColumn,
} from './matrix';
import { checkSteps } from './participation';

export const MAX_BUFFERS = 32;
/** Inverting a banded matrix takes steps × taps operations. */
const MAX_TAP_WORK = 2 ** 28;
/** Between this and its reciprocal, squares and products neither overflow nor vanish. */
const MAX_COEFFICIENT = 1e30;

export function mostTaps(steps: number): number {
  return Math.min(steps, Math.floor(MAX_TAP_WORK / steps));
}

function checkList(name: string, list: unknown, most: number): readonly number[] {
  if (!Array.isArray(list) || list.length === 0 || list.length > most) {
    throw new ConfigurationError(
      `${name} must be an array of 1 to ${most} numbers, got ${describe(list)}.`,
    );
  }
  // Adding 0 turns −0 into 0, as JSON would.
  return Object.freeze(Array.from(list, (value, i) => checkNumber(`${name}[${i}]`, value) + 0));
}

function checkRecurrence(given: Recurrence, steps: number): Recurrence {
  checkChoice('recurrence.form', given?.form, ['pastOutputs', 'pastInputs', 'buffers']);
  if (given.form !== 'buffers') {
    checkOptions('recurrence', given, ['form', 'taps']);
    const taps = checkList('taps', given.taps, mostTaps(steps));
    checkNumber('taps[0]', taps[0], { above: 0 });
    return { form: given.form, taps };
  }
  checkOptions('recurrence', given, ['form', 'decays', 'weights']);
  const decays = checkList('decays', given.decays, MAX_BUFFERS);
  const weights = checkList('weights', given.weights, MAX_BUFFERS);
  decays.forEach((decay, i) => checkNumber(`decays[${i}]`, decay, { min: 0, max: 1 }));
  if (weights.length !== decays.length) {
    throw new ConfigurationError(
      `A BLT needs one weight for each decay, got ${weights.length} and ${decays.length}.`,
    );
  }
  return { form: 'buffers', decays, weights };
}

const checked = new WeakSet<ResolvedStrategy>();

/** A frozen copy of `value`, which may come from a file, if it describes a usable matrix. */
export function checkResolvedStrategy(value: unknown): ResolvedStrategy {
  const given = value as ResolvedStrategy;
  if (checked.has(given)) return given;
  checkOptions('a resolved strategy', given, ['name', 'steps', 'recurrence', 'normalized']);
  const steps = checkSteps(given.steps);
  const recurrence = Object.freeze(checkRecurrence(given.recurrence, steps));
  const strategy = Object.freeze({
    name: checkChoice('The name of a strategy', given.name, strategyNames),
    steps,
    recurrence,
    normalized: checkChoice(
      'normalized',
      given.normalized,
      recurrence.form === 'pastInputs' ? [true, false] : [false],
    ),
  });
  const tame = (entry: number): boolean => Math.abs(entry) <= MAX_COEFFICIENT;
  if (!toeplitzColumn(strategy).every(tame) || !inverseColumn(strategy).every(tame)) {
    throw new ConfigurationError(
      `This ${strategy.name} strategy is unstable: over ${steps} steps, its matrix or the inverse has entries above ${MAX_COEFFICIENT}.`,
    );
  }
  checked.add(strategy);
  return strategy;
}
