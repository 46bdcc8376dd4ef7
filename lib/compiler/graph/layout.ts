/** Nodes that move elements without computing. Each returns the simplest equivalent node. */
import { axesOf, constant, expect, makeNode, sameShape, sizeOf } from './node';
import type { DType, Node, Shape } from './node';

const longAxes = (shape: Shape): number[] => axesOf(shape).filter((axis) => shape[axis] !== 1);

export function reshape(x: Node, shape: Shape): Node {
  expect(sizeOf(shape) === sizeOf(x.shape), 'a reshape to keep the size');
  if (sameShape(x.shape, shape)) return x;
  if (x.op === 'reshape') return reshape(x.inputs[0], shape);
  if (x.op === 'constant') return { ...x, shape };
  if (x.op === 'broadcast') {
    // Keeping the broadcast outermost lets later nodes compute on its small source.
    const [source] = x.inputs;
    const [from, to] = [longAxes(x.shape), longAxes(shape)];
    const small = shape.map(() => 1);
    if (sizeOf(source.shape) === 1) return broadcast(reshape(source, small), shape);
    if (from.length === to.length && from.every((axis, i) => x.shape[axis] === shape[to[i]])) {
      to.forEach((axis, i) => (small[axis] = source.shape[from[i]]));
      return broadcast(reshape(source, small), shape);
    }
  }
  return makeNode({ op: 'reshape' }, [x], { shape, dtype: x.dtype });
}

export function transpose(x: Node, perm: Shape): Node {
  expect(
    perm.length === x.shape.length && axesOf(perm).every((axis) => perm.includes(axis)),
    'a permutation',
  );
  const shape = perm.map((axis) => x.shape[axis]);
  const moved = perm.filter((axis) => x.shape[axis] !== 1);
  if (sameShape(moved, longAxes(x.shape))) return reshape(x, shape);
  if (x.op === 'transpose')
    return transpose(
      x.inputs[0],
      perm.map((axis) => x.perm[axis]),
    );
  if (x.op === 'broadcast') return broadcast(transpose(x.inputs[0], perm), shape);
  return makeNode({ op: 'transpose', perm }, [x], { shape, dtype: x.dtype });
}

/** Exchanges two axes, by default the last two. */
export function swapAxes(
  x: Node,
  i: number = x.shape.length - 2,
  j: number = x.shape.length - 1,
): Node {
  return transpose(x, axesOf(x.shape).with(i, j).with(j, i));
}

/** Broadcasts as TensorFlow.js does, with the last axes lined up. */
export function broadcast(x: Node, shape: Shape): Node {
  const aligned = reshape(x, [
    ...new Array<number>(shape.length - x.shape.length).fill(1),
    ...x.shape,
  ]);
  if (sameShape(aligned.shape, shape)) return aligned;
  expect(
    aligned.shape.every((length, axis) => length === 1 || length === shape[axis]),
    'shapes that broadcast',
  );
  return makeNode({ op: 'broadcast' }, [unbroadcast(aligned)], { shape, dtype: x.dtype });
}

export function unbroadcast(x: Node): Node {
  return x.op === 'broadcast' ? x.inputs[0] : x;
}

export function jointShape(shapes: readonly Shape[]): number[] {
  const rank = Math.max(...shapes.map((shape) => shape.length));
  return Array.from({ length: rank }, (_, axis) =>
    Math.max(...shapes.map((shape) => shape[axis - rank + shape.length] ?? 1)),
  );
}

export function fill(value: number, shape: Shape = [], dtype: DType = 'float32'): Node {
  return broadcast(constant([value], { shape: [], dtype }), shape);
}

/** The one value that every element of `x` is known to have, if there is one. */
export function uniformValue(x: Node): number | undefined {
  const source = unbroadcast(x);
  return source.op === 'constant' && source.values.length === 1 ? source.values[0] : undefined;
}

/** 0, 1, …, length − 1 as int32. */
export function iota(length: number): Node {
  return constant(
    new Int32Array(length).map((_, i) => i),
    { shape: [length], dtype: 'int32' },
  );
}

/** The elements at begin + index × strides, for every index within `shape`. */
export function slice(
  x: Node,
  begin: Shape,
  shape: Shape,
  strides: Shape = shape.map(() => 1),
): Node {
  const inside = (index: number, axis: number): boolean => index >= 0 && index < x.shape[axis];
  expect(
    shape.length === x.shape.length &&
      begin.every(
        (first, axis) =>
          inside(first, axis) && inside(first + (shape[axis] - 1) * strides[axis], axis),
      ),
    'a slice to stay inside its tensor',
  );
  if (sameShape(shape, x.shape) && strides.every((stride) => stride === 1)) return x;
  return makeNode({ op: 'slice', begin, strides }, [x], { shape, dtype: x.dtype });
}

export function sliceAxis(x: Node, axis: number, begin: number, length: number): Node {
  return slice(x, x.shape.map(() => 0).with(axis, begin), x.shape.with(axis, length));
}

export function concat(parts: readonly Node[], axis: number): Node {
  const [{ shape, dtype }] = parts;
  expect(
    parts.every(
      (part) => part.dtype === dtype && sameShape(part.shape.with(axis, shape[axis]), shape),
    ),
    'parts that fit together',
  );
  if (parts.length === 1) return parts[0];
  const length = parts.reduce((total, part) => total + part.shape[axis], 0);
  return makeNode({ op: 'concat', axis }, parts, { shape: shape.with(axis, length), dtype });
}

/** Sees `x` as [before, axes from `first` up to `end`, after]. */
export function around(x: Node, first: number, end: number = first + 1): Node {
  const { shape } = x;
  return reshape(x, [shape.slice(0, first), shape.slice(first, end), shape.slice(end)].map(sizeOf));
}

export function flip(x: Node, axis: number): Node {
  if (x.shape[axis] === 1) return x;
  const begin = x.shape.map(() => 0).with(axis, x.shape[axis] - 1);
  return slice(x, begin, x.shape, x.shape.map(() => 1).with(axis, -1));
}

export function padAxis(x: Node, axis: number, [before, after]: Shape, value: number = 0): Node {
  const border = (length: number): Node[] =>
    length === 0 ? [] : [fill(value, x.shape.with(axis, length), x.dtype)];
  return concat([...border(before), x, ...border(after)], axis);
}
