// Two tests of μ-Gaussian differential privacy, and what a rejected μ means in other metrics.
import { type DpProcess, dpsgd, identity } from '../../privacy/accounting';
import { checkNumber } from '../../base/errors';
import { bisect } from '../../base/numerics/bisection';
import {
  betaQuantile,
  binomialCdf,
  normalCdf,
  normalQuantile,
} from '../../base/numerics/distributions';
import type { HypothesisTest } from './inversion';

const QUANTILES = 2048;

/** The error rate of the share of observations, ±μ/2 plus unit noise, with the largest magnitudes. */
function errorRateAmong(share: number, mu: number): number {
  const wrongAbove = (magnitude: number): number => normalCdf(-mu / 2 - magnitude);
  // The right sign's tail holds between half of the share and all of it.
  const least = Math.max(0, mu / 2 - normalQuantile(share));
  const most = mu / 2 - normalQuantile(share / 2);
  const [, high] = bisect(
    (magnitude) => normalCdf(mu / 2 - magnitude) + wrongAbove(magnitude) > share,
    [least, most],
    { tolerance: 1e-8 },
  );
  // The upper end gives the lower rate, and so the larger p-value.
  return wrongAbove(high) / share;
}

/**
 * Each canary passes through its own Gaussian channel, and the attacker guesses on the r largest
 * magnitudes (the model of Xiang et al. 2025). The share of the distribution above the next magnitude
 * is Beta(r + 1, m − r). Given that share the r guesses are independent, so the p-value is a mean of
 * binomial CDFs over quantiles of the share, and no Chernoff bound is needed.
 */
export const orderStatisticsTest: HypothesisTest = ({ canaries, guesses, errors }, level) => {
  const shares = new Float64Array(QUANTILES);
  return (mu) => {
    if (mu === 0 || guesses === canaries) {
      return binomialCdf(errors, guesses, normalCdf(-mu / 2)) < level;
    }
    const term = (i: number): number => {
      shares[i] ||= betaQuantile((i + 0.5) / QUANTILES, guesses + 1, canaries - guesses);
      return binomialCdf(errors, guesses, errorRateAmong(shares[i], mu));
    };
    // The terms fall as the share grows, so the mean of every stride-th one is too high, by at most
    // their range over their number. A few terms settle any μ that is not close to the boundary.
    let sum = term(0);
    const range = sum - term(QUANTILES - 1);
    for (let stride = QUANTILES; ; stride /= 2) {
      const count = QUANTILES / stride;
      if (sum / count < level) return true;
      if (stride === 1 || (sum - range) / count >= level) return false;
      for (let i = stride / 2; i < QUANTILES; i += stride) sum += term(i);
    }
  };
};

/**
 * The recursion of Mahloujifar et al. (2024), which holds for every μ-GDP mechanism. If this many
 * right guesses had probability `level`, the trade-off curve would force so much probability onto
 * fewer right guesses that the total would be impossible.
 */
export const tradeOffTest: HypothesisTest =
  ({ canaries, guesses, errors }, level) =>
  (mu) => {
    let right = (level * (guesses - errors)) / canaries;
    let wrong = (level * errors) / canaries;
    for (let i = guesses - errors - 1; i >= 0; i--) {
      const next = normalCdf(normalQuantile(right) - mu);
      if (next <= wrong) return false;
      right = Math.min(1, right + ((next - wrong) * i) / (guesses - i));
      wrong = next;
      if (right + wrong > guesses / canaries) return true;
    }
    return false;
  };

/** A lower bound on μ. Its other metrics are bounds only if the mechanism's curve is Gaussian. */
export class GdpBound {
  readonly #gaussian: DpProcess;

  /** Not for direct use: it comes from `estimate.gdp()`. */
  constructor(
    /** The run is not μ-GDP for any μ below this. */
    readonly mu: number,
  ) {
    this.#gaussian = mu > 0 ? dpsgd.gaussian(1 / mu) : identity();
    Object.freeze(this);
  }

  /** The ε of a Gaussian mechanism with this μ. `delta` must be above 0. */
  epsilonAt(delta: number): number {
    const hint = 'A Gaussian has no finite ε at δ = 0; epsDelta().epsilonAt(0) gives one.';
    checkNumber('delta', delta, { above: 0, max: 1 }, delta === 0 ? hint : undefined);
    return this.#gaussian.epsilonAt(delta);
  }

  /** The δ of a Gaussian mechanism with this μ. */
  deltaAt(epsilon: number): number {
    return this.#gaussian.deltaAt(epsilon);
  }

  /** The false negative rate that the best attack reaches, or betters, at this false positive rate. */
  betaAt(alpha: number): number {
    return this.#gaussian.betaAt(alpha);
  }

  /** The most by which an attack on that Gaussian has more true than false positives, as rates. */
  advantage(): number {
    return this.#gaussian.advantage();
  }
}
