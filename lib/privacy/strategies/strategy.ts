import { checkOptions, ConfigurationError, describe } from '../../base/errors';
import { outputScales, type ResolvedStrategy, type StrategyName, toeplitzColumn } from './matrix';
import { checkParticipation, type Participation } from './participation';
import {
  type BandMfOptions,
  type BisrOptions,
  type BltOptions,
  type BsrOptions,
  checkRecipe,
  type LambdaCgdOptions,
  type Recipe,
  recipeOptions,
  resolveRecipe,
} from './recipes';
import { sensitivityOf } from './sensitivity';
import type { Workload } from './workload';

/** A way to correlate noise across steps. It becomes a matrix once the run's length is known. */
export class Strategy {
  /** @internal */
  readonly recipe: Recipe;

  /** @internal */
  constructor(recipe: Recipe) {
    this.recipe = checkRecipe(recipe);
    Object.freeze(this);
  }

  /** An upper bound on how far one record can move C·x, in units of the clip norm. */
  sensitivity(participation: Participation): number {
    const pattern = checkParticipation('sensitivity', participation);
    return sensitivityOf(resolveRecipe(this.recipe, pattern), pattern);
  }

  /** The first column of C, with one entry a step. */
  coefficients(participation: Participation): number[] {
    const resolved = resolveRecipe(this.recipe, checkParticipation('coefficients', participation));
    const scale = outputScales(resolved)[0];
    return Array.from(toeplitzColumn(resolved), (value) => value / scale);
  }
}

function create(name: StrategyName, options: object): Strategy {
  checkOptions(`${name}Strategy`, options, recipeOptions[name]);
  return new Strategy({ name, ...options } as Recipe);
}

/** Independent noise at every step, as in DP-SGD. */
export function identityStrategy(): Strategy {
  return create('identity', {});
}

/** The banded Toeplitz matrix that is best for the workload. It holds `bands` − 1 buffers. */
export function bandMfStrategy(options: BandMfOptions): Strategy {
  return create('bandMf', options);
}

/** A buffered linear Toeplitz matrix, optimised for the workload and the participation pattern. */
export function bltStrategy(options: BltOptions = {}): Strategy {
  return create('blt', options);
}

/** Each step cancels the share `lambda` of the last step's noise. It holds no buffer. */
export function lambdaCgdStrategy(options: LambdaCgdOptions): Strategy {
  return create('lambdaCgd', options);
}

/** The banded inverse square root of the workload. */
export function bisrStrategy(options: BisrOptions): Strategy {
  return create('bisr', options);
}

/** The banded square root of the workload. It holds `bandwidth` − 1 buffers. */
export function bsrStrategy(options: BsrOptions): Strategy {
  return create('bsr', options);
}

export function checkStrategy(name: string, value: unknown): Strategy {
  if (value instanceof Strategy) return value;
  throw new ConfigurationError(
    `${name} must be a strategy, such as bandMfStrategy({ bands: 16 }), got ${describe(value)}.`,
  );
}

export function resolveStrategy(strategy: Strategy, run: Participation): ResolvedStrategy {
  return resolveRecipe(strategy.recipe, checkParticipation('resolveStrategy', run));
}

/** The number of bands that C will have, or undefined where it will not be banded. */
export function bandsOf({ recipe }: Strategy): number | undefined {
  if (recipe.name === 'bandMf') return recipe.bands;
  if (recipe.name === 'bsr') return recipe.bandwidth;
  return recipe.name === 'identity' ? 1 : undefined;
}

/**
 * `strategy` with each workload option that the user left out taken from `workload`. Only BandMF
 * and BLT are optimised for a workload; the others are returned as they are.
 */
export function withDefaultWorkload(strategy: Strategy, workload: Workload): Strategy {
  const { recipe } = strategy;
  if (recipe.name !== 'bandMf' && recipe.name !== 'blt') return strategy;
  const { momentum = workload.momentum, learningRates = workload.learningRates } = recipe;
  return new Strategy({ ...recipe, momentum, learningRates });
}
