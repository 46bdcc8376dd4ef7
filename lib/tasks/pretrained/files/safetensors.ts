import { closeSync, openSync, readSync, statSync } from 'node:fs';
import type * as tf from '@tensorflow/tfjs';
import { FormatError, UnsupportedModelError, describe } from '../../../base/errors';
import { sizeOf } from '../../../compiler/graph/node';
import { filledTensor } from '../../../tfjs/backends';
import { type Entry, readHeader } from './safetensors-header';

/** Node reads less than 2 GB in one call. */
const MOST_BYTES_A_READ = 2 ** 30;

function fromHalf(bits: number): number {
  const [sign, exponent, fraction] = [bits >> 15 ? -1 : 1, (bits >> 10) & 31, bits & 1023];
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  return sign * (exponent ? (1024 + fraction) * 2 ** (exponent - 25) : fraction * 2 ** -24);
}

let halves: Float32Array | undefined;

/**
 * How each type of 16 bits becomes float32. `narrow` is the second half of the memory of `values`:
 * going forwards, an element is read before any write reaches it.
 */
const WIDEN: Record<string, (narrow: Uint16Array, values: Float32Array) => void> = {
  F16(narrow, values) {
    const table = (halves ??= new Float32Array(2 ** 16).map((_, bits) => fromHalf(bits)));
    for (let i = 0; i < narrow.length; i++) values[i] = table[narrow[i]];
  },
  BF16(narrow, { buffer, byteOffset, length }) {
    const words = new Uint32Array(buffer, byteOffset, length);
    for (let i = 0; i < length; i++) words[i] = narrow[i] << 16;
  },
};

/** An open file of weights. Each tensor goes from the disk to the backend's memory, with no copy. */
export class Safetensors {
  private readonly descriptor: number;
  private readonly entries: ReadonlyMap<string, Entry>;

  constructor(readonly path: string) {
    const stats = statSync(path);
    if (!stats.isFile()) throw new FormatError(`${path} must be a safetensors file.`);
    this.descriptor = openSync(path, 'r');
    try {
      this.entries = readHeader(path, stats.size, (into, at) => this.readBytes(into, at));
    } catch (error) {
      this.close();
      throw error;
    }
  }

  get names(): string[] {
    return [...this.entries.keys()];
  }

  /** Undefined if the file has no such tensor. */
  shapeOf(name: string): readonly number[] | undefined {
    return this.entries.get(name)?.shape;
  }

  /** A tensor as float32, on the active backend. */
  read(name: string): tf.Tensor {
    const entry = this.entries.get(name);
    if (!entry) throw new FormatError(`${this.path} has no tensor ${describe(name)}.`);
    const { dtype, shape, start, end } = entry;
    const widen = Object.hasOwn(WIDEN, dtype) ? WIDEN[dtype] : undefined;
    if (!widen && dtype !== 'F32') {
      throw new UnsupportedModelError(
        `${describe(name)} in ${this.path} has type ${describe(dtype)}. Save the model in F32, F16 or BF16.`,
      );
    }
    const bytes = end - start;
    if (bytes !== sizeOf(shape) * (widen ? 2 : 4)) {
      throw new FormatError(
        `${describe(name)} in ${this.path} has ${bytes} bytes, which is not ${dtype} of shape ` +
          `${describe(shape)}. Download or save the file again.`,
      );
    }
    return filledTensor(shape, (values) => {
      const offset = values.byteOffset + values.byteLength - bytes;
      this.readBytes(new Uint8Array(values.buffer, offset, bytes), start);
      widen?.(new Uint16Array(values.buffer, offset, values.length), values);
    });
  }

  close(): void {
    closeSync(this.descriptor);
  }

  private readBytes(into: Uint8Array, position: number): void {
    for (let done = 0; done < into.length;) {
      const part = into.subarray(done, done + MOST_BYTES_A_READ);
      const count = readSync(this.descriptor, part, 0, part.length, position + done);
      if (count === 0) {
        throw new FormatError(`${this.path} was cut short while it was read. Load it again.`);
      }
      done += count;
    }
  }
}
