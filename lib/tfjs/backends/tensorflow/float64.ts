/**
 * Norms and sums over records in float64, which the stated sensitivity relies on. TensorFlow.js has
 * no such type, so these go through the binding, and stay on the device.
 */
import * as tf from '@tensorflow/tfjs';
import type { Node } from '../../../compiler/graph/node';
import { rewrite } from '../../../compiler/graph/traversal';
import { closureCall } from '../closure-kernel';
import type { Handle, TensorflowBackend } from './backend';

/** TF_DOUBLE in TensorFlow's C API, which the binding does not name. */
const DOUBLE = 2;

/** Runs operations on handles, and deletes their results when it is disposed of. */
class Scope {
  private readonly made: Handle[] = [];

  constructor(private readonly backend: TensorflowBackend) {}

  run(operation: string, types: Record<string, number>, ...ids: number[]): number {
    this.made.push(this.execute(operation, types, ids));
    return this.made[this.made.length - 1].id;
  }

  idOf(tensor: tf.TensorInfo): number {
    return this.backend.getInputTensorIds([tensor])[0];
  }

  widen(tensor: tf.TensorInfo): number {
    const types = { SrcT: this.backend.binding.TF_FLOAT, DstT: DOUBLE };
    return this.run('Cast', types, this.idOf(tensor));
  }

  narrow(id: number): tf.Tensor {
    const types = { SrcT: DOUBLE, DstT: this.backend.binding.TF_FLOAT };
    return this.backend.createOutputTensor(this.execute('Cast', types, [id]));
  }

  dispose(): void {
    for (const { id } of this.made.splice(0)) this.backend.binding.deleteTensor(id);
  }

  private execute(operation: string, types: Record<string, number>, ids: number[]): Handle {
    const { binding } = this.backend;
    const type = binding.TF_ATTR_TYPE;
    const attributes = Object.entries(types).map(([name, value]) => ({ name, type, value }));
    return binding.executeOp(operation, attributes, ids, 1)[0];
  }
}

function sumInFloat64(
  backend: TensorflowBackend,
  scope: Scope,
  { op, shape }: Node,
  [x, y]: tf.Tensor[],
): tf.Tensor {
  const multiply = (a: tf.Tensor, b: tf.Tensor): tf.Tensor =>
    scope.narrow(scope.run('BatchMatMulV2', { T: DOUBLE }, scope.widen(a), scope.widen(b)));
  const int = (value: number): tf.Scalar => tf.scalar(value, 'int32');
  const { TF_INT32 } = backend.binding;
  if (op === 'reduce') {
    const types = { T: DOUBLE, Tidx: TF_INT32 };
    return scope.narrow(scope.run('Sum', types, scope.widen(x), scope.idOf(int(1))));
  }
  if (op === 'matMul') return multiply(x, y);
  if (op === 'weightedSum') {
    const rows = tf.where(tf.equal(tf.expandDims(y, 1), 0), 0, x); // they may hold NaN
    return multiply(tf.expandDims(y, 0), rows);
  }
  // A scatter. TensorFlow drops the rows whose index is negative.
  const [groups, rows] = shape;
  const starts = tf.reshape(tf.range(0, groups * rows, rows, 'int32'), [groups, 1]);
  const inside = tf.logicalAnd(tf.greaterEqual(y, int(0)), tf.less(y, int(rows)));
  const operands = [tf.where(inside, tf.add(y, starts), int(-1)), int(groups * rows)];
  const types = { T: DOUBLE, Tindices: TF_INT32, Tnumsegments: TF_INT32 };
  const ids = operands.map((operand) => scope.idOf(operand));
  return scope.narrow(scope.run('UnsortedSegmentSum', types, scope.widen(x), ...ids));
}

function evaluate(node: Node, operands: tf.Tensor[]): tf.Tensor {
  const backend = tf.backend() as TensorflowBackend;
  const scope = new Scope(backend);
  try {
    return tf.tidy(() => tf.reshape(sumInFloat64(backend, scope, node, operands), [...node.shape]));
  } finally {
    scope.dispose();
  }
}

/** The same graph, with a kernel of ours for each node that must add up in float64. */
export function withFloat64Sums(outputs: readonly Node[]): Node[] {
  return rewrite<Node>(outputs, (node, inputs) => {
    const precise =
      node.op === 'weightedSum' ||
      (node.op === 'reduce' && node.fn === 'sum') ||
      ('precise' in node && node.precise);
    if (!precise) return inputs.length === 0 ? node : { ...node, inputs };
    const call = closureCall((operands) => evaluate(node, operands), inputs);
    return { op: 'kernel', call, output: 0, inputs, shape: node.shape, dtype: node.dtype };
  });
}
