/** The values of a graph that is still being traced, for the few things that shapes do not settle. */
import * as tf from '@tensorflow/tfjs';
import { sizeOf } from '../../compiler/graph/node';
import type { Node, Spec } from '../../compiler/graph/node';
import { inOrder } from '../../compiler/graph/traversal';
import { interpreter } from '../interpreter/interpreter';
import { hold } from './deferred';
import { unwatched } from './engine';

/** Room for the arithmetic that makes positions and offsets, and for no layer of a large model. */
const CHEAP = { nodes: 64, size: 2 ** 20 };

export function zerosOf({ shape, dtype }: Spec): tf.TypedArray {
  return tf.util.makeZerosTypedArray(sizeOf(shape), dtype as tf.NumericDataType);
}

/** Whether all the values have the same bits. */
export function isUniform(values: tf.TypedArray): boolean {
  if (values.length < 2) return true;
  const bytes = Buffer.from(values.buffer, values.byteOffset, values.byteLength);
  const width = values.BYTES_PER_ELEMENT;
  return bytes.subarray(width).equals(bytes.subarray(0, -width));
}

/** Evaluates nodes on an example of zeros. */
export class Rehearsal {
  /** Held, since the function may dispose of a tensor once it has used it. */
  private readonly captured = new Map<Node, tf.Tensor>();

  /** `isUnknown` marks a captured tensor that follows from the example of an enclosing trace. */
  constructor(private readonly isUnknown: (tensor: tf.Tensor) => boolean) {}

  capture(node: Node, tensor: tf.Tensor): void {
    this.captured.set(node, hold(tensor));
  }

  /** Whether a node's values can be had exactly, and at next to no cost. */
  isCheap(node: Node): boolean {
    const needed = new Set([node]);
    for (const each of needed) {
      const tensor = this.captured.get(each);
      if (needed.size > CHEAP.nodes || sizeOf(each.shape) > CHEAP.size) return false;
      if (tensor && this.isUnknown(tensor)) return false;
      for (const input of each.inputs) needed.add(input);
    }
    return true;
  }

  tensors(nodes: readonly Node[]): tf.Tensor[] {
    const inputs = inOrder(nodes).filter(({ op }) => op === 'input');
    const given = (node: Node): tf.Tensor =>
      this.captured.get(node) ?? tf.zeros([...node.shape], node.dtype);
    return unwatched(() => tf.tidy(() => interpreter(inputs, nodes, 'throw')(inputs.map(given))));
  }

  values(node: Node): tf.TypedArray {
    const [tensor] = this.tensors([node]);
    try {
      return unwatched(() => tensor.dataSync());
    } finally {
      tensor.dispose();
    }
  }

  dispose(): void {
    for (const tensor of this.captured.values()) tensor.dispose();
  }
}
