/**
 * Heavy routines as single nodes, so that a device keeps none of their intermediates. Each means
 * what passes/decompose.ts spells out in primitives.
 */
import { cast } from './arithmetic';
import { broadcast, reshape } from './layout';
import { expect, makeNode, sameShape, sizeOf } from './node';
import type { FusedFunction, Node, Shape } from './node';

function fused(fn: FusedFunction, settings: number[], inputs: Node[], shape: Shape): Node {
  return makeNode({ op: 'fused', fn, settings }, inputs, { shape, dtype: 'float32' });
}

function floats(x: Node): Node {
  expect(x.dtype === 'float32', 'floats');
  return x;
}

/** Sees `x` as rows along its last axis. */
function rowsOf(x: Node): Node {
  const width = x.shape.at(-1) ?? 1;
  return reshape(floats(x), [sizeOf(x.shape) / width, width]);
}

/** One value for each row of `x`. */
function perRow(values: Node, x: Node, dtype: Node['dtype']): Node {
  expect(values.dtype === dtype && sameShape(values.shape, x.shape.slice(0, -1)), 'one a row');
  return reshape(values, [sizeOf(values.shape)]);
}

function rowwise(fn: FusedFunction, settings: number[], x: Node, ...others: Node[]): Node {
  expect(
    others.every(({ shape }) => sameShape(shape, x.shape)),
    'operands of one shape',
  );
  return reshape(fused(fn, settings, [x, ...others].map(rowsOf), rowsOf(x).shape), x.shape);
}

export const softmax = (x: Node): Node => rowwise('softmax', [], x);
/** From the softmax's result. */
export const softmaxGrad = (y: Node, dy: Node): Node => rowwise('softmaxGrad', [], y, dy);

export interface Normalization {
  readonly epsilon: number;
  /** Whether the mean is taken off first, as in layer normalisation and not in RMS normalisation. */
  readonly centred: boolean;
}

export const normalize = (x: Node, { epsilon, centred }: Normalization): Node =>
  rowwise('normalize', [Number(centred), epsilon], x);
export const normalizeGrad = (x: Node, dy: Node, { epsilon, centred }: Normalization): Node =>
  rowwise('normalizeGrad', [Number(centred), epsilon], x, dy);

export const gelu = (x: Node, approximate: boolean): Node =>
  rowwise('gelu', [Number(approximate)], x);
export const geluGrad = (x: Node, dy: Node, approximate: boolean): Node =>
  rowwise('geluGrad', [Number(approximate)], x, dy);

/** A label that names no class has a loss and a gradient of zero. */
export function crossEntropy(logits: Node, labels: Node): Node {
  const flat = perRow(labels, logits, 'int32');
  return reshape(fused('crossEntropy', [], [rowsOf(logits), flat], flat.shape), labels.shape);
}

export function crossEntropyGrad(logits: Node, labels: Node, dy: Node): Node {
  const inputs = [rowsOf(logits), perRow(labels, logits, 'int32'), perRow(dy, logits, 'float32')];
  return reshape(fused('crossEntropyGrad', [], inputs, inputs[0].shape), logits.shape);
}

/**
 * The cross-entropy of hidden × tableᵀ, as the last column of the result. With `withGradient` the
 * columns before it hold its gradient by `hidden`, which comes from the same pass over the table.
 */
export function projectedLoss(
  hidden: Node,
  table: Node,
  labels: Node,
  withGradient: boolean,
): Node {
  const rows = rowsOf(hidden);
  const [count, width] = rows.shape;
  expect(table.shape.length === 2 && table.shape[1] === width, 'a row of the table for each class');
  const columns = withGradient ? width + 1 : 1;
  const inputs = [rows, floats(table), perRow(labels, hidden, 'int32')];
  return reshape(fused('projectedLoss', [Number(withGradient)], inputs, [count, columns]), [
    ...labels.shape,
    columns,
  ]);
}

export interface Attending {
  /** Whether a query sees no later key. The last query is level with the last key. */
  readonly causal: boolean;
  readonly scale: number;
}

/**
 * Queries [count, queries, heads, depth], keys and values [count, keys, groups, depth], and a mask
 * [count, 1 or queries, keys] that is zero where a key is hidden.
 */
export type AttentionOperands = readonly [q: Node, k: Node, v: Node, mask: Node];

function attentionInputs([q, k, v, mask]: AttentionOperands): Node[] {
  const [[count, queries, heads, depth], [, keys, groups]] = [q.shape, k.shape];
  expect(
    q.shape.length === 4 &&
      [k, v].every(({ shape }) => sameShape(shape, [count, keys, groups, depth])) &&
      heads % groups === 0 &&
      mask.shape.length === 3,
    'queries, keys and values that fit',
  );
  const rows = mask.shape[1] === 1 ? 1 : queries;
  return [...[q, k, v].map(floats), broadcast(cast(mask, 'float32'), [count, rows, keys])];
}

/** A query that sees no key gives zeros. */
export function attention(operands: AttentionOperands, { causal, scale }: Attending): Node {
  return fused('attention', [Number(causal), scale], attentionInputs(operands), operands[0].shape);
}

/** [count, size]: for each entry the gradient of its queries, of its keys and of its values. */
export function attentionGrad(
  operands: AttentionOperands,
  dy: Node,
  { causal, scale }: Attending,
): Node {
  const [q, k] = operands;
  expect(sameShape(dy.shape, q.shape), 'a gradient for each result');
  const size = sizeOf(q.shape.slice(1)) + 2 * sizeOf(k.shape.slice(1));
  const inputs = [...attentionInputs(operands), floats(dy)];
  return fused('attentionGrad', [Number(causal), scale], inputs, [q.shape[0], size]);
}

/** For each of indices [records, positions], the last position that has the same one, as a float. */
export function lastAlike(indices: Node): Node {
  expect(indices.dtype === 'int32' && indices.shape.length === 2, 'rows of indices');
  return fused('lastAlike', [], [indices], indices.shape);
}

/**
 * Σ weight × aᵀb over records, for a [records, positions, m] and b [records, positions, n], with
 * rows [records, count, n] added in at indices [records, count]. The sum over records is precise,
 * and `gramNorm` covers the rounding of each record's product. A weight of zero also cancels NaN.
 */
export function weightedProduct(
  a: Node,
  b: Node,
  weights: Node,
  ...added: [rows: Node, indices: Node] | []
): Node {
  return fused('weightedProduct', [], [a, b, weights, ...added], [a.shape[2], b.shape[2]]);
}
