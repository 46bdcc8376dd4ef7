// Dense-matrix references, written without the library's recurrences.
import type { ResolvedStrategy } from '../../../lib/privacy/strategies';

export type Matrix = number[][];

export function square(n: number, entry: (row: number, column: number) => number): Matrix {
  return Array.from({ length: n }, (_, t) => Array.from({ length: n }, (_, s) => entry(t, s)));
}

export function toeplitz(column: ArrayLike<number>, n: number): Matrix {
  return square(n, (t, s) => column[t - s] ?? 0);
}

export function multiply(a: Matrix, b: Matrix): Matrix {
  return square(a.length, (t, s) => a[t].reduce((sum, value, j) => sum + value * b[j][s], 0));
}

/** The inverse of a lower-triangular matrix, by forward substitution. */
export function invert(a: Matrix): Matrix {
  const inverse = square(a.length, () => 0);
  for (let s = 0; s < a.length; s++) {
    for (let t = s; t < a.length; t++) {
      let rest = t === s ? 1 : 0;
      for (let j = s; j < t; j++) rest -= a[t][j] * inverse[j][s];
      inverse[t][s] = rest / a[t][t];
    }
  }
  return inverse;
}

export function gram(a: Matrix): Matrix {
  return multiply(
    square(a.length, (t, s) => a[s][t]),
    a,
  );
}

export function denseStrategy({ recurrence, steps, normalized }: ResolvedStrategy): Matrix {
  if (recurrence.form === 'buffers') {
    const { decays, weights } = recurrence;
    const entry = (j: number): number =>
      decays.reduce((sum, decay, i) => sum + weights[i] * decay ** (j - 1), 0);
    return square(steps, (t, s) => (t > s ? entry(t - s) : Number(t === s)));
  }
  const banded = toeplitz(recurrence.taps, steps);
  const matrix = recurrence.form === 'pastOutputs' ? banded : invert(banded);
  const norms = gram(matrix).map((row, s) => (normalized ? Math.sqrt(row[s]) : 1));
  return square(steps, (t, s) => matrix[t][s] / norms[s]);
}

/** Every set of at most `most` steps that are at least `minSep` apart. */
export function patterns(steps: number, minSep: number, most: number, from = 0): number[][] {
  if (from >= steps || most === 0) return [[]];
  return [
    ...patterns(steps, minSep, most, from + 1),
    ...patterns(steps, minSep, most - 1, from + minSep).map((rest) => [from, ...rest]),
  ];
}

export function expectClose(actual: ArrayLike<number>, expected: number[], digits = 9): void {
  expect(Array.from(actual)).toEqual(expected.map((value) => expect.closeTo(value, digits)));
}
