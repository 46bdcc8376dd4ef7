import type Big from 'big.js';

/**
 * The test behind every budget: reaching the limit fits, there is no tolerance, and NaN never fits.
 * Numbers are in the same order as the decimals that they print as, so the two forms agree.
 */
export function fits(value: number, limit: number): boolean;
export function fits(value: Big, limit: Big): boolean;
export function fits(value: number | Big, limit: number | Big): boolean {
  return typeof value === 'number' ? value <= (limit as number) : value.lte(limit);
}
