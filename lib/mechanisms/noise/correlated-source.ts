import * as tf from '@tensorflow/tfjs';
import { add, mul } from '../../compiler/graph/arithmetic';
import { slice } from '../../compiler/graph/layout';
import type { Node } from '../../compiler/graph/node';
import type { FormulaBuilder } from '../../tfjs/interpreter/formula';
import type { Source, Streams } from '../finishing';
import type { Blocks, Entry } from './blocks';
import type { FilterStep } from './filter-step';

const sizeOf = (entries: readonly Entry[]): number =>
  entries.reduce((size, { tensor }) => size + tensor.size, 0);

/** One step's sum plus the unit noise of each stream's filter, at the scale of each block. */
export class CorrelatedSource implements Source {
  readonly signature: string;

  constructor(
    private readonly sum: Blocks,
    private readonly streams: readonly FilterStep[],
    private readonly scales: readonly number[],
  ) {
    this.signature = `correlated ${streams.length} ${streams[0].signature}`;
  }

  express(
    formula: FormulaBuilder<Record<'source', this>>,
    positions: readonly number[],
  ): Streams<Node> {
    const values: Node[][] = [];
    // A loop, so that no function which the formula keeps holds this step, and with it the key.
    for (const [stream, entries] of this.sum.streams.entries()) {
      const first = sizeOf(entries.slice(0, positions[0]));
      const length = sizeOf(positions.map((position) => entries[position]));
      // The filter runs once a step, so where there are several parts it runs before them.
      const noise =
        length === this.streams[stream].size
          ? this.streams[stream].express(formula, ({ source }) => source.streams[stream])
          : formula.temporary(length, ({ source }) =>
              tf.slice(source.streams[stream].noise(), first, length),
            );
      let offset = 0;
      values[stream] = positions.map((position) => {
        const { size } = entries[position].tensor;
        const own = slice(noise, [offset], [size]);
        offset += size;
        const sum = formula.read(size, ({ source }) => source.sum.streams[stream][position].tensor);
        const scale = formula.number(
          ({ source }) => source.scales[source.sum.streams[stream][position].block],
        );
        return add(sum, mul(own, scale));
      });
    }
    return values;
  }
}
