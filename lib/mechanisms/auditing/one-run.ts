import { checkChoice, checkInteger, checkNumber, checkOptions } from '../../base/errors';
import { type Key, keyOrSecret } from '../../base/random';
import { type CanaryScores, valuesFor } from './canary-scores';
import { type Coins, readCoins } from './coin-flip';
import { EpsDeltaBound } from './eps-delta';
import { GdpBound, orderStatisticsTest, tradeOffTest } from './gdp';
import { type Evidence, byRank, byThreshold } from './guesses';
import { largestRejected } from './inversion';
import { type Interval, Roc } from './roc';

export interface OneRunOptions {
  /** The chance that a bound is too high, in (0, ½). The default is 0.05. */
  significance?: number;
  /** Guess "in" at or above this score. It must be chosen without looking at the coins. */
  threshold?: number;
}

export interface GdpOptions {
  /** Whether canaries leak independently of one another. The default, true, is the sharper test. */
  assumeIndependence?: boolean;
}

export interface BootstrapOptions {
  /** The default is 1,000, falling to 200 at a million canaries, where the interval is narrow. */
  resamples?: number;
  /** Draws the resamples. The default is a fresh secret key. */
  key?: Key;
}

const MAX_RESAMPLES = 1e6;
const DEFAULT_DRAWS = 2e8;

/** What one run shows. Each bound is computed when it is first asked for. None of it is private. */
export class Estimate {
  readonly #evidence: Evidence;
  readonly #gdp = new Map<boolean, GdpBound>();
  #roc?: Roc;

  /** Not for direct use: estimates come from `oneRun`. */
  constructor(
    /** The scores of the canaries that were trained on, in order of dataset index. */
    readonly inScores: Float64Array,
    /** The scores of the canaries that were held out, in the same order. */
    readonly outScores: Float64Array,
    /** The chance that a bound is too high. */
    readonly significance: number,
    evidence: Evidence,
  ) {
    this.#evidence = evidence;
    Object.freeze(this);
  }

  /** A lower bound on the μ of Gaussian differential privacy. */
  gdp(options: GdpOptions = {}): GdpBound {
    checkOptions('gdp', options, ['assumeIndependence']);
    const { assumeIndependence = true } = options;
    checkChoice('assumeIndependence', assumeIndependence, [true, false]);
    const test = assumeIndependence ? orderStatisticsTest : tradeOffTest;
    const bound =
      this.#gdp.get(assumeIndependence) ?? new GdpBound(largestRejected(this.#evidence, test));
    this.#gdp.set(assumeIndependence, bound);
    return bound;
  }

  /** Bounds that hold for any mechanism. Only these can show that an accountant is wrong. */
  epsDelta(): EpsDeltaBound {
    return new EpsDeltaBound(this.#evidence);
  }

  /** Short for `gdp().epsilonAt(delta)`. */
  epsilonAt(delta: number): number {
    return this.gdp().epsilonAt(delta);
  }

  /** Short for `gdp().deltaAt(epsilon)`. */
  deltaAt(epsilon: number): number {
    return this.gdp().deltaAt(epsilon);
  }

  /** Short for `gdp().betaAt(alpha)`. */
  betaAt(alpha: number): number {
    return this.gdp().betaAt(alpha);
  }

  /** Short for `gdp().advantage()`. */
  advantage(): number {
    return this.gdp().advantage();
  }

  /** The chance that an "in" canary outscores an "out" one, counting a tie as half. */
  attackAuc(): number {
    return this.#curve().auc();
  }

  /** An approximate interval for the AUC, at confidence 1 − `significance`. */
  attackAucInterval(options: BootstrapOptions = {}): Interval {
    checkOptions('attackAucInterval', options, ['resamples', 'key']);
    const affordable = Math.floor(DEFAULT_DRAWS / (this.inScores.length + this.outScores.length));
    const { resamples = Math.max(200, Math.min(1000, affordable)) } = options;
    checkInteger('resamples', resamples, { min: 2, max: MAX_RESAMPLES });
    return this.#curve().aucInterval(this.significance, resamples, keyOrSecret(options.key));
  }

  /** The share of "in" canaries that the attack misses when it accuses `alpha` of the others. */
  attackBetaAt(alpha: number): number {
    return this.#curve().betaAt(checkNumber('alpha', alpha, { min: 0, max: 1 }));
  }

  #curve(): Roc {
    return (this.#roc ??= new Roc(this.inScores, this.outScores));
  }
}

export function checkOneRunOptions({ significance = 0.05, threshold }: OneRunOptions): number {
  if (threshold !== undefined) checkNumber('threshold', threshold);
  const hint = 'For 95% confidence, give 0.05.';
  return checkNumber('significance', significance, { above: 0, below: 0.5 }, hint);
}

/** Joins scores to coins by dataset index, and guesses each coin from the scores alone. */
export function oneRun(scores: CanaryScores, flip: Coins, options: OneRunOptions = {}): Estimate {
  checkOptions('oneRun', options, ['significance', 'threshold']);
  const significance = checkOneRunOptions(options);
  const { indices, isIn } = readCoins(flip);
  const values = valuesFor('scores', scores, indices);
  const evidence =
    options.threshold === undefined
      ? byRank(values, isIn, significance)
      : byThreshold(values, isIn, options.threshold, significance);
  // Equal scores tell no canary from another, however unevenly the coins fell.
  const informative = values.some((value) => value !== values[0]);
  return new Estimate(
    values.filter((_, i) => isIn[i]),
    values.filter((_, i) => !isIn[i]),
    significance,
    informative ? evidence : { ...evidence, outcomes: [] },
  );
}
