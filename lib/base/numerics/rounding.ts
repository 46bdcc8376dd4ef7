// Directed rounding of doubles, for bounds that an accountant computed. What a user wrote as a
// decimal, and expects to add up as one, goes through decimal.ts or fractions.ts.

/** a + b for a, b ≥ 0, rounded up. */
export function sumUp(a: number, b: number): number {
  const sum = a + b;
  return sum - a < b || sum - b < a ? sum * (1 + Number.EPSILON) : sum;
}

/** a − b for a ≥ b ≥ 0, rounded down so far that `sumUp` of it and b is at most a. */
export function differenceDown(a: number, b: number): number {
  const difference = a - b;
  return sumUp(difference, b) <= a ? difference : Math.max(0, difference - 4 * Number.EPSILON * a);
}

/** Covers the rounding of a sum of `terms` non-negative products, upwards. */
export function roundUp(sum: number, terms: number): number {
  return sum * (1 + (terms + 2) * Number.EPSILON);
}
