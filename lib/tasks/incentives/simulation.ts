// Plays the game subject by subject. It uses none of the closed forms, so it can check them.
import { checkInteger, checkOptions, ConfigurationError } from '../../base/errors';
import { normalCdf } from '../../base/numerics/distributions';
import { fillGaussian, indexKey, type Key, key, purposeKey } from '../../base/random';
import { checkGame, checkSigma, type Game, GAME_OPTIONS, type GameOptions } from './game';
import type { Payoffs } from './outcome';
import { utilityOf } from './response';

export interface SimulationOptions extends GameOptions {
  /** The standard deviation of the noise. */
  sigma: number;
  /** How many times the game is played. The default is 1000. */
  rounds?: number;
  /** The same seed gives the same result. The default is 0. */
  seed?: number | string;
}

/** Means over the rounds. */
export interface Simulation extends Payoffs {
  /** The standard error of each mean. */
  readonly standardErrors: Payoffs;
}

const MAX_DECISIONS = 1e9;
const PAGE = 2 ** 14;
const PAYOFFS = ['shareRate', 'error', 'bias', 'utility', 'welfare'] as const;

function gaussians(source: Key): () => number {
  const page = new Float32Array(PAGE);
  let drawn = 0;
  return () => {
    if (drawn % PAGE === 0) fillGaussian(indexKey(source, drawn / PAGE), page);
    return page[drawn++ % PAGE];
  };
}

function play(game: Game, sigma: number, gaussian: () => number): Payoffs {
  const { subjects, prior, spread, correlation, concernDeviation } = game;
  const local = game.trust === 'local';
  const utility = utilityOf(game);
  const residual = Math.sqrt(1 - correlation ** 2);
  const truth = prior.mean + prior.deviation * gaussian();
  let [reports, reported, gained] = [0, 0, 0];
  for (let subject = 0; subject < subjects; subject++) {
    const score = gaussian();
    const concern = concernDeviation * (correlation * score + residual * gaussian());
    const [sharing, staying] = [utility(1, concern, sigma), utility(0, concern, sigma)];
    gained += Math.max(sharing, staying);
    if (sharing <= staying) continue;
    reports++;
    reported += truth + spread * (normalCdf(score) - 0.5) + (local ? sigma * gaussian() : 0);
  }
  const estimate = (reports ? reported / reports : prior.mean) + (local ? 0 : sigma * gaussian());
  const bias = estimate - truth;
  const [error, mean] = [bias ** 2, gained / subjects];
  return { shareRate: reports / subjects, error, bias, utility: mean, welfare: mean - error };
}

/** Plays the game with random subjects, up to 10⁹ subjects × rounds. `outcomeAt` is exact. */
export function simulate(options: SimulationOptions): Simulation {
  checkOptions('simulate', options, [...GAME_OPTIONS, 'sigma', 'rounds', 'seed']);
  const { rounds = 1000, seed = 0 } = options;
  const game = checkGame(options);
  const sigma = checkSigma(options.sigma);
  checkInteger('rounds', rounds, { min: 2, max: 1e7 });
  if (rounds * game.subjects > MAX_DECISIONS) {
    throw new ConfigurationError(
      `subjects × rounds must be at most ${MAX_DECISIONS}, got ${rounds * game.subjects}. Use fewer rounds, or outcomeAt for the exact values.`,
    );
  }
  const gaussian = gaussians(purposeKey(key(seed), 'participation game'));
  // Welford's running mean and sum of squared deviations.
  const [means, squares] = [PAYOFFS.map(() => 0), PAYOFFS.map(() => 0)];
  for (let round = 1; round <= rounds; round++) {
    const payoffs = play(game, sigma, gaussian);
    PAYOFFS.forEach((name, i) => {
      const step = payoffs[name] - means[i];
      means[i] += step / round;
      squares[i] += step * (payoffs[name] - means[i]);
    });
  }
  const named = (values: number[]): Payoffs =>
    Object.fromEntries(PAYOFFS.map((name, i) => [name, values[i]])) as Record<
      keyof Payoffs,
      number
    >;
  const errors = squares.map((sum) => Math.sqrt(sum / (rounds - 1) / rounds));
  return { ...named(means), standardErrors: named(errors) };
}
