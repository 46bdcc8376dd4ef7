import type * as tf from '@tensorflow/tfjs';
import { sizeOf } from '../../../compiler/graph/node';

/** Node hashes and writes less than 2 GB in one call. */
const MOST_BYTES_A_PART = 2 ** 30;

export interface Written {
  readonly name: string;
  readonly shape: readonly number[];
  /** A new float32 tensor, which the writer disposes of. */
  make(): tf.Tensor;
}

function headerOf(tensors: readonly Written[]): Buffer {
  let end = 0;
  const entries = tensors.map(({ name, shape }) => [
    name,
    { dtype: 'F32', shape, data_offsets: [end, (end += 4 * sizeOf(shape))] },
  ]);
  const json = JSON.stringify({ __metadata__: { format: 'pt' }, ...Object.fromEntries(entries) });
  // Spaces align the data, for readers that map the file.
  const header = Buffer.alloc(8 + 8 * Math.ceil(Buffer.byteLength(json) / 8), ' ');
  header.writeBigUInt64LE(BigInt(header.length - 8));
  header.write(json, 8);
  return header;
}

/** The parts of a file. One tensor is held at a time, so a part is valid only until the next is taken. */
export function safetensorsBytes(tensors: readonly Written[]): Iterable<Uint8Array> {
  return {
    *[Symbol.iterator](): Iterator<Uint8Array> {
      yield headerOf(tensors);
      for (const { make } of tensors) {
        const tensor = make();
        try {
          const { buffer, byteOffset, byteLength } = tensor.dataSync();
          for (let at = 0; at < byteLength; at += MOST_BYTES_A_PART) {
            const length = Math.min(MOST_BYTES_A_PART, byteLength - at);
            yield new Uint8Array(buffer, byteOffset + at, length);
          }
        } finally {
          tensor.dispose();
        }
      }
    },
  };
}
