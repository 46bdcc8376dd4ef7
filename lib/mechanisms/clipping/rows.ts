/** Which rows of a chunk count towards their records, and for how much. */
import {
  add,
  and,
  div,
  isFinite,
  less,
  map,
  mul,
  reduce,
  where,
} from '../../compiler/graph/arithmetic';
import { around, reshape } from '../../compiler/graph/layout';
import type { Node } from '../../compiler/graph/node';
import type { Piece } from '../../compiler/passes/factor';

/** What the trace gives, with an entry for each row of a chunk. */
export interface Rows {
  readonly losses: Node;
  readonly weights?: Node;
  /** The parts of each piece of the gradient. */
  readonly pieces: readonly { readonly kind: Piece['kind']; readonly parts: readonly Node[] }[];
}

/** For each term of a piece, the parts whose product it is. The others are indices. */
const TERMS: Record<Piece['kind'], readonly (readonly number[])[]> = {
  whole: [[0]],
  rows: [[0]],
  product: [[0, 1]],
  tied: [[0, 1], [2]],
};

const along = (values: Node, like: Node): Node =>
  reshape(
    values,
    like.shape.map((length, axis) => (axis === 0 ? length : 1)),
  );

const squares = (x: Node): Node =>
  reshape(reduce('sum', around(map('square', x), 1, x.shape.length), [1]), [x.shape[0]]);

export const byRecord = (fn: 'sum' | 'max', x: Node, records: number): Node =>
  reshape(reduce(fn, reshape(x, [records, x.shape[0] / records]), [1]), [records]);

/** Within [0, 1], which keeps the sensitivity whatever the loss gave. NaN becomes 0. */
export const clamped = (weights: Node): Node =>
  where(less(0, weights), map('minimum', weights, 1), 0);

/** Whether a row would leave its record's loss and norm finite, and so need not cost it the others. */
export function isSound({ losses, pieces }: Rows): Node {
  const sizes = pieces.flatMap(({ kind, parts }) =>
    TERMS[kind].map((factors) => factors.map((part) => squares(parts[part])).reduce(mul)),
  );
  return and(isFinite(losses), isFinite(sizes.reduce(add, losses)));
}

/** Zeros in place of the rows that are not `kept`. It selects, since 0 × NaN is NaN. */
export function only(kept: Node, { losses, weights, pieces }: Rows): Rows {
  const select = (x: Node): Node => where(along(kept, x), x, 0);
  return {
    losses: select(losses),
    weights: weights && select(weights),
    pieces: pieces.map(({ kind, parts }) => ({ kind, parts: parts.map(select) })),
  };
}

/**
 * A record takes the largest weight of its rows, to be applied after clipping. Before it, each row is
 * weighted relative to that. Unclipped, that is the weighted sum of the rows.
 */
export function weighRecords(rows: Rows, records: number): Rows {
  const { weights } = rows;
  if (!weights || weights.shape[0] === records) return rows;
  const most = byRecord('max', weights, records);
  const own = reshape(weights, [records, weights.shape[0] / records]);
  const shares = reshape(
    where(along(less(0, most), own), div(own, along(most, own)), 1),
    weights.shape,
  );
  const pieces = rows.pieces.map(({ kind, parts }) => ({
    kind,
    parts: parts.map((part, i) =>
      TERMS[kind].some((factors) => factors.at(-1) === i) ? mul(part, along(shares, part)) : part,
    ),
  }));
  return { losses: rows.losses, weights: most, pieces };
}
