import * as tf from '@tensorflow/tfjs';
import { UnsupportedModelError } from '../../base/errors';
import { fill } from '../../compiler/graph/layout';
import { isUserKernel } from '../backends/user-kernels';
import { lower } from '../lowering';
import { constant, input, isNumeric, sameShape } from '../../compiler/graph/node';
import type { KernelCall, Node, Spec } from '../../compiler/graph/node';
import { isVariableData } from './engine';
import type { Observer } from './engine';

export type Distribution = 'uniform' | 'gaussian';

/** Kernels whose output shape depends on the values that go in. */
const SHAPE_FROM_VALUES =
  /^(Unique|NonMaxSuppression|Sparse(?!ToDense)|Ragged|String(NGrams|Split))/;
/** Kernels that make a tensor from attributes alone. Their outputs are read as constants. */
const SOURCES = new Set(['Fill', 'Range', 'LinSpace']);

/** Tensors that stand in for an example or follow from one, in any trace, and the ids of their data. */
const placeholders = new WeakSet<object>();

export const isPlaceholder = (tensor: tf.Tensor): boolean => placeholders.has(tensor);

/** Builds a graph from the kernel calls that it observes. */
export class Recorder implements Observer {
  /** Tensors and variables from outside the function, which become inputs. */
  readonly captured = new Map<Node, tf.Tensor>();
  /** Random tensors, which become inputs to be drawn afresh for each example. */
  readonly draws = new Map<Node, Distribution>();
  /** The innermost layer at work, forward or backward, for error messages. */
  layer: tf.layers.Layer | undefined;

  private readonly nodes = new Map<number, Node>();
  private readonly firstId = tf.tidy(() => tf.scalar(0).id);

  /** `trained` are the variables that are differentiated, if that is known. */
  constructor(readonly trained?: readonly tf.Variable[]) {}

  /** A tensor of zeros that stands for an input. */
  placeholder(spec: Spec): [tf.Tensor, Node] {
    const tensor = tf.zeros([...spec.shape], spec.dtype);
    return [tensor, this.declare(tensor)];
  }

  draw(distribution: Distribution, shape: Spec['shape']): tf.Tensor {
    const [tensor, node] = this.placeholder({ shape, dtype: 'float32' });
    this.draws.set(node, distribution);
    return tensor;
  }

  nodeOf(tensor: tf.Tensor): Node {
    const node = this.nodes.get(tensor.id) ?? this.adopt(tensor);
    this.nodes.set(tensor.id, node);
    return node;
  }

  refusal(problem: string, cause?: unknown): UnsupportedModelError {
    const subject = this.layer
      ? `The layer ${this.layer.name} (${this.layer.getClassName()})`
      : 'The function';
    return new UnsupportedModelError(`${subject} ${problem}`, { cause });
  }

  kernel(call: KernelCall, tensors: tf.Tensor[], outputs: tf.Tensor[]): void {
    if (SOURCES.has(call.name)) return;
    if (
      tensors.some((tensor) => tensor instanceof tf.Variable || placeholders.has(tensor.dataId))
    ) {
      if (SHAPE_FROM_VALUES.test(call.name)) {
        throw this.refusal(
          `calls ${call.name}, whose shape depends on the data. Use a mask of fixed shape instead.`,
        );
      }
      for (const output of outputs) placeholders.add(output.dataId).add(output);
    }
    const inputs = tensors.map((tensor) => this.nodeOf(tensor));
    const named = Object.fromEntries(inputs.map((node, i) => [call.inputNames?.[i] ?? i, node]));
    // A lowering says what TensorFlow.js's kernel does, which the user's need not.
    const lowered = isUserKernel(call.name)
      ? []
      : [lower(call.name, named, call.attrs as tf.NamedAttrMap) ?? []].flat();
    outputs.forEach(({ id, shape, dtype }, output) => {
      const node = lowered.at(output);
      const agrees = node && node.dtype === dtype && sameShape(node.shape, shape);
      this.nodes.set(id, agrees ? node : { op: 'kernel', call, output, inputs, shape, dtype });
    });
  }

  dropoutDraw(values: tf.Tensor): void {
    this.draws.set(this.declare(values), 'uniform');
  }

  read(dataId: object): void {
    if (!placeholders.has(dataId) && !isVariableData(dataId)) return;
    throw this.refusal(
      'reads the values of a tensor (dataSync, arraySync, print or the like). It runs once, on placeholder data, so it must use tensor operations alone: branch with tf.where.',
    );
  }

  assign(variable: tf.Variable): void {
    throw this.refusal(
      `assigns to the variable ${variable.name}, which would let one example reach the model or another example unclipped. Change variables only through the optimizer.`,
    );
  }

  createVariable(): void {
    throw this.refusal(
      'creates a variable. Create every variable, and build every layer, beforehand.',
    );
  }

  operation(): () => void {
    const { layer } = this;
    return () => (this.layer = layer);
  }

  private declare(tensor: tf.Tensor): Node {
    const node = input(tensor);
    placeholders.add(tensor.dataId).add(tensor);
    this.nodes.set(tensor.id, node);
    return node;
  }

  /** The node for a tensor that no observed kernel made. */
  private adopt(tensor: tf.Tensor): Node {
    if (tensor.id < this.firstId) {
      const node = input(tensor);
      this.captured.set(node, tensor);
      return node;
    }
    if (!isNumeric(tensor)) {
      throw this.refusal(
        `makes a constant that is empty or of type ${tensor.dtype}. Make it beforehand.`,
      );
    }
    const values = tensor.dataSync();
    const uniform = values.every((value: number) => value === values[0]);
    return uniform ? fill(values[0], tensor.shape, tensor.dtype) : constant(values, tensor);
  }
}
