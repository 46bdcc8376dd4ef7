/**
 * The program that finishes a step. A source gives each variable's values, such as a clipped sum
 * plus its noise, and a sink uses them, as an optimizer does. Both are made afresh for each step,
 * and what passes between them is never a tensor.
 */
import type * as tf from '@tensorflow/tfjs';
import { LRUCache } from 'lru-cache';
import type { Node } from '../compiler/graph/node';
import { Formula, type FormulaBuilder } from '../tfjs/interpreter/formula';

/**
 * A program's results are held beside what they replace, and its draws beside both. So a model with
 * more weights than this is finished in several parts, each of which frees its memory for the next.
 */
export const PART_SIZE = 2 ** 22;

/** By stream, and then by variable. The gradients are stream 0, and any second moments stream 1. */
export type Streams<T> = readonly (readonly (T | undefined)[])[];

export interface Source {
  /** With the sink's `sizes`, it determines all that `express` builds. */
  readonly signature: string;
  /** The values of the variables at `positions`, which ascend, and leave out only empty ones. */
  express(
    formula: FormulaBuilder<Record<'source', this>>,
    positions: readonly number[],
  ): Streams<Node>;
}

export interface Sink {
  /** With `sizes`, it determines all that `express` builds. */
  readonly signature: string;
  readonly sizes: readonly number[];
  /** The most weights in a part, unless one variable has more. */
  readonly partSize?: number;
  /** `last` marks the part that runs after all others. */
  express(
    formula: FormulaBuilder<Record<'sink', this>>,
    positions: readonly number[],
    values: Streams<Node>,
    last: boolean,
  ): void;
  /** Forgets what it has taken, when a later part fails. A sink without it may have used that. */
  retract?(): void;
}

/** Values that are tensors already. */
export class TensorSource implements Source {
  readonly signature: string = 'tensors';

  constructor(private readonly tensors: Streams<tf.Tensor>) {
    for (const stream of tensors) {
      this.signature += '/';
      for (let i = 0; i < stream.length; i++) if (!stream[i]) this.signature += ` no ${i}`;
    }
  }

  express(
    formula: FormulaBuilder<Record<'source', this>>,
    positions: readonly number[],
  ): Streams<Node> {
    return this.tensors.map((tensors, stream) =>
      positions.map(
        (position) =>
          tensors[position] &&
          formula.read(tensors[position].size, ({ source }) => source.tensors[stream][position]!),
      ),
    );
  }
}

function partsOf({ sizes, partSize = PART_SIZE }: Sink): number[][] {
  const parts: number[][] = [];
  let filled = Infinity;
  sizes.forEach((size, position) => {
    if (size === 0) return;
    if (filled + size > partSize) {
      parts.push([]);
      filled = 0;
    }
    parts[parts.length - 1].push(position);
    filled += size;
  });
  return parts;
}

type Ends = { source: Source; sink: Sink };

const formulas = new LRUCache<string, Formula<Ends>[]>({ max: 64 });

/** Gives `sink` the values of `source`. */
export function finish(source: Source, sink: Sink): void {
  let signature = `${source.signature}|${sink.signature}|${sink.partSize}`;
  for (let i = 0; i < sink.sizes.length; i++) signature += `,${sink.sizes[i]}`;
  let parts = formulas.get(signature);
  if (!parts) {
    parts = partsOf(sink).map(
      (positions, part, { length }) =>
        new Formula<Ends>((formula) =>
          sink.express(formula, positions, source.express(formula, positions), part === length - 1),
        ),
    );
    formulas.set(signature, parts);
  }
  const ends = { source, sink };
  try {
    for (let i = 0; i < parts.length; i++) parts[i].run(ends);
  } catch (error) {
    sink.retract?.();
    throw error;
  }
}
