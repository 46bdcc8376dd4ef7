import * as tf from '@tensorflow/tfjs';
import { UnsupportedModelError } from '../../base/errors';
import { fill } from '../../compiler/graph/layout';
import { constant, empty, input, isNumeric, sizeOf } from '../../compiler/graph/node';
import type { KernelCall, Node, Spec } from '../../compiler/graph/node';
import type { GraphFunction } from '../../compiler/passes/pullback';
import { isUserKernel } from '../backends/user-kernels';
import { hasLowering, lower } from '../lowering';
import type { KnownParts } from './complex';
import {
  CONSTANTS,
  DeferredStore,
  EXAMPLE,
  VARIABLES,
  isDeferred,
  markOrigin,
  originOfData,
} from './deferred';
import { isVariableData, unwatched } from './engine';
import type { KernelResult, Observer } from './engine';
import { Rehearsal, isUniform, zerosOf } from './rehearsal';

export type Distribution = 'uniform' | 'gaussian';

/** Kernels whose output shape depends on the values that go in. */
const SHAPE_FROM_VALUES =
  /^(Unique|NonMaxSuppression|Sparse(?!ToDense)|Ragged|String(NGrams|Split))/;
/** Kernels that make a tensor from attributes alone. Their outputs are read as constants. */
const SOURCES = new Set(['Fill', 'Range', 'LinSpace']);

/** Kernels that throw for an index out of range, each with the input that holds the indices. */
const INDICES: Partial<Record<string, string>> = {
  GatherNd: 'indices',
  ScatterNd: 'indices',
  TensorScatterUpdate: 'indices',
  SparseToDense: 'sparseIndices',
  Bincount: 'x',
  DenseBincount: 'x',
};
/** Reductions that have no value over no elements. */
const NEEDS_ELEMENTS = new Set(['Mean', 'Max', 'Min', 'ArgMax', 'ArgMin']);

const ONE_EXAMPLE = 'Check its sizes: it is given one example at a time.';

const isEmpty = ({ shape }: Spec): boolean => sizeOf(shape) === 0;
const describeEmpty = (kernel: string, { shape }: Spec): string =>
  `an empty tensor (size 0, shape [${shape.join(', ')}], from ${kernel})`;

function originOf(tensor: tf.Tensor): number {
  return !isDeferred(tensor) && tensor instanceof tf.Variable
    ? VARIABLES
    : originOfData(tensor.dataId);
}

/** Whether a trace made this tensor from its example or from a variable. */
export const isPlaceholder = (tensor: tf.Tensor): boolean =>
  originOfData(tensor.dataId) !== CONSTANTS && !(tensor instanceof tf.Variable);

const listOf = (result: KernelResult): tf.Tensor[] => (Array.isArray(result) ? result : [result]);

/** A kernel's outputs in primitives, if they can be had without running it. */
function lowered({ name, attrs, inputNames }: KernelCall, inputs: Node[]): Node | Node[] | void {
  // A lowering says what TensorFlow.js's kernel does, which the user's need not.
  if (isUserKernel(name)) return;
  if (name === tf.Fill) {
    const { shape, value, dtype = 'float32' } = attrs as tf.FillAttrs;
    const isPlain = typeof value === 'number' && dtype !== 'bool' && isNumeric({ shape, dtype });
    return isPlain ? fill(value, [...shape], dtype) : undefined;
  }
  const named: Record<string, Node> = {};
  const parts = name === tf.Concat ? inputs.filter((node) => !isEmpty(node)) : inputs;
  parts.forEach((node, i) => (named[inputNames?.[i] ?? i] = node));
  return lower(name, named, attrs as tf.NamedAttrMap);
}

/**
 * Builds a graph from the kernel calls that it observes. A call that has a lowering does not run: it
 * gives deferred tensors, whose values the graph can supply in the rare case that they are wanted.
 */
export class Recorder implements Observer {
  /** Tensors and variables from outside the function, which become inputs. */
  readonly captured = new Map<Node, tf.Tensor>();
  /** Random tensors, which become inputs to be drawn afresh for each example. */
  readonly draws = new Map<Node, Distribution>();
  readonly parts: KnownParts = new WeakMap();
  /** Whether the graph's gradient would be the function's. */
  keepsGradient = true;
  /** The innermost layer at work, forward or backward, for error messages. */
  layer: tf.layers.Layer | undefined;

  /** The last tensor with no elements that a kernel made of one with some, in words. */
  private emptied: string | undefined;

  private readonly nodes = new Map<number, Node>();
  private readonly firstId = tf.tidy(() => tf.scalar(0).id);
  private readonly store = new DeferredStore();
  private readonly rehearsal = new Rehearsal((tensor) => originOf(tensor) === EXAMPLE);

