/* eslint-disable @typescript-eslint/no-require-imports */

interface SpecialFunctions {
  betainc(x: number, a: number, b: number, regularized: true, upper: boolean): number;
  betaincinv(p: number, a: number, b: number): number;
  erfc(x: number): number;
  erfcinv(p: number): number;
}

let loaded: SpecialFunctions | undefined;

/** These come to hundreds of small modules, which a run with no audit should not wait for. */
function special(): SpecialFunctions {
  return (loaded ??= {
    betainc: require('@stdlib/math-base-special-betainc'),
    betaincinv: require('@stdlib/math-base-special-betaincinv'),
    erfc: require('@stdlib/math-base-special-erfc'),
    erfcinv: require('@stdlib/math-base-special-erfcinv'),
  });
}

export function normalCdf(x: number): number {
  return special().erfc(-x * Math.SQRT1_2) / 2;
}

export function normalQuantile(p: number): number {
  return -Math.SQRT2 * special().erfcinv(2 * p);
}

/** The chance of at most `count` events in `trials`, each of probability `rate`. */
export function binomialCdf(count: number, trials: number, rate: number): number {
  if (count < 0) return 0;
  if (count >= trials) return 1;
  return special().betainc(rate, count + 1, trials - count, true, true);
}

export function betaQuantile(p: number, a: number, b: number): number {
  return special().betaincinv(p, a, b);
}
