import * as tf from '@tensorflow/tfjs';
import { inTurns } from '../../base/turns';
import type { Clipped } from '../../mechanisms/clipping';
import { piecewise } from '../../mechanisms/clipping/clipper';
import type { Dataset } from '../data/dataset';
import { eachPrefetched } from '../data/prefetch';
import {
  type Batch,
  type BatchClipping,
  type SetUp,
  type Subject,
  divide,
  pieceLimit,
} from './batch';

/** Batches whose rows all have one shape. */
export class FixedBatches implements BatchClipping {
  private limit!: number;

  constructor(
    private readonly dataset: Dataset,
    private readonly subject: Subject,
  ) {}

  async prepare({ anyRank, signal }: SetUp): Promise<void> {
    const { dataset } = this;
    const { clipper, views } = this.subject;
    const example = dataset.specs.map(({ shape, dtype }, column) => ({
      shape: views && column >= dataset.inputs ? [views, ...shape] : shape,
      dtype,
    }));
    const { draws } = await inTurns(piecewise(clipper).prepare(example), signal);
    this.limit = pieceLimit(dataset, draws);
    anyRank(false);
  }

  async clip(batch: Batch, use: (clipped: Clipped) => void): Promise<void> {
    const { clipper } = this.subject;
    if (batch.indices.length > this.limit) return this.clipInPieces(batch, use);
    const rows = await this.dataset.read(batch.indices);
    try {
      tf.tidy(() => {
        const columns = this.withViews(rows);
        use(batch.rowCounts ? clipper.byUser(batch.rowCounts, ...columns) : clipper(...columns));
      });
    } finally {
      tf.dispose(rows);
    }
  }

  private async clipInPieces(batch: Batch, use: (clipped: Clipped) => void): Promise<void> {
    const open = piecewise(this.subject.clipper).open();
    try {
      await eachPrefetched(
        divide(batch, this.limit),
        ({ indices }) => this.dataset.read(indices),
        (rows, { rowCounts }) => tf.tidy(() => open.add(this.withViews(rows), rowCounts)),
        tf.dispose,
      );
      tf.tidy(() => use(open.finish()));
    } finally {
      open.dispose();
    }
  }

  /** Repeats the targets and the mask for each view of the inputs. */
  private withViews(batch: tf.Tensor[]): tf.Tensor[] {
    const { views } = this.subject;
    if (!views) return batch;
    return batch.map((column, index) => {
      if (index < this.dataset.inputs) return column;
      const [rows, ...shape] = column.shape;
      if (rows === 0) return tf.zeros([0, views, ...shape], column.dtype);
      return column.expandDims(1).tile([1, views, ...shape.map(() => 1)]);
    });
  }
}
