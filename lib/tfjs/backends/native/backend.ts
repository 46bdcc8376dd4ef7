import * as tf from '@tensorflow/tfjs';
import { resultSpecs } from '../../../compiler/graph/chunked';
import { sizeOf } from '../../../compiler/graph/node';
import type { Spec } from '../../../compiler/graph/node';
import { device } from '../../../compiler/devices/cpu';
import type { Device, Words } from '../../../compiler/devices/device';
import type { Program } from '../../../compiler/program/compile';
import type { DeviceBackend } from '../device-backend';
import { asWords, PlainBackend, wordArray } from '../plain';
import type { Stored } from '../plain';
import { startBorrowing, stopBorrowing } from '../user-kernels';
import { Pool } from './pool';
import type { Block } from './pool';

export const NATIVE = 'native';

interface Pooled extends Stored {
  /** Set while nothing but this entry refers to the memory of `values`. */
  block?: Block;
  /** Set while the block holds a packed matrix. Asking for `values` then unpacks it. */
  packed?: { columns: number; words: Float32Array };
}

/** Stores tensors as the plain backend does, so that any of its kernels can run on them. */
export class NativeBackend extends PlainBackend<Pooled> implements DeviceBackend {
  private readonly pool = new Pool();
  // The plain backend's first use prints advice to install another.
  override firstUse = false;

  constructor() {
    super();
    startBorrowing(this, NATIVE);
  }

  get programDevice(): Device {
    return device();
  }

  /** A tensor with any content, and its memory for the caller to fill. */
  allocate({ shape, dtype }: Spec): [tf.TensorInfo, Words] {
    const size = sizeOf(shape);
    const block = this.pool.take(size);
    const values = new (wordArray(dtype))(block.buffer, block.byteOffset, size);
    const dataId = {};
    this.data.set(dataId, { values, dtype, refCount: 1, block });
    return [{ dataId, shape: [...shape], dtype }, values];
  }

  /** A tensor's elements as the device takes them. The array must not be kept. */
  words({ dataId, dtype }: tf.TensorInfo): Words {
    return asWords(this.data.get(dataId).values, dtype);
  }

  /** Readies a tensor for a plain kernel, which may keep a reference to its memory. */
  lend({ dataId }: tf.TensorInfo): void {
    const stored = this.data.get(dataId);
    const { values } = stored;
    if (stored.block && stored.dtype === 'bool') stored.values = new Uint8Array(values);
    stored.block = undefined;
  }

  /**
   * Runs a program over a batch of `count`, in chunks of `chunkSize`. `inputs` are the graph's
   * shared and then its sliced ones; the results are its stacked and then its summed outputs, unless
   * those are added to `totals`.
   */
  run(
    { graph, handle, packed }: Program,
    inputs: readonly tf.TensorInfo[],
    count: number = 1,
    chunkSize: number = 1,
    totals: readonly Float64Array[] = [],
  ): tf.TensorInfo[] {
    const buffers = this.buffersFor(inputs, packed);
    const results: tf.TensorInfo[] = [];
    try {
      for (const spec of resultSpecs(graph, count, chunkSize).slice(
        0,
        -totals.length || undefined,
      )) {
        const [info, words] = this.allocate(spec);
        results.push(info);
        buffers.push(words);
      }
      device().run(handle, Math.ceil(count / chunkSize), ...buffers, ...totals);
    } catch (error) {
      for (const { dataId } of results) this.disposeData(dataId);
      throw error;
    }
    return results;
  }

  /** The memory of a program's inputs, with those packed that have a number of `columns`. */
  buffersFor(inputs: readonly tf.TensorInfo[], columns: Program['packed']): Words[] {
    if (!columns.some(Boolean)) return inputs.map((input) => this.words(input));
    // Two inputs may be the same memory, wanted in different layouts.
    const layouts = new Map<object, number>();
    inputs.forEach(({ dataId }, i) => {
      const own = columns[i] ?? 0;
      layouts.set(dataId, (layouts.get(dataId) ?? own) === own ? own : NaN);
    });
    const copies: { dataId: object; columns: number; words: Words }[] = [];
    return inputs.map((input, i) => {
      const own = columns[i];
      if (!own) return this.words(input);
      if (layouts.get(input.dataId) === own) return this.pack(input, own);
      const made = copies.find((copy) => copy.dataId === input.dataId && copy.columns === own);
      const words = made?.words ?? packedCopy(this.readSync(input.dataId), own);
      if (!made) copies.push({ dataId: input.dataId, columns: own, words });
      return words;
    });
  }

  /** A view of a block is copied, since the block will be reused and is larger than the tensor. */
  override readSync(dataId: object): tf.BackendValues {
    const values = super.readSync(dataId);
    const isView = ArrayBuffer.isView(values) && values.byteLength < values.buffer.byteLength;
    return isView ? values.slice() : values;
  }

  override disposeData(dataId: object, force?: boolean): boolean {
    const block = this.data.has(dataId) ? this.data.get(dataId).block : undefined;
    const gone = super.disposeData(dataId, force);
    if (gone && block) this.pool.give(block);
    return gone;
  }

  override dispose(): void {
    stopBorrowing(this);
    this.pool.clear();
  }

  /** A frozen matrix is packed in place, so there is one copy. It stays so until anything reads it. */
  private pack({ dataId }: tf.TensorInfo, columns: number): Words {
    const stored = this.data.get(dataId);
    if (stored.packed?.columns === columns) return stored.packed.words;
    let words = stored.values as Float32Array;
    if (!stored.block) {
      // The array may be the user's own.
      const { buffer, byteOffset } = (stored.block = this.pool.take(words.length));
      const own = new Float32Array(buffer, byteOffset, words.length);
      own.set(words);
      words = own;
    }
    device().repack(words, columns, 1);
    stored.packed = { columns, words };
    Object.defineProperty(stored, 'values', {
      get() {
        device().repack(words, columns, 0);
        stored.packed = undefined;
        Object.defineProperty(stored, 'values', { value: words, writable: true });
        return words;
      },
    });
    return words;
  }
}

function packedCopy(values: tf.BackendValues, columns: number): Words {
  const copy = new Float32Array(values as Float32Array);
  device().repack(copy, columns, 1);
  return copy;
}

/** The native backend, if it is the active one. */
export function activeNativeBackend(): NativeBackend | undefined {
  const backend = tf.backend();
  return backend instanceof NativeBackend ? backend : undefined;
}

/** A float32 tensor on the active backend whose every element `fill` writes. */
export function filledTensor(
  shape: Spec['shape'],
  fill: (values: Float32Array) => void,
): tf.Tensor {
  const backend = activeNativeBackend();
  if (!backend || sizeOf(shape) === 0) {
    const values = new Float32Array(sizeOf(shape));
    fill(values);
    return tf.tensor(values, [...shape]);
  }
  const [info, values] = backend.allocate({ shape, dtype: 'float32' });
  fill(values as Float32Array);
  return tf.engine().makeTensorFromTensorInfo(info);
}
