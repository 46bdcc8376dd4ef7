import * as tf from '@tensorflow/tfjs';
import type { AnyDataset } from '../data/dataset';
import type { Example } from '../data/examples';

/** Some rows of a dataset, read once and then gone over several times. */
export class Piece {
  /** The rows at hand, numbered from 0. Rows of one shape must be asked for all at once. */
  readonly dataset: AnyDataset;
  rows = 0;
  /** For rows of one shape. */
  columns: tf.Tensor[] = [];
  /** For ragged rows: each view of each. */
  examples: Example[] = [];

  constructor(private readonly whole: AnyDataset) {
    const viewsOf = (row: number, views: number): Example[] =>
      this.examples.slice(row * views, (row + 1) * views);
    this.dataset = whole.ragged
      ? {
          ...whole,
          examples: (rows: Int32Array) => [...rows].flatMap((row) => viewsOf(row, whole.views)),
        }
      : { ...whole, rowsPerCall: Infinity, read: () => this.columns.map((each) => each.clone()) };
  }

  async load(indices: Int32Array): Promise<void> {
    this.dispose();
    this.rows = indices.length;
    if (this.whole.ragged) this.examples = await this.whole.examples(indices);
    else this.columns = await this.whole.read(indices);
  }

  /** For each row at hand, all its values in one column. */
  valuesIn(column: number): (row: number) => ArrayLike<number>[] {
    if (this.whole.ragged) {
      const { views } = this.whole;
      return (row) =>
        this.examples.slice(row * views, (row + 1) * views).map((each) => each[column]);
    }
    const values = this.columns[column].dataSync();
    const width = values.length / this.rows;
    return (row) => [values.subarray(row * width, (row + 1) * width)];
  }

  dispose(): void {
    tf.dispose(this.columns);
    this.columns = [];
  }
}
