// Closed forms and quadratures that share no code with the accountant.

// Bound once: inside jest, every look-up of a global is slow.
const { exp, expm1, log, log1p, PI, sqrt } = Math;

function density(z: number): number {
  return exp((-z * z) / 2) / sqrt(2 * PI);
}

/** The standard normal mass above z: a series near 0, Laplace's continued fraction beyond. */
export function tail(z: number): number {
  if (z < 0) return 1 - tail(-z);
  if (z < 2) {
    let sum = 0;
    for (let n = 1, term = z; n < 200; n += 2, term *= (z * z) / n) sum += term;
    return 0.5 - density(z) * sum;
  }
  let fraction = z;
  for (let n = 200; n > 0; n--) fraction = z + n / fraction;
  return density(z) / fraction;
}

export function gaussianDelta(mu: number, epsilon: number): number {
  return tail(epsilon / mu - mu / 2) - exp(epsilon) * tail(epsilon / mu + mu / 2);
}

/** One Poisson-sampled Gaussian step, removing the record, which is the worse direction. */
export function poissonDelta(sigma: number, rate: number, epsilon: number): number {
  return rate * gaussianDelta(1 / sigma, log1p(expm1(epsilon) / rate));
}

/** k-fold randomised response, which is the worst (ε₀, δ₀) mechanism (Kairouz et al. 2015). */
export function responseDelta(
  epsilon0: number,
  delta0: number,
  k: number,
  epsilon: number,
): number {
  let logWeight = -k * log1p(exp(-epsilon0));
  let sum = 0;
  for (let lies = 0; (k - 2 * lies) * epsilon0 > epsilon; lies++) {
    sum -= exp(logWeight) * expm1(epsilon - (k - 2 * lies) * epsilon0);
    logWeight += log((k - lies) / (lies + 1)) - epsilon0;
  }
  const logSurvival = k * log1p(-delta0);
  return -expm1(logSurvival) + exp(logSurvival) * sum;
}

/** Simpson's rule for the expectation of f under the standard normal. */
export function expectation(f: (z: number) => number, intervals = 4000, reach = 12): number {
  const width = (2 * reach) / intervals;
  let sum = 0;
  for (let i = 0; i <= intervals; i++) {
    const z = i * width - reach;
    sum += (i % intervals === 0 ? 1 : i % 2 ? 4 : 2) * density(z) * f(z);
  }
  return (sum * width) / 3;
}

/** E (X − strike)₊ for the likelihood ratio X of a Gaussian. */
export function call(mu: number, strike: number): number {
  return strike <= 0 ? 1 - strike : gaussianDelta(mu, log(strike));
}

/** Asserts that `bound` is at or above `exact`, to the oracle's precision, and near it. */
export function expectTightBound(bound: number, exact: number, looseness: number): void {
  expect(bound).toBeGreaterThanOrEqual(exact * (1 - 1e-11));
  expect(bound).toBeLessThanOrEqual(exact * (1 + looseness));
}

export function expectNear(value: number, expected: number, relative = 2e-6): void {
  expect(Math.abs(value / expected - 1)).toBeLessThanOrEqual(relative);
}
