// Ordinary records, and the record that is added to them.
import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import type { Column } from './models';

export interface DataRecord {
  rows: number;
  /** The values of each column, row after row. */
  values: number[][];
  /** Its loss is made NaN. It takes its place in the batch and is computed, but must add nothing. */
  muted?: boolean;
}

const sizeOf = (shape) => tf.util.sizeFromShape(shape);

/** A fixed number in [−1, 1] that looks random. */
export const scattered = (seed, i) => Math.sin((seed + 0.37) * 12.9898 + i * i * 0.7853 + i);

export function ordinaryRecord(columns: Column[], rows: number, seed: number): DataRecord {
  const values = columns.map(({ shape, below }, column) =>
    Array.from({ length: rows * sizeOf(shape) }, (_, i) => {
      const value = scattered(7 * seed + column, i);
      return below ? Math.floor(1000 * Math.abs(value)) % below : value;
    }),
  );
  return { rows, values };
}

/** Powers of two at which a float32, or its square, becomes subnormal, zero or infinite. */
const EDGES = [-149, -140, -127, -75, -70, -63, 0, 60, 62, 63, 120, 126];
const exponent = fc.oneof(fc.constantFrom(...EDGES), fc.integer({ min: -149, max: 126 }));
/** From 1.4e-45 to 3.2e38. */
const magnitude = fc
  .tuple(exponent, fc.integer({ min: 0, max: 90 }))
  .map(([power, part]) => 2 ** power * (1 + part / 100) * (power === 126 ? 2 : 1));
const size = fc.oneof(
  { weight: 16, arbitrary: magnitude },
  { weight: 3, arbitrary: fc.constant(0) },
  { weight: 1, arbitrary: fc.constantFrom(NaN, Infinity) },
);

/** The i-th value of a column of this width, given two sizes and a value in [−1, 1]. */
const PATTERNS = {
  equal: ([big]) => big,
  scattered: ([big], value) => big * value,
  single: ([big], _, i) => (i === 0 ? big : 0),
  'one apart': ([big, other], value, i) => (i === 0 ? other : big * value),
  'by position': (sizes, _, i, width) => sizes[Math.floor(i / width) % 2],
  cancelling: ([big], _, i, width) => (Math.floor(i / width) % 2 ? -big : big),
};

/** Plain data, so that a failure prints it. `extremeRecord` makes the record. */
export const extremes = (columns: Column[], rowCounts: number[]) =>
  fc.record({
    rows: fc.constantFrom(...rowCounts),
    place: fc.nat(),
    columns: fc.tuple(
      ...columns.map(({ below }) =>
        below
          ? fc.record({ token: fc.constantFrom(0, 1, 2, 2, 2, 2, -1, 2 ** 31 - 1) })
          : fc.record({
              pattern: fc.constantFrom(...Object.keys(PATTERNS)),
              sizes: fc.tuple(size, size),
            }),
      ),
    ),
  });

const GRID = [0, 1e-45, 1e-38, 1e-20, 1, 1e18, 1.5e19, 3e38, NaN];

/** Every pair of sizes for the two factors, since chance seldom hits the few pairs that overflow. */
export function gridOfExtremes(columns: Column[], rowCounts: number[]) {
  const choices = columns.map(({ below }, column) =>
    below
      ? [{ token: 2 }]
      : GRID.map((big) => ({ pattern: column === 0 ? 'single' : 'equal', sizes: [big] })),
  );
  return choices
    .reduce((lists, own) => lists.flatMap((list) => own.map((one) => [...list, one])), [[]])
    .map((drawn, place) => ({ rows: rowCounts[place % rowCounts.length], place, columns: drawn }));
}

export function extremeRecord(columns: Column[], drawn): DataRecord {
  const { rows, values } = ordinaryRecord(columns, drawn.rows, drawn.place % 1000);
  return {
    rows,
    values: drawn.columns.map(({ token, pattern, sizes }, column) =>
      values[column].map((value, i) =>
        pattern
          ? PATTERNS[pattern](sizes, value, i, columns[column].shape.at(-1))
          : i % 2
            ? token
            : value,
      ),
    ),
  };
}

/** A tensor for each column, and a last one, of shape [rows, ...lead], to be added to the loss. */
export function tensorsOf(columns: Column[], lead: number[], records: DataRecord[]): tf.Tensor[] {
  const rows = records.reduce((total, record) => total + record.rows, 0);
  const stack = (shape, valuesOf, dtype = 'float32') => {
    const values = new (dtype === 'int32' ? Int32Array : Float32Array)(rows * sizeOf(shape));
    let at = 0;
    for (const record of records) {
      values.set(valuesOf(record), at);
      at += record.rows * sizeOf(shape);
    }
    return tf.tensor(values, [rows, ...shape], dtype);
  };
  return [
    ...columns.map(({ shape, below }, i) =>
      stack(shape, ({ values }) => values[i], below && 'int32'),
    ),
    stack(lead, ({ muted, rows }) => (muted ? Array(rows * sizeOf(lead)).fill(NaN) : [])),
  ];
}
