/**
 * The tensor graph: a dozen primitives that every TensorFlow.js kernel is lowered to. Batching,
 * factoring and compiling each need one rule a primitive, instead of one a kernel.
 */

export type Shape = readonly number[];

/** Only `input` and `kernel` nodes may hold complex numbers or strings. */
export type DType = 'float32' | 'int32' | 'bool' | 'complex64' | 'string';

export interface Spec {
  readonly shape: Shape;
  readonly dtype: DType;
}

// prettier-ignore
export const UNARY = [
  'neg', 'abs', 'square', 'sqrt', 'exp', 'log', 'tanh', 'floor', 'ceil', 'round', 'expm1', 'log1p',
  'sin', 'cos', 'tan', 'asin', 'acos', 'atan', 'sinh', 'cosh', 'asinh', 'acosh', 'atanh',
] as const;

// prettier-ignore
export type MapFunction =
  | (typeof UNARY)[number]
  | 'add' | 'sub' | 'mul' | 'div' | 'maximum' | 'minimum' | 'pow' | 'atan2' | 'mod' | 'floorDiv'
  | 'step' | 'equal' | 'less' | 'lessEqual' | 'logicalAnd' | 'logicalOr' | 'cast' | 'where';

/** graph/fused.ts has the operands of each. */
// prettier-ignore
export const FUSED = [
  'softmax', 'softmaxGrad', 'normalize', 'normalizeGrad', 'gelu', 'geluGrad', 'crossEntropy',
  'crossEntropyGrad', 'lastAlike', 'projectedLoss', 'attention', 'attentionGrad', 'weightedProduct',
] as const;

export type FusedFunction = (typeof FUSED)[number];

export type Reducer = 'sum' | 'prod' | 'max' | 'min' | 'argMax' | 'argMin';

export type Triple = readonly [depth: number, height: number, width: number];

/** A window that slides over images of shape [count, pixels, channels]. */
export interface Window {
  readonly input: Triple;
  readonly output: Triple;
  readonly size: Triple;
  readonly stride: Triple;
  readonly dilation: Triple;
  /** Padding before each axis. What is needed after it follows from the rest. */
  readonly before: Triple;
}

/** A TensorFlow.js kernel with no lowering, to be called as it is. */
export interface KernelCall {
  readonly name: string;
  /** Handed back to the kernel, and never looked into. */
  readonly attrs: object | undefined;
  /** The name of each input, or undefined for a kernel that takes a list. */
  readonly inputNames: readonly string[] | undefined;
}

export type Operation =
  | { op: 'input' }
  /** Truth values are stored as the floats 0 and 1. */
  | { op: 'constant'; values: Float32Array | Int32Array }
  /** Element by element, over inputs of one shape. */
  | { op: 'map'; fn: MapFunction }
  /** [outer, length, inner] → [outer, inner] */
  | { op: 'reduce'; fn: Reducer }
  | { op: 'reshape' }
  | { op: 'transpose'; perm: Shape }
  /** Repeats along axes of size 1. The rank stays. */
  | { op: 'broadcast' }
  | { op: 'slice'; begin: Shape; strides: Shape }
  | { op: 'concat'; axis: number }
  /** [..., m, k] × [..., k, n] → [..., m, n]. `precise` asks a device to add up in float64. */
  | { op: 'matMul'; precise: boolean }
  /** table [groups, rows, width], indices [groups, count] → [groups, count, width] */
  | { op: 'gather'; checked: boolean }
  /** values [groups, count, width], indices [groups, count] → [groups, rows, width] */
  | { op: 'scatter'; precise: boolean }
  /** Images ↔ [count, positions, taps × channels] for patches, [count, positions, channels] for pools. */
  | { op: 'window'; kind: 'patches' | 'unpatches' | 'maxPool' | 'maxPoolGrad'; window: Window }
  /** rows [count, width], weights [count] → [width]. Always precise. A weight of zero also cancels NaN. */
  | { op: 'weightedSum' }
  /**
   * a [count, positions, m], b [count, positions, n] → an upper bound on each ‖aᵀb‖² + 2⁻¹²⁶‖b‖².
   * It is infinite if ‖a‖² or ‖b‖² is too large for float32.
   */
  | { op: 'gramNorm' }
  | { op: 'fused'; fn: FusedFunction; settings: readonly number[] }
  /** keys [count, 8], rows [count], scale [1] → [count, width]: that row of each key's stream. */
  | { op: 'draw'; distribution: 'uniform' | 'gaussian'; redrawn: boolean }
  /** One output of a call. Inputs marked in `perExample` have a batch axis to loop over. */
  | { op: 'kernel'; call: KernelCall; output: number; perExample?: readonly boolean[] };

export type Node = Readonly<Operation> & Spec & { readonly inputs: readonly Node[] };

export type NodeOf<Op extends Node['op']> = Extract<Node, { op: Op }>;

export function sizeOf(shape: Shape): number {
  return shape.reduce((size, length) => size * length, 1);
}

export function sameShape(a: Shape, b: Shape): boolean {
  return a.length === b.length && a.every((length, axis) => length === b[axis]);
}

export function axesOf(shape: Shape): number[] {
  return shape.map((_, axis) => axis);
}

/** An invariant of the graph. Lowering treats a failure as "this call has no lowering". */
export function expect(condition: boolean, what: string): asserts condition {
  if (!condition) throw new TypeError(`The tensor graph expects ${what}.`);
}

export function makeNode(
  operation: Operation,
  inputs: readonly Node[],
  { shape, dtype }: Spec,
): Node {
  expect(
    shape.every((length) => Number.isInteger(length) && length > 0),
    'no empty axes',
  );
  return { ...operation, inputs, shape, dtype };
}

export function input({ shape, dtype }: Spec): Node {
  return { op: 'input', inputs: [], shape, dtype };
}

export function constant(values: ArrayLike<number>, spec: Spec): Node {
  const stored = spec.dtype === 'int32' ? new Int32Array(values) : new Float32Array(values);
  return makeNode({ op: 'constant', values: stored }, [], spec);
}

/** A tensor with no elements. No primitive takes one. */
export function empty({ shape, dtype }: Spec): Node {
  return { op: 'constant', values: new Float32Array(), inputs: [], shape, dtype };
}

/** Whether the primitives can compute with such a tensor. */
export function isNumeric({ shape, dtype }: Spec): boolean {
  return dtype !== 'complex64' && dtype !== 'string' && sizeOf(shape) > 0;
}
