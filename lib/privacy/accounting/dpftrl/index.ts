// The processes of DP-FTRL. Each prices a whole run: include it once, and never repeat it a step.
import { checkOptions, ConfigurationError } from '../../../base/errors';
import {
  bandsOf,
  checkParticipation,
  checkSteps,
  checkStrategy,
  type Participation,
  resolveStrategy,
  Strategy,
} from '../../strategies';
import { checkProcess, type DpProcess, processOf } from '../process';
import { checkBins, requireBands } from './pairings';

export { setMonteCarloCache } from './noise-cache';

/**
 * Gaussian noise correlated by `strategy`. With `participation` it prices a run that gains nothing
 * from sampling. Without, it is only the input of `poisson`, `ballsInBins` or `bMinSep`.
 */
export function mfGaussian(
  noiseMultiplier: number,
  strategy: Strategy,
  participation?: Participation,
): DpProcess {
  const { recipe } = checkStrategy('The second argument of dpftrl.mfGaussian', strategy);
  if (participation === undefined) return processOf({ kind: 'mfRecipe', noiseMultiplier, recipe });
  const run = checkParticipation('dpftrl.mfGaussian', participation);
  return processOf({
    kind: 'mfGaussian',
    noiseMultiplier,
    strategy: resolveStrategy(strategy, run),
    minSep: run.minSep,
    maxParticipations: run.maxParticipations,
  });
}

function unwrap(owner: string, inner: DpProcess): { noiseMultiplier: number; recipe: Strategy } {
  const { data } = checkProcess(owner, inner);
  if (data.kind === 'mfRecipe') {
    return { noiseMultiplier: data.noiseMultiplier, recipe: new Strategy(data.recipe) };
  }
  throw new ConfigurationError(
    data.kind === 'mfGaussian'
      ? `${owner} sets the steps and the participation itself. Leave out the third argument of dpftrl.mfGaussian.`
      : `${owner} takes dpftrl.mfGaussian(noiseMultiplier, strategy), got ${data.kind}. For independent noise, use identityStrategy() or the dpsgd processes.`,
  );
}

function banded(owner: string, inner: DpProcess, steps: number): object {
  const { noiseMultiplier, recipe } = unwrap(owner, inner);
  requireBands(owner, recipe.recipe.name, bandsOf(recipe));
  return { noiseMultiplier, strategy: resolveStrategy(recipe, { steps }) };
}

/**
 * Cyclic Poisson sampling. Each record is in one of as many groups as the strategy has bands, the
 * groups take turns, and a record of the active group joins with probability `sampleRate`.
 */
export function poisson(
  inner: DpProcess,
  options: { sampleRate: number; steps: number },
): DpProcess {
  checkOptions('dpftrl.poisson', options, ['sampleRate', 'steps']);
  const { sampleRate, steps } = options;
  return processOf({
    kind: 'cyclicPoisson',
    ...banded('dpftrl.poisson', inner, steps),
    sampleRate,
  });
}

/** Each record falls in one of `bins` batches at random, and stays there in every epoch. */
export function ballsInBins(inner: DpProcess, options: { bins: number; steps: number }): DpProcess {
  checkOptions('dpftrl.ballsInBins', options, ['bins', 'steps']);
  const { noiseMultiplier, recipe } = unwrap('dpftrl.ballsInBins', inner);
  const steps = checkSteps(options.steps);
  const bins = checkBins(options.bins, steps);
  const strategy = resolveStrategy(recipe, { steps, minSep: bins });
  return processOf({ kind: 'ballsInBins', noiseMultiplier, strategy, bins });
}

/**
 * Poisson sampling in which a record that joins a step sits out the strategy's other bands.
 * `participationRate` is the expected batch size over the dataset size.
 */
export function bMinSep(
  inner: DpProcess,
  options: { participationRate: number; steps: number },
): DpProcess {
  checkOptions('dpftrl.bMinSep', options, ['participationRate', 'steps']);
  const { participationRate, steps } = options;
  return processOf({
    kind: 'bMinSep',
    ...banded('dpftrl.bMinSep', inner, steps),
    participationRate,
  });
}
