/** Nodes that compute. Arguments broadcast, and a plain number takes its neighbour's type. */
import { around, broadcast, fill, jointShape, reshape, unbroadcast, uniformValue } from './layout';
import { axesOf, expect, makeNode, sameShape, sizeOf } from './node';
import type { DType, MapFunction, Node, Reducer, Shape } from './node';

export type Operand = Node | number;

const COMPARISONS: readonly MapFunction[] = ['equal', 'less', 'lessEqual'];
const ON_BOOLS: readonly MapFunction[] = ['equal', 'logicalAnd', 'logicalOr'];
// prettier-ignore
const ON_INTS: readonly MapFunction[] = ['add', 'sub', 'mul', 'maximum', 'minimum', 'mod', 'floorDiv', ...COMPARISONS];

/** Computes on the smallest shape that the arguments need, and broadcasts the result instead. */
function elementwise(fn: MapFunction, args: readonly Node[], dtype: DType): Node {
  const full = jointShape(args.map((arg) => arg.shape));
  const sources = args.map((arg) => unbroadcast(broadcast(arg, full)));
  const shape = jointShape(sources.map((source) => source.shape));
  const inputs = sources.map((source) => broadcast(source, shape));
  return broadcast(makeNode({ op: 'map', fn }, inputs, { shape, dtype }), full);
}

function asNodes(operands: readonly Operand[]): Node[] {
  const dtype = operands.find((operand) => typeof operand !== 'number')?.dtype ?? 'float32';
  const nodes = operands.map((x) => (typeof x === 'number' ? fill(x, [], dtype) : x));
  expect(
    nodes.every((x) => x.dtype === dtype),
    'operands of one type',
  );
  return nodes;
}

/** What `fn` comes to when one argument is a constant that makes it trivial. */
function shortcut(fn: MapFunction, [a, b]: readonly Node[]): Node | undefined {
  if (!b) return undefined;
  const [left, right] = [uniformValue(a), uniformValue(b)];
  if ((fn === 'mul' && left === 1) || (fn === 'add' && left === 0)) return b;
  if (right === 1 && (fn === 'mul' || fn === 'div' || fn === 'pow')) return a;
  if (right === 0 && (fn === 'add' || fn === 'sub')) return a;
  if (fn === 'pow' && right === 2) return map('square', a);
  if (fn === 'pow' && right === 3) return mul(map('square', a), a);
  if (left === undefined || right === undefined) return undefined;
  // Gradient rules derive constants, such as a power's exponent less one.
  const folded = fn === 'sub' ? left - right : fn === 'div' ? left / right : undefined;
  return folded === undefined ? undefined : fill(folded, [], a.dtype);
}

export function map(fn: Exclude<MapFunction, 'cast' | 'where'>, ...operands: Operand[]): Node {
  const args = asNodes(operands);
  const { dtype } = args[0];
  const allowed =
    dtype === 'float32' ? fn !== 'floorDiv' : (dtype === 'int32' ? ON_INTS : ON_BOOLS).includes(fn);
  expect(allowed, `${fn} on another type`);
  const simple = shortcut(fn, args);
  if (simple) {
    const shape = jointShape(args.map((arg) => arg.shape));
    // The constant's shape must fit too, though it goes unused.
    for (const arg of args) broadcast(arg, shape);
    return broadcast(simple, shape);
  }
  return elementwise(fn, args, COMPARISONS.includes(fn) ? 'bool' : dtype);
}

export const add = (a: Operand, b: Operand): Node => map('add', a, b);
export const sub = (a: Operand, b: Operand): Node => map('sub', a, b);
export const mul = (a: Operand, b: Operand): Node => map('mul', a, b);
export const div = (a: Operand, b: Operand): Node => map('div', a, b);
export const less = (a: Operand, b: Operand): Node => map('less', a, b);
export const equal = (a: Operand, b: Operand): Node => map('equal', a, b);
export const and = (a: Node, b: Node): Node => map('logicalAnd', a, b);
export const not = (x: Node): Node => equal(x, 0);
export const isFinite = (x: Node): Node => less(map('abs', x), Infinity);

export function where(condition: Node, ifTrue: Operand, ifFalse: Operand): Node {
  const [a, b] = asNodes([ifTrue, ifFalse]);
  expect(condition.dtype === 'bool', 'a condition');
  return elementwise('where', [condition, a, b], a.dtype);
}

