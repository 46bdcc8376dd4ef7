import * as tf from '@tensorflow/tfjs';
import type { Node } from '../../compiler/graph/node';
import type { FormulaBuilder } from '../../tfjs/interpreter/formula';
import type { Sink, Streams } from '../finishing';
import type { Blocks } from './blocks';

/** A clipped sum with its noise added. */
export type NoisedSum = {
  /** One tensor a variable. The caller owns them. */
  readonly grads: tf.NamedTensorMap;
  /** The standard deviation of the noise in each value; the largest, if groups differ. */
  readonly stddev: number;
  /** The same, variable by variable. */
  readonly stddevs: Readonly<Record<string, number>>;
};

/** One step's release. It is private, and may be used in any way. */
export type Noised = NoisedSum & {
  /** Present if the clipper made second moments. */
  readonly secondMoments?: NoisedSum;
};

const releases = new WeakMap<object, Noised>();

/**
 * The release that `grads` is the gradient map of, if any. `applyGradients` receives only that
 * map, so this is how an optimizer learns the noise scale and the second moments.
 */
export function releaseOf(grads: object): Noised | undefined {
  return releases.get(grads);
}

/** The sink that makes tensors of a release. */
class Collector implements Sink {
  readonly signature = 'collected';
  readonly sizes: readonly number[];
  private readonly tensors: tf.Tensor[][];

  constructor(
    private readonly sum: Blocks,
    private readonly stddevs: readonly number[],
  ) {
    this.sizes = sum.streams[0].map(({ tensor }) => tensor.size);
    this.tensors = sum.streams.map(() => []);
  }

  express(
    formula: FormulaBuilder<Record<'sink', this>>,
    positions: readonly number[],
    values: Streams<Node>,
  ): void {
    values.forEach((nodes, stream) =>
      positions.forEach((position, i) =>
        formula.write(
          nodes[i]!,
          ({ sink }) => sink.sum.streams[stream][position].tensor,
          ({ sink }, tensor) => (sink.tensors[stream][position] = tensor),
        ),
      ),
    );
  }

  retract(): void {
    tf.dispose(this.tensors);
  }

  /** Puts names to the noised tensors. */
  release(): Noised {
    const gradients = this.named(0);
    const noised =
      this.tensors.length > 1 ? { ...gradients, secondMoments: this.named(1) } : gradients;
    releases.set(noised.grads, noised);
    return noised;
  }

  private named(stream: number): NoisedSum {
    const entries = this.sum.streams[stream];
    const grads: tf.NamedTensorMap = {};
    const stddevs: Record<string, number> = {};
    let stddev = 0;
    for (let position = 0; position < entries.length; position++) {
      const { name, tensor, block } = entries[position];
      grads[name] = tensor.size > 0 ? this.tensors[stream][position] : tf.zeros(tensor.shape);
      stddevs[name] = this.stddevs[block];
      stddev = Math.max(stddev, this.stddevs[block]);
    }
    return { grads, stddev, stddevs };
  }
}

export const collect = (sum: Blocks, stddevs: readonly number[]): Collector =>
  new Collector(sum, stddevs);
