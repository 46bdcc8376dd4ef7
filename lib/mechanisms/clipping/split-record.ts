/** Clipping the total of one record whose rows differ in shape, and so have different traces. */
import * as tf from '@tensorflow/tfjs';
import { indexKey } from '../../base/random';
import { fill } from '../../compiler/graph/layout';
import { input } from '../../compiler/graph/node';
import type { Shape } from '../../compiler/graph/node';
import type { Clipping } from './graph';
import { RunningTotals } from './totals';
import type { Part } from './totals';
import { TracedLoss } from './traced-loss';
import type { Step } from './traced-loss';

const SINGLE_ROWS = { rowsPerRecord: 1, views: 1, ragged: false };

/** The rule that adds gradients as they are. */
export function withoutClipping(clipping: Clipping): Clipping {
  return {
    ...clipping,
    scale: ({ shape }) => fill(1, shape),
    normalizeBy: 1,
    secondMoments: false,
  };
}

export class SplitRecords {
  private readonly ofTotal: TracedLoss;

  /** `unclippedFor` gives the trace for such rows, under `withoutClipping`. */
  constructor(
    clipping: Clipping,
    private readonly shapes: readonly Shape[],
    private readonly unclippedFor: (rows: readonly tf.Tensor[]) => TracedLoss,
  ) {
    const given = [[], ...shapes].map((shape) => input({ shape, dtype: 'float32' }));
    this.ofTotal = new TracedLoss(
      { arguments: given, outputs: given, draws: new Map(), captured: new Map() },
      clipping,
    );
  }

  /** Each of `fragments` has the loss's arguments for one or more of the record's rows. */
  parts(fragments: readonly (readonly tf.Tensor[])[], step: Step): Part[] {
    const sums = new RunningTotals([...this.shapes, step.bounds.shape]);
    try {
      fragments.forEach((rows, index) => {
        const own = { ...step, key: indexKey(step.key, index) };
        const [count] = rows[0].shape;
        for (const part of this.unclippedFor(rows).parts(SINGLE_ROWS, count, rows, undefined, own))
          sums.add(part);
      });
      const { losses, summed } = sums.finish();
      // A row that was left out has a loss of NaN, which now leaves the whole record out.
      const total = [tf.sum(losses), ...summed.slice(0, this.shapes.length)];
      return this.ofTotal.parts(SINGLE_ROWS, 1, total, undefined, step);
    } finally {
      sums.dispose();
    }
  }
}
