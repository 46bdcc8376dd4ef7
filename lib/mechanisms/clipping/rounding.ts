/** The allowances that keep float32 rounding from letting a record exceed its bound. */

/**
 * Records are clipped to (1 − 2⁻¹⁵) of the bound: 512 units of float32 roundoff, 2⁻²⁴. A norm is off
 * by at most about 100 of them, and scaling by a few more.
 */
export const CLIP_MARGIN = 1 - 2 ** -15;

/** The most that a square can lose by underflow. It is added for every square in a norm. */
export const LOST_SQUARE = 2 ** -126;

/** A smaller weight would round by more than one unit, so it is taken as zero. */
export const LEAST_WEIGHT = 2 ** -125;

/**
 * What the stated sensitivity is multiplied by. Sums over records are kept in float64, but their
 * results are stored in float32: at most three times, each off by up to n units of the bound for n
 * records, with the record and without it. The clipping margin has room for that up to n = 64.
 * Beyond, n is taken from the public divisor, not from the batch.
 * docs/reference/dp-sgd.md has the limits.
 */
export function sumAllowance(normalizeBy: number): number {
  return 1 + Math.max(0, normalizeBy - 64) * 2 ** -21;
}
