import * as tf from '@tensorflow/tfjs';
import { finish, type Sink, TensorSource } from '../finishing';
import type { Blocks } from './blocks';

/**
 * One process's part in a release that several make together. All the values of a release are
 * numbered in one sequence, and the processes' spans cover it exactly once. Value i gets the noise
 * that it would get in a single process.
 */
export interface Share {
  /** The values, of `size` in all, whose noise this process draws. */
  span(size: number): [start: number, end: number];
  /** The sums of `tensors` over all processes, plus each process's `noise` on its own span. */
  sum(tensors: readonly tf.Tensor[], noise: Float32Array): tf.Tensor[];
}

/** The part of a span that lies in one of several consecutive runs of values. It may be empty. */
export interface Overlap {
  /** Where it starts in that run. */
  readonly first: number;
  /** Where it starts in the span. */
  readonly at: number;
  readonly length: number;
}

const total = (sizes: readonly number[]): number => sizes.reduce((sum, size) => sum + size, 0);

/** This process's part of each of the runs that have these sizes. Without a share, all of each. */
export function overlaps(sizes: readonly number[], share?: Share): Overlap[] {
  const [start, end] = share?.span(total(sizes)) ?? [0, total(sizes)];
  let [offset, at] = [0, 0];
  return sizes.map((size) => {
    const within = (edge: number): number => Math.min(size, Math.max(0, edge - offset));
    const overlap = { first: within(start), at, length: within(end) - within(start) };
    offset += size;
    at += overlap.length;
    return overlap;
  });
}

/** A tensor's part of this process's noise. */
export interface Piece extends Overlap {
  /** The tensor's position, counting through the streams. */
  readonly index: number;
  readonly block: number;
}

/** Gives `sink` the noised sums. `fill` is given the noise of the span, to write the pieces of. */
export function finishShared(
  share: Share,
  { streams }: Blocks,
  sink: Sink,
  fill: (noise: Float32Array, pieces: Piece[]) => void,
): void {
  const entries = streams.flat();
  const tensors = entries.map(({ tensor }) => tensor);
  const pieces = overlaps(
    tensors.map(({ size }) => size),
    share,
  ).map((overlap, index) => ({ ...overlap, index, block: entries[index].block }));
  const noise = new Float32Array(total(pieces.map(({ length }) => length)));
  fill(
    noise,
    pieces.filter(({ length }) => length > 0),
  );
  const sums = share.sum(tensors, noise);
  const { length } = streams[0];
  try {
    finish(new TensorSource(streams.map((_, i) => sums.slice(i * length, (i + 1) * length))), sink);
  } finally {
    tf.dispose(sums);
  }
}
