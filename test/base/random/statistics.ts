/** Pearson's statistic, as deviations from its mean (Wilson and Hilferty's normal approximation). */
export function chiSquareScore(counts: ArrayLike<number>, probabilities: number[]): number {
  const total = Array.from(counts).reduce((a, b) => a + b);
  let statistic = 0;
  probabilities.forEach((probability, cell) => {
    const expected = total * probability;
    if (expected > 0) statistic += (counts[cell] - expected) ** 2 / expected;
    else if (counts[cell] > 0) statistic = Infinity;
  });
  const variance = 2 / (9 * (probabilities.filter((probability) => probability > 0).length - 1));
  return (Math.cbrt((statistic * 9 * variance) / 2) - 1 + variance) / Math.sqrt(variance);
}

export function expectDistribution(counts: ArrayLike<number>, probabilities: number[]): void {
  expect(counts.length).toBe(probabilities.length);
  expect(probabilities.reduce((a, b) => a + b)).toBeCloseTo(1, 9);
  expect(chiSquareScore(counts, probabilities)).toBeLessThan(4);
}

export function meanProduct(a: ArrayLike<number>, b: ArrayLike<number>): number {
  let sum = 0;
  for (let i = 0; i < a.length; i++) sum += a[i] * b[i];
  return sum / a.length;
}

export function binomial(n: number, p: number): number[] {
  let choose = 1;
  return Array.from({ length: n + 1 }, (_, k) => {
    if (k > 0) choose *= (n - k + 1) / k;
    return choose * p ** k * (1 - p) ** (n - k);
  });
}

/** The standard normal mass of [low, high], by Simpson's rule. */
export function normalMass(low: number, high: number): number {
  const [from, to, parts] = [Math.max(low, -12), Math.min(high, 12), 2000];
  const width = (to - from) / parts;
  let sum = 0;
  for (let i = 0; i <= parts; i++) {
    sum += (i % parts === 0 ? 1 : i % 2 ? 4 : 2) * Math.exp(-((from + i * width) ** 2) / 2);
  }
  return (sum * width) / 3 / Math.sqrt(2 * Math.PI);
}

/** Counts `values` into cells a quarter wide, the outermost reaching from ±`edge` to infinity. */
export function normalCells(edge: number) {
  const half = 4 * edge + 1;
  const counts = new Float64Array(2 * half);
  const bound = (cell: number) =>
    cell === 0 ? -Infinity : cell === 2 * half ? Infinity : (cell - half) / 4;
  return {
    counts,
    probabilities: Array.from(counts, (_, cell) => normalMass(bound(cell), bound(cell + 1))),
    add(values: Float32Array) {
      const { floor, max, min } = Math;
      for (let i = 0; i < values.length; i++)
        counts[max(0, min(2 * half - 1, floor(4 * values[i]) + half))]++;
    },
  };
}
