import { LRUCache } from 'lru-cache';
import {
  checkChoice,
  checkInteger,
  checkNumber,
  checkOptions,
  ConfigurationError,
} from '../../base/errors';
import { type Recurrence, type ResolvedStrategy, strategyNames } from './matrix';
import { optimizeBands, optimizeBuffers } from './optimize';
import type { Participation } from './participation';
import { checkResolvedStrategy, MAX_BUFFERS, mostTaps } from './stored';
import { checkWorkload, type Workload } from './workload';

export interface BandMfOptions extends Workload {
  /** How many diagonals of C are not zero. With 1, the noise is independent. */
  readonly bands: number;
}

export interface BltOptions extends Workload {
  /**
   * The most model-sized buffers to hold, by default 10. Fewer are used when another would gain
   * under 0.5%.
   */
  readonly maxBuffers?: number;
}

export interface LambdaCgdOptions {
  /** The share of the last step's noise to cancel, in [0, 1). */
  readonly lambda: number;
  /** Scale every column to norm 1. The default is true. */
  readonly normalized?: boolean;
}

export interface BisrOptions {
  /** The number of bands of the inverse, at least 2. */
  readonly bandwidth: number;
  /** The optimizer's momentum, in [0, 1). The default is 0. */
  readonly beta?: number;
  /** Scale every column to norm 1. The default is true. */
  readonly normalized?: boolean;
}

export interface BsrOptions {
  /** How many diagonals of C are not zero. */
  readonly bandwidth: number;
  /** What weight decay leaves of the parameters at each step, in (0, 1]. The default is 1. */
  readonly alpha?: number;
  /** The optimizer's momentum, in [0, alpha). The default is 0. */
  readonly beta?: number;
}

/** How to make a strategy, as plain data. Options that the user left out stay absent. */
export type Recipe =
  | { readonly name: 'identity' }
  | ({ readonly name: 'bandMf' } & BandMfOptions)
  | ({ readonly name: 'blt' } & BltOptions)
  | ({ readonly name: 'lambdaCgd' } & LambdaCgdOptions)
  | ({ readonly name: 'bisr' } & BisrOptions)
  | ({ readonly name: 'bsr' } & BsrOptions);

export const recipeOptions = {
  identity: [],
  bandMf: ['bands', 'momentum', 'learningRates'],
  blt: ['maxBuffers', 'momentum', 'learningRates'],
  lambdaCgd: ['lambda', 'normalized'],
  bisr: ['bandwidth', 'beta', 'normalized'],
  bsr: ['bandwidth', 'alpha', 'beta'],
} as const;

const DEFAULT_MAX_BUFFERS = 10;

/** A frozen copy of `value`, which may come from a file, if it is a valid recipe. */
export function checkRecipe(value: unknown): Recipe {
  const recipe = value as Recipe;
  const name = checkChoice('The name of a strategy', recipe?.name, strategyNames);
  checkOptions(`${name}Strategy`, recipe, ['name', ...recipeOptions[name]]);
  if ('normalized' in recipe && recipe.normalized !== undefined) {
    checkChoice('normalized', recipe.normalized, [true, false]);
  }
  if (recipe.name === 'bandMf') {
    checkInteger('bands', recipe.bands, { min: 1 });
  } else if (recipe.name === 'blt') {
    const { maxBuffers = DEFAULT_MAX_BUFFERS } = recipe;
    checkInteger('maxBuffers', maxBuffers, { min: 1, max: MAX_BUFFERS });
  } else if (recipe.name === 'lambdaCgd') {
    checkNumber('lambda', recipe.lambda, { min: 0, below: 1 });
  } else if (recipe.name !== 'identity') {
    const { bandwidth, alpha = 1, beta = 0 }: BsrOptions = recipe;
    checkInteger('bandwidth', bandwidth, { min: recipe.name === 'bisr' ? 2 : 1 });
    checkNumber('alpha', alpha, { above: 0, max: 1 });
    checkNumber('beta', beta, { min: 0, below: alpha });
  }
  const given = Object.entries({ ...recipe, ...checkWorkload(recipe as Workload) });
  return Object.freeze(Object.fromEntries(given.filter(([, v]) => v !== undefined))) as Recipe;
}

/** The first `length` coefficients of ((1 − αx)(1 − βx))^power. */
function binomialProduct(power: number, alpha: number, beta: number, length: number): number[] {
  const [first, second] = [alpha, beta].map((root) => {
    const series = [1];
    for (let j = 1; j < length; j++) series.push((series[j - 1] * root * (j - 1 - power)) / j);
    return series;
  });
  return first.map((_, t) => {
    let sum = 0;
    for (let j = 0; j <= t; j++) sum += first[j] * second[t - j];
    return sum;
  });
}

function checkWidth(name: string, width: number, steps: number): number {
  if (width <= mostTaps(steps)) return width;
  throw new ConfigurationError(
    `${name} must be at most ${mostTaps(steps)} for a run of ${steps} steps, got ${width}.`,
  );
}

function recurrenceOf(recipe: Recipe, participation: Required<Participation>): Recurrence {
  const { steps } = participation;
  switch (recipe.name) {
    case 'identity':
      return { form: 'pastOutputs', taps: [1] };
    case 'bandMf': {
      const bands = checkWidth('bands', recipe.bands, steps);
      return optimizeBands(binomialProduct(-0.5, 1, recipe.momentum ?? 0, bands), steps, recipe);
    }
    case 'blt':
      return optimizeBuffers(recipe.maxBuffers ?? DEFAULT_MAX_BUFFERS, participation, recipe);
    case 'lambdaCgd':
      return { form: 'pastInputs', taps: [1, -recipe.lambda].slice(0, steps) };
    case 'bisr': {
      const width = checkWidth('bandwidth', recipe.bandwidth, steps);
      return { form: 'pastInputs', taps: binomialProduct(0.5, 1, recipe.beta ?? 0, width) };
    }
    case 'bsr': {
      const { alpha = 1, beta = 0 } = recipe;
      const width = checkWidth('bandwidth', recipe.bandwidth, steps);
      return { form: 'pastOutputs', taps: binomialProduct(-0.5, alpha, beta, width) };
    }
  }
}

/** Calibration builds the same run at every probe, so the latest matrices are kept. */
const recent = new LRUCache<string, ResolvedStrategy>({ max: 32 });

/** The matrix that `recipe` gives for a run. Both arguments must have been checked. */
export function resolveRecipe(
  recipe: Recipe,
  participation: Required<Participation>,
): ResolvedStrategy {
  const { steps } = participation;
  const key = JSON.stringify([recipe, recipe.name === 'blt' ? participation : steps]);
  const resolved =
    recent.get(key) ??
    checkResolvedStrategy({
      name: recipe.name,
      steps,
      recurrence: recurrenceOf(recipe, participation),
      normalized:
        (recipe.name === 'lambdaCgd' || recipe.name === 'bisr') && (recipe.normalized ?? true),
    });
  recent.set(key, resolved);
  return resolved;
}
