/* eslint-disable @typescript-eslint/no-require-imports */

// The special functions come to hundreds of small modules, so each is loaded when first needed.
let erfc: ((x: number) => number) | undefined;
let erfcinv: ((p: number) => number) | undefined;
let betainc:
  ((x: number, a: number, b: number, regularized: true, upper: boolean) => number) | undefined;
let betaincinv: ((p: number, a: number, b: number) => number) | undefined;

export function normalDensity(x: number): number {
  return Math.exp(-0.5 * x * x) / Math.sqrt(2 * Math.PI);
}

export function normalCdf(x: number): number {
  erfc ??= require('@stdlib/math-base-special-erfc');
  return erfc!(-x * Math.SQRT1_2) / 2;
}

/** P(low < Z < high), from the nearer tail so that a small mass does not cancel. */
export function normalMassBetween(low: number, high: number): number {
  return low > 0 ? normalCdf(-low) - normalCdf(-high) : normalCdf(high) - normalCdf(low);
}

export function normalQuantile(p: number): number {
  erfcinv ??= require('@stdlib/math-base-special-erfcinv');
  return -Math.SQRT2 * erfcinv!(2 * p);
}

/** The chance of at most `count` events in `trials`, each of probability `rate`. */
export function binomialCdf(count: number, trials: number, rate: number): number {
  if (count < 0) return 0;
  if (count >= trials) return 1;
  betainc ??= require('@stdlib/math-base-special-betainc');
  return betainc!(rate, count + 1, trials - count, true, true);
}

export function betaQuantile(p: number, a: number, b: number): number {
  betaincinv ??= require('@stdlib/math-base-special-betaincinv');
  return betaincinv!(p, a, b);
}
