/** Running sums and products, by doubling: a step for each bit of the axis's length. */
import { map } from './arithmetic';
import { concat, fill, flip, sliceAxis } from './layout';
import type { Node } from './node';

export interface Scanning {
  readonly exclusive?: boolean;
  readonly reverse?: boolean;
}

export function scan(
  fn: 'add' | 'mul',
  x: Node,
  axis: number,
  { exclusive, reverse }: Scanning,
): Node {
  if (reverse) return flip(scan(fn, flip(x, axis), axis, { exclusive }), axis);
  const length = x.shape[axis];
  const shifted = (y: Node, by: number): Node => {
    const start = fill(fn === 'add' ? 0 : 1, x.shape.with(axis, by), x.dtype);
    return by === length ? start : concat([start, sliceAxis(y, axis, 0, length - by)], axis);
  };
  let result = exclusive ? shifted(x, 1) : x;
  for (let by = 1; by < length; by *= 2) result = map(fn, result, shifted(result, by));
  return result;
}