  /** `trained` are the variables that are differentiated, if that is known. */
  constructor(
    private readonly nested: boolean,
    readonly trained?: readonly tf.Variable[],
  ) {}

  /** A tensor that stands for an input. */
  placeholder({ shape, dtype }: Spec): [tf.Tensor, Node] {
    const node = input({ shape: [...shape], dtype });
    if (isNumeric(node)) return [this.defer(node, EXAMPLE), node];
    return [this.note(tf.zeros([...shape], dtype), node, EXAMPLE), node];
  }

  draw(distribution: Distribution, shape: Spec['shape']): tf.Tensor {
    const [tensor, node] = this.placeholder({ shape, dtype: 'float32' });
    this.draws.set(node, distribution);
    return tensor;
  }

  nodeOf(tensor: tf.Tensor): Node {
    let node = this.nodes.get(tensor.id);
    if (!node) this.nodes.set(tensor.id, (node = this.adopt(tensor)));
    return node;
  }

  refusal(problem: string, cause?: unknown): UnsupportedModelError {
    const subject = this.layer
      ? `The layer ${this.layer.name} (${this.layer.getClassName()})`
      : 'The function';
    return new UnsupportedModelError(`${subject} ${problem}`, { cause });
  }

  /** For when the function's scope has ended. What it kept gets zeros if it follows from the example. */
  close(): void {
    try {
      this.store.settle();
    } finally {
      this.rehearsal.dispose();
    }
  }

  kernel(
    call: KernelCall,
    tensors: tf.Tensor[],
    run: (inputs: tf.Tensor[]) => KernelResult,
  ): KernelResult {
    const origin = tensors.reduce((most, tensor) => Math.max(most, originOf(tensor)), CONSTANTS);
    const inputs = tensors.map((tensor) => this.nodeOf(tensor));
    const nodes = lowered(call, inputs);
    if (nodes) {
      // Indices that are bad for a row of zeros may be so for every row. The kernel says why.
      if (call.name === tf.GatherV2 && this.gathersOutside(call, tensors))
        tf.dispose(this.runOn(run, () => this.rehearsal.tensors(inputs)));
      this.checkIndices(call, tensors, run);
      if (call.name === tf.SplitV) this.noteEmptied(call.name, nodes as Node[]);
      if (call.name === tf.RealDiv && origin === CONSTANTS) this.checkQuotient(nodes as Node);
      return Array.isArray(nodes)
        ? nodes.map((node) => this.defer(node, origin))
        : this.defer(nodes, origin);
    }

    if (origin !== CONSTANTS && SHAPE_FROM_VALUES.test(call.name)) {
      throw this.refusal(
        `calls ${call.name}, whose shape depends on the values that go in. Use a mask of fixed shape instead.`,
      );
    }
    const result = this.runKernel(call.name, tensors, run);
    const outputs = listOf(result);
    if (!inputs.some(isEmpty)) this.noteEmptied(call.name, outputs);
    // What comes of no elements is a constant, like what comes of no inputs.
    if (inputs.every(isEmpty) && NEEDS_ELEMENTS.has(call.name) && !isEmpty(outputs[0])) {
      const what = this.emptied ?? describeEmpty('its input', inputs[0]);
      throw this.refusal(`takes the ${call.name} of ${what}, which has none. ${ONE_EXAMPLE}`);
    }
    if (SOURCES.has(call.name) || (inputs.length > 0 && inputs.every(isEmpty))) return result;
    outputs.forEach((tensor, output) => {
      const { shape, dtype } = tensor;
      if (isEmpty(tensor)) return;
      this.note(tensor, { op: 'kernel', call, output, inputs, shape, dtype }, origin);
    });
    return result;
  }

  derive(build: GraphFunction, tensors: tf.Tensor[]): tf.Tensor {
    const [node] = build(tensors.map((tensor) => this.nodeOf(tensor)));
    return this.defer(node, Math.max(...tensors.map(originOf)));
  }

  known(tensors: tf.Tensor[], fn: (values: tf.Tensor[]) => tf.Tensor): tf.Tensor | undefined {
    if (tensors.some((tensor) => originOf(tensor) !== CONSTANTS)) return undefined;
    const nodes = tensors.map((tensor) => this.nodeOf(tensor));
    return unwatched(() => tf.tidy(() => fn(this.rehearsal.tensors(nodes))));
  }

  hasOwnGradient(): void {
    this.keepsGradient = false;
  }

  disconnected(): void {
    if (!this.emptied) return;
    throw this.refusal(
      `makes ${this.emptied}, and no variable reaches the loss by another way. ${ONE_EXAMPLE}`,
    );
  }

  copy(tensor: tf.Tensor): tf.Tensor {
    return this.defer(this.nodeOf(tensor), originOf(tensor));
  }

  dropoutDraw(shape: number[]): tf.Tensor {
    return unwatched(() => this.draw('uniform', shape));
  }

