// A classifier's forward pass over many rows. The shape at which a row is computed follows from that
// row alone, since features of private rows are made here too.
import * as tf from '@tensorflow/tfjs';
import { turn } from '../../base/turns';
import { type RowFunction, compileRows } from '../../tfjs/mapped';
import { bucketEdges } from '../../training/data/buckets';
import { consecutive } from '../../training/data/dataset';
import type { Pixels, TextColumns } from './inputs';

/** Some rows' numbers, and a way to make their tensors. */
export interface Piece {
  readonly rows: ArrayLike<number>;
  /** About how much of all the work this is. */
  readonly share: number;
  columns(): tf.Tensor[];
}

export type Pieces = Iterable<Piece> | AsyncIterable<Piece>;

const TOKENS_A_PIECE = 2048;
const IMAGES_A_PIECE = 8;

/** Texts are padded with a mask of zero. One with no tokens is in no piece. */
export function* textPieces(x: TextColumns, maxLength: number): Iterable<Piece> {
  const { offsets } = x[0];
  const edges = bucketEdges(maxLength);
  const buckets = edges.map((): number[] => []);
  for (let row = 0; row + 1 < offsets.length; row++) {
    const length = offsets[row + 1] - offsets[row];
    if (length > 0) buckets[edges.findIndex((edge) => edge >= length)].push(row);
  }
  const tokens = buckets.reduce((sum, { length }, i) => sum + length * edges[i], 0);
  for (const [i, bucket] of buckets.entries()) {
    const [edge, most] = [edges[i], Math.ceil(TOKENS_A_PIECE / edges[i])];
    for (let first = 0; first < bucket.length; first += most) {
      const rows = bucket.slice(first, first + most);
      const columns = (): tf.Tensor[] =>
        x.map(({ values }) => {
          const padded = new Int32Array(rows.length * edge);
          rows.forEach((row, at) =>
            padded.set(values.subarray(offsets[row], offsets[row + 1]), at * edge),
          );
          return tf.tensor(padded, [rows.length, edge], 'int32');
        });
      yield { rows, share: (rows.length * edge) / tokens, columns };
    }
  }
}

export async function* imagePieces(
  length: number,
  read: (rows: Int32Array) => Promise<Pixels>,
): AsyncIterable<Piece> {
  for (let first = 0; first < length; first += IMAGES_A_PIECE) {
    const rows = consecutive(first, Math.min(length, first + IMAGES_A_PIECE));
    const { values, shape } = await read(rows);
    yield { rows, share: rows.length / length, columns: () => [tf.tensor(values, shape)] };
  }
}

const compiled = new WeakMap<object, RowFunction>();

export interface Pass {
  /** From a batch's columns to [rows, width]. Its traces are kept for as long as it is. */
  readonly apply: (columns: tf.Tensor[]) => tf.Tensor;
  readonly rows: number;
  readonly width: number;
  readonly signal?: AbortSignal;
  readonly onProgress?: (fraction: number) => void;
}

/** The results, row after row. A row that is in no piece has zeros. */
export async function forward(pieces: Pieces, pass: Pass): Promise<Float32Array> {
  const { apply, width, signal, onProgress } = pass;
  const run = compiled.get(apply) ?? compileRows((columns) => [apply(columns)]);
  compiled.set(apply, run);
  const results = new Float32Array(pass.rows * width);
  let done = 0;
  for await (const { rows, share, columns } of pieces) {
    tf.tidy(() => {
      const values = run(columns())[0].dataSync();
      for (let at = 0; at < rows.length; at++)
        results.set(values.subarray(at * width, (at + 1) * width), rows[at] * width);
    });
    onProgress?.(Math.min(1, (done += share)));
    await turn(signal);
  }
  return results;
}
