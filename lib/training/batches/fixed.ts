import * as tf from '@tensorflow/tfjs';
import { inTurns } from '../../base/turns';
import type { Clipped } from '../../mechanisms/clipping';
import { piecewise } from '../../mechanisms/clipping/clipper';
import type { Dataset } from '../data/dataset';
import { eachPrefetched } from '../data/prefetch';
import { type Batch, type BatchClipping, type SetUp, type Subject, divide } from './batch';

/** Batches whose rows all have one shape. */
export class FixedBatches implements BatchClipping {
  constructor(
    private readonly dataset: Dataset,
    private readonly subject: Subject,
  ) {}

  async prepare({ decide, signal }: SetUp): Promise<void> {
    const { dataset } = this;
    const { clipper, views } = this.subject;
    const example = dataset.specs.map(({ shape, dtype }, column) => ({
      shape: views && column >= dataset.inputs ? [views, ...shape] : shape,
      dtype,
    }));
    await inTurns(piecewise(clipper).prepare(example), signal);
    await decide(() => null);
  }

  async clip(batch: Batch, use: (clipped: Clipped) => void): Promise<void> {
    const { clipper } = this.subject;
    if (batch.indices.length > this.dataset.rowsPerCall) return this.clipInPieces(batch, use);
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
    const open = piecewise(this.subject.clipper).open(batch);
    try {
      await eachPrefetched(
        divide(batch, this.dataset.rowsPerCall),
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