export function cast(x: Node, dtype: DType): Node {
  expect(dtype !== 'complex64' && dtype !== 'string', 'a cast between numbers');
  if (x.dtype === dtype) return x;
  return dtype === 'bool' ? not(equal(x, 0)) : elementwise('cast', [x], dtype);
}

export function sign(x: Node): Node {
  return sub(cast(less(0, x), x.dtype), cast(less(x, 0), x.dtype));
}

/** Abramowitz and Stegun's formula 7.1.26, good to 1.5e-7. */
export function erf(x: Node): Node {
  const t = div(1, add(mul(map('abs', x), 0.3275911), 1));
  const series = [-1.453152027, 1.421413741, -0.284496736, 0.254829592].reduce(
    (sum, a) => mul(add(sum, a), t),
    mul(t, 1.061405429),
  );
  return mul(sign(x), sub(1, mul(series, map('exp', map('neg', map('square', x))))));
}

/** Reduces over `axes`, by default all, and keeps them with size 1. */
export function reduce(fn: Reducer, x: Node, axes: Shape = axesOf(x.shape)): Node {
  const findsPlace = fn === 'argMax' || fn === 'argMin';
  expect(x.dtype !== 'bool' || fn === 'max' || fn === 'min', `${fn} on numbers`);
  const long = axesOf(x.shape).filter((axis) => x.shape[axis] > 1);
  const last = long.findLast((axis) => axes.includes(axis));
  if (last === undefined) return findsPlace ? fill(0, x.shape, 'int32') : x;

  // One run of neighbouring axes at a time, the innermost first.
  const first = (long.findLast((axis) => axis < last && !axes.includes(axis)) ?? -1) + 1;
  const folded = around(x, first, last + 1);
  const dtype = findsPlace ? 'int32' : x.dtype;
  const reduced = makeNode({ op: 'reduce', fn }, [folded], {
    shape: folded.shape.toSpliced(1, 1),
    dtype,
  });
  const result = reshape(
    reduced,
    x.shape.map((length, axis) => (axis >= first && axis <= last ? 1 : length)),
  );
  return findsPlace ? result : reduce(fn, result, axes);
}

export function matMul(a: Node, b: Node, precise: boolean = false): Node {
  const [[m, k], [rows, n]] = [a.shape.slice(-2), b.shape.slice(-2)];
  expect(k === rows && a.dtype === 'float32' && b.dtype === 'float32', 'matrices that fit');
  const batch = jointShape([a.shape.slice(0, -2), b.shape.slice(0, -2)]);
  const shape = [...batch, m, n];
  const left = broadcast(a, [...batch, m, k]);
  const right = broadcast(b, [...batch, k, n]);

  // With one right-hand matrix for the whole batch, the batch is just more rows.
  const shared = unbroadcast(right);
  if (
    batch.length > 0 &&
    sizeOf(shared.shape.slice(0, -2)) === 1 &&
    sameShape(shared.shape.slice(-2), [k, n])
  ) {
    return reshape(
      matMul(reshape(left, [sizeOf(batch) * m, k]), reshape(shared, [k, n]), precise),
      shape,
    );
  }
  return makeNode({ op: 'matMul', precise }, [left, right], { shape, dtype: 'float32' });
}

/** One row of a matrix whose rows are all the same. */
function repeatedRow(x: Node): Node | undefined {
  const source = unbroadcast(x);
  if (x.shape.at(-2) === 1 || source.shape.at(-2) !== 1) return undefined;
  return broadcast(source, x.shape.with(-2, 1));
}

/** Behind a mean over positions, a gradient has the same row at each, and one product serves them all. */
export function multiply(a: Node, b: Node): Node {
  const [left, right] = [a, b].map(repeatedRow);
  if (right && a.shape.at(-1) === b.shape.at(-2))
    return multiply(reduce('sum', a, [a.shape.length - 1]), right);
  if (!left) return matMul(a, b);
  const row = matMul(left, b);
  return broadcast(row, row.shape.with(-2, a.shape[a.shape.length - 2]));
}

export function weightedSum(rows: Node, weights: Node): Node {
  return makeNode({ op: 'weightedSum' }, [rows, weights], {
    shape: [rows.shape[1]],
    dtype: 'float32',
  });
}

export function gramNorm(a: Node, b: Node): Node {
  return makeNode({ op: 'gramNorm' }, [a, b], { shape: [a.shape[0]], dtype: 'float32' });
}
