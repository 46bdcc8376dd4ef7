import erfc from '@stdlib/math-base-special-erfc';

export function density(z: number): number {
  return Math.exp(-0.5 * z * z) / Math.sqrt(2 * Math.PI);
}

export function cdf(z: number): number {
  return 0.5 * erfc(-z * Math.SQRT1_2);
}

/** P(low < Z < high), from the nearer tail so that a small mass does not cancel. */
export function massBetween(low: number, high: number): number {
  return low > 0 ? cdf(-low) - cdf(-high) : cdf(high) - cdf(low);
}
