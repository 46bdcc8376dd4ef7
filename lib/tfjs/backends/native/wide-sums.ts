import * as tf from '@tensorflow/tfjs';
import { sizeOf } from '../../../compiler/graph/node';
import type { Spec } from '../../../compiler/graph/node';
import { filledTensor } from './backend';
import type { NativeBackend } from './backend';

/** Sums in float64, which programs add to in place. Only the results are rounded. */
export class WideSums {
  private sums: { shape: Spec['shape']; values: Float64Array; dataId: object }[] = [];

  constructor(readonly backend: NativeBackend) {}

  /** The sums' memory. They start at zero, and `specs` must be the same every time. */
  arrays(specs: readonly Spec[]): Float64Array[] {
    for (const { shape } of specs.slice(this.sums.length)) {
      const size = sizeOf(shape);
      const [{ dataId }, words] = this.backend.allocate({ shape: [size, 2], dtype: 'float32' });
      const values = new Float64Array(words.buffer, words.byteOffset, size).fill(0);
      this.sums.push({ shape, values, dataId });
    }
    return this.sums.map(({ values }) => values);
  }

  /** Adds `terms`, which the caller gives up. */
  take(terms: tf.Tensor[]): void {
    this.arrays(terms).forEach((sum, i) => {
      const words = this.backend.words(terms[i]);
      for (let j = 0; j < sum.length; j++) sum[j] += words[j];
    });
    tf.dispose(terms);
  }

  /** New tensors. */
  results(): tf.Tensor[] {
    return this.sums.map(({ shape, values }) => filledTensor(shape, (out) => out.set(values)));
  }

  dispose(): void {
    for (const { dataId } of this.sums.splice(0)) this.backend.disposeData(dataId);
  }
}