  read(dataId: object): void {
    if (originOfData(dataId) === CONSTANTS && !isVariableData(dataId)) return;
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

  private noteEmptied(kernel: string, outputs: readonly Spec[]): void {
    const output = outputs.find(isEmpty);
    if (output) this.emptied = describeEmpty(kernel, output);
  }

  /** A mean written as a sum over a count would make every example's loss NaN. */
  private checkQuotient(node: Node): void {
    if (!this.emptied || !this.rehearsal.isCheap(node)) return;
    if (!this.rehearsal.values(node).some(Number.isNaN)) return;
    throw this.refusal(`divides 0 by 0, after it made ${this.emptied}. ${ONE_EXAMPLE}`);
  }

  private note(tensor: tf.Tensor, node: Node, origin: number): tf.Tensor {
    markOrigin(tensor, origin);
    this.nodes.set(tensor.id, node);
    return tensor;
  }

  private defer(node: Node, origin: number): tf.Tensor {
    const compute = (): tf.TypedArray =>
      origin === EXAMPLE ? zerosOf(node) : this.rehearsal.values(node);
    return this.note(this.store.make(node, origin, compute), node, origin);
  }

  private runOn(
    run: (inputs: tf.Tensor[]) => KernelResult,
    inputs: () => tf.Tensor[],
  ): KernelResult {
    return tf.tidy(() => run(unwatched(inputs)));
  }

  /** Runs a kernel for its shapes, with zeros for whatever follows from the example. */
  private runKernel(
    name: string,
    tensors: tf.Tensor[],
    run: (inputs: tf.Tensor[]) => KernelResult,
  ): KernelResult {
    if (!tensors.some(isDeferred)) return run(tensors);
    const real = (tensor: tf.Tensor): tf.Tensor => {
      if (!isDeferred(tensor)) return tensor;
      return originOf(tensor) === EXAMPLE
        ? tf.zeros(tensor.shape, tensor.dtype)
        : this.rehearsal.tensors([this.nodeOf(tensor)])[0];
    };
    try {
      return this.runOn(run, () => tensors.map(real));
    } catch (error) {
      if (hasLowering(name) && !isUserKernel(name)) throw error;
      // It may refuse zeros where the function never gives it any, as a factorisation does.
      const inputs = tensors.map((tensor) => this.nodeOf(tensor));
      return this.runOn(run, () => this.rehearsal.tensors(inputs));
    }
  }

  /** Lets a kernel throw on indices that can be had now. */
  private checkIndices(
    { name, inputNames }: KernelCall,
    tensors: tf.Tensor[],
    run: (inputs: tf.Tensor[]) => KernelResult,
  ): void {
    const indices = tensors[inputNames?.indexOf(INDICES[name] as string) ?? -1];
    if (!indices) return;
    const node = this.nodeOf(indices);
    if (originOf(indices) !== CONSTANTS && !this.rehearsal.isCheap(node)) return;
    const standIn = (tensor: tf.Tensor): tf.Tensor =>
      tensor === indices ? this.rehearsal.tensors([node])[0] : tf.zeros(tensor.shape, tensor.dtype);
    tf.dispose(this.runOn(run, () => tensors.map(standIn)));
  }

  private gathersOutside({ attrs, inputNames }: KernelCall, tensors: tf.Tensor[]): boolean {
    const [x, indices] = ['x', 'indices'].map((name) => tensors[inputNames!.indexOf(name)]);
    const node = this.nodeOf(indices);
    if (originOf(indices) !== CONSTANTS && !this.rehearsal.isCheap(node)) return false;
    const rows = x.shape[tf.util.parseAxisParam((attrs as tf.GatherV2Attrs).axis!, x.shape)[0]];
    return this.rehearsal.values(node).some((index: number) => index < 0 || index >= rows);
  }

  /** The node for a tensor that no observed kernel made. */
  private adopt(tensor: tf.Tensor): Node {
    if (isEmpty(tensor)) return empty(tensor);
    if (tensor.id < this.firstId) {
      if (!this.nested && isPlaceholder(tensor)) {
        throw this.refusal(
          'keeps state: it uses a tensor that an earlier call made from its example or a variable, and that would be frozen. Compute it in every call.',
        );
      }
      const node = input(tensor);
      this.rehearsal.capture(node, tensor);
      this.captured.set(node, tensor);
      return node;
    }
    if (!isNumeric(tensor)) {
      throw this.refusal(`makes a constant of type ${tensor.dtype}. Make it beforehand.`);
    }
    if (isPlaceholder(tensor)) this.read(tensor.dataId);
    const values = unwatched(() => tensor.dataSync());
    return isUniform(values)
      ? fill(values[0], tensor.shape, tensor.dtype)
      : constant(values, tensor);
  }
}
