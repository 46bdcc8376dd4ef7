/** Tensors that have a shape and a type, and no values until something asks for them. */
import * as tf from '@tensorflow/tfjs';
import type { Spec } from '../../compiler/graph/node';
import { unwatched } from './engine';

const ownerOf = ({ dataId }: tf.Tensor): tf.KernelBackend | undefined =>
  tf.engine().state.tensorInfo.get(dataId)?.backend;

/** What a tensor's values follow from. Each may also follow from those before it. */
export const [CONSTANTS, VARIABLES, EXAMPLE] = [0, 1, 2];

/** The data of a deferred tensor, and also its id. */
class Deferred {
  refCount = 1;
  values?: tf.TypedArray;

  constructor(
    public origin: number,
    public compute: (() => tf.TypedArray) | undefined,
  ) {}
}

/** For data that a real kernel made. A trace makes too many deferred tensors for a WeakMap. */
const origins = new WeakMap<object, number>();

/** What a trace, any trace, made this data from. It is CONSTANTS for data from elsewhere. */
export const originOfData = (dataId: object): number =>
  dataId instanceof Deferred ? dataId.origin : (origins.get(dataId) ?? CONSTANTS);

/** For a real kernel's output, which may share its data with an input. */
export function markOrigin({ dataId }: tf.Tensor, origin: number): void {
  if (origin <= originOfData(dataId)) return;
  if (dataId instanceof Deferred) dataId.origin = origin;
  else origins.set(dataId, origin);
}

/** Whether a tensor is still without values, or was when it was disposed. */
export const isDeferred = ({ dataId }: tf.Tensor): boolean =>
  dataId instanceof Deferred && dataId.compute !== undefined;

/** A kept tensor with the same data, wherever that is. tf.clone would move it to the active backend. */
export function hold(tensor: tf.Tensor): tf.Tensor {
  const owner = ownerOf(tensor);
  if (!owner) throw new Error('Tensor is disposed.');
  owner.incRef(tensor.dataId);
  return tf.keep(tf.engine().makeTensorFromTensorInfo(tensor, owner));
}

/**
 * Owns deferred tensors. To the engine it is one more backend, though never a registered one, so the
 * engine counts and disposes of them as usual, and moves one to any backend that wants its values.
 */
export class DeferredStore {
  private readonly live = new Set<Deferred>();

  make({ shape, dtype }: Spec, origin: number, compute: () => tf.TypedArray): tf.Tensor {
    const dataId = new Deferred(origin, compute);
    this.live.add(dataId);
    const info = { dataId, shape: shape as number[], dtype };
    return tf.engine().makeTensorFromTensorInfo(info, this as unknown as tf.KernelBackend);
  }

  /** Makes an ordinary tensor of each that has not been disposed. */
  settle(): void {
    unwatched(() => {
      for (const dataId of this.live) tf.engine().moveData(tf.backend(), dataId);
    });
  }

  // The rest is what the engine asks of a backend that holds data.

  incRef(data: Deferred): void {
    data.refCount++;
  }

  refCount(data: Deferred): number {
    return data.refCount;
  }

  readSync(data: Deferred): tf.TypedArray {
    return (data.values ??= unwatched(data.compute as () => tf.TypedArray));
  }

  async read(data: Deferred): Promise<tf.TypedArray> {
    return this.readSync(data);
  }

  /** With `moved`, another backend has taken it, and its id must no longer keep a graph alive. */
  disposeData(data: Deferred, moved: boolean = false): boolean {
    if (!moved && --data.refCount > 0) return false;
    if (moved) data.compute = undefined;
    data.values = undefined;
    this.live.delete(data);
    return true;
  }
}
