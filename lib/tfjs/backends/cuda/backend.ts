import * as tf from '@tensorflow/tfjs';
import { resultSpecs } from '../../../compiler/graph/chunked';
import { sizeOf } from '../../../compiler/graph/node';
import type { Shape, Spec } from '../../../compiler/graph/node';
import type { Words } from '../../../compiler/devices/device';
import type { Program } from '../../../compiler/program/compile';
import type { DeviceBackend, Draws } from '../device-backend';
import { keyWords } from '../key-words';
import { asWords, PlainBackend, wordArray } from '../plain';
import { cuda, gpu, openGpu, withMemory } from '../../../compiler/devices/cuda';
import type { DeviceBuffer } from '../../../compiler/devices/cuda';
import { startBorrowing, stopBorrowing } from '../user-kernels';
import { drawSubset } from './subset';

export const CUDA = 'cuda';

/** A result that stays on the device. A plain kernel or a read that asks for `values` fetches it. */
class Resident {
  refCount = 1;
  #values?: tf.TypedArray;

  constructor(
    readonly dtype: tf.DataType,
    private readonly buffer: DeviceBuffer,
    private readonly size: number,
  ) {}

  get values(): tf.TypedArray {
    if (this.#values) return this.#values;
    const words = new (wordArray(this.dtype))(this.size);
    cuda().download(this.buffer, words);
    return (this.#values = this.dtype === 'bool' ? new Uint8Array(words) : words);
  }
}

/** Tensors never change, so one that has crossed over is valid on both sides, and crosses once. */
export class CudaBackend extends PlainBackend implements DeviceBackend {
  readonly programDevice = gpu;
  readonly deviceName = openGpu();
  override firstUse = false;
  // Two maps, because a plain cast relabels a tensor, and one dataId can then have both types.
  private readonly floats = new Map<object, DeviceBuffer>();
  private readonly ints = new Map<object, DeviceBuffer>();

  readonly draws: Draws = {
    gaussian: (key, shape, scale) =>
      this.filled(shape, (out) => cuda().fillGaussian(keyWords(key), out, scale)),
    uniform: (key, shape) => this.filled(shape, (out) => cuda().fillUniform(keyWords(key), out)),
    subset: drawSubset,
  };

  constructor() {
    super();
    startBorrowing(this, CUDA);
  }

  run(
    { graph, handle }: Program,
    inputs: readonly tf.TensorInfo[],
    count: number = 1,
    chunkSize: number = 1,
  ): tf.TensorInfo[] {
    return this.produce(resultSpecs(graph, count, chunkSize), (outputs) => {
      const buffers = inputs.map((input) => this.bufferOf(input));
      cuda().run(handle, Math.ceil(count / chunkSize), ...buffers, ...outputs);
    });
  }

  words({ dataId, dtype }: tf.TensorInfo): Words {
    return asWords(this.data.get(dataId).values, dtype);
  }

  /** A plain kernel fetches what it reads, by asking for `values`. */
  lend(): void {}

  override disposeData(dataId: object, force?: boolean): boolean {
    const gone = super.disposeData(dataId, force);
    if (gone) this.free(dataId);
    return gone;
  }

  override dispose(): void {
    stopBorrowing(this);
    for (const dataId of [...this.floats.keys(), ...this.ints.keys()]) this.free(dataId);
  }

  private free(dataId: object): void {
    for (const buffers of [this.floats, this.ints]) {
      const buffer = buffers.get(dataId);
      if (buffer !== undefined) cuda().free(buffer);
      buffers.delete(dataId);
    }
  }

  private buffersFor(dtype: tf.DataType): Map<object, DeviceBuffer> {
    return dtype === 'int32' ? this.ints : this.floats;
  }

  private bufferOf(tensor: tf.TensorInfo): DeviceBuffer {
    const buffers = this.buffersFor(tensor.dtype);
    let buffer = buffers.get(tensor.dataId);
    if (buffer === undefined) {
      const words = this.words(tensor);
      buffer = cuda().allocate(words.length);
      cuda().upload(buffer, words);
      buffers.set(tensor.dataId, buffer);
    }
    return buffer;
  }

  /** New tensors whose every element `write` queues. If it throws, none is left behind. */
  private produce(
    specs: readonly Spec[],
    write: (buffers: DeviceBuffer[]) => void,
  ): tf.TensorInfo[] {
    const results: tf.TensorInfo[] = [];
    const allocate = ({ shape, dtype }: Spec): DeviceBuffer => {
      const [dataId, buffer] = [{}, cuda().allocate(sizeOf(shape))];
      this.data.set(dataId, new Resident(dtype, buffer, sizeOf(shape)));
      this.buffersFor(dtype).set(dataId, buffer);
      results.push({ dataId, shape: [...shape], dtype });
      return buffer;
    };
    try {
      withMemory(() => write(specs.map(allocate)));
    } catch (error) {
      for (const { dataId } of results) this.disposeData(dataId);
      throw error;
    }
    return results;
  }

  private filled(shape: Shape, fill: (out: DeviceBuffer) => void): tf.Tensor {
    const [info] = this.produce([{ shape, dtype: 'float32' }], ([out]) => fill(out));
    return tf.engine().makeTensorFromTensorInfo(info);
  }
}
