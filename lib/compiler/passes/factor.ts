/** Finds the factors of one example's gradient, from which its norm is cheaper than from itself. */
import { add } from '../graph/arithmetic';
import { concat, fill, reshape, swapAxes, uniformValue } from '../graph/layout';
import { sameShape, sizeOf } from '../graph/node';
import type { Node, NodeOf } from '../graph/node';

/** A block of a gradient, with its elements in row-major order. */
export type Piece =
  /** aᵀb, for a [positions, m] and b [positions, n]: dense layers and convolutions. */
  | { readonly kind: 'product'; readonly parts: readonly [a: Node, b: Node] }
  /** Rows [positions, width] added into a table at indices [positions]: embeddings. */
  | {
      readonly kind: 'rows';
      readonly parts: readonly [rows: Node, indices: Node];
      readonly tableRows: number;
    }
  | { readonly kind: 'whole'; readonly parts: readonly [flat: Node] };

export interface Factored {
  readonly pieces: readonly Piece[];
  /** Puts together one node a piece, taken from the front of `blocks`. */
  assemble(blocks: Node[]): Node;
}

/** The terms of a sum. A weight used several times has a term for each use. */
function termsOf(roots: readonly Node[]): Node[] {
  const terms: Node[] = [];
  const pending = [...roots];
  const opened = new Set<Node>();
  for (let node = pending.pop(); node; node = pending.pop()) {
    // A sum met a second time stays whole, as opening shared sums again can take exponential time.
    if (node.op === 'reshape' || (node.op === 'map' && node.fn === 'add' && !opened.has(node))) {
      opened.add(node);
      pending.push(...node.inputs);
    } else if (uniformValue(node) !== 0) {
      terms.push(node);
    }
  }
  return terms;
}

const matrix = (x: Node): Node => reshape(x, x.shape.slice(-2));

function asPiece(terms: readonly Node[], size: number): Piece {
  const alike = (op: Node['op']): boolean =>
    terms.length > 0 &&
    terms.every(
      ({ op: own, shape }) =>
        own === op && sizeOf(shape.slice(-2)) === size && shape.at(-1) === terms[0].shape.at(-1),
    );
  const joined = (part: (inputs: readonly Node[]) => Node): Node =>
    concat(
      terms.map(({ inputs }) => part(inputs)),
      0,
    );

  // Joining the positions of all uses keeps the cross terms between them in the norm.
  if (alike('matMul'))
    return {
      kind: 'product',
      parts: [joined(([a]) => swapAxes(matrix(a))), joined(([, b]) => matrix(b))],
    };
  if (alike('scatter')) {
    const indices = joined(([, at]) => reshape(at, [at.shape[1]]));
    return {
      kind: 'rows',
      parts: [joined(([rows]) => matrix(rows)), indices],
      tableRows: terms[0].shape[1],
    };
  }
  return {
    kind: 'whole',
    parts: [terms.map((term) => reshape(term, [size])).reduce(add, fill(0, [size]))],
  };
}

/** Whether every term joins the same blocks, as the gradient of a weight that was split does. */
function splitAlike(terms: readonly Node[]): terms is NodeOf<'concat'>[] {
  const [first] = terms;
  return (
    first?.op === 'concat' &&
    terms.every(
      (term) =>
        term.op === 'concat' &&
        term.axis === first.axis &&
        term.inputs.length === first.inputs.length &&
        term.inputs.every(({ shape }, i) => sameShape(shape, first.inputs[i].shape)),
    )
  );
}

/** Factors the sum of `addends`, which all have one shape. */
export function factor(addends: readonly Node[]): Factored {
  const [{ shape }] = addends;
  const terms = termsOf(addends);
  if (!splitAlike(terms)) {
    return {
      pieces: [asPiece(terms, sizeOf(shape))],
      assemble: (blocks) => reshape(blocks.shift() as Node, shape),
    };
  }
  const parts = terms[0].inputs.map((_, i) => factor(terms.map(({ inputs }) => inputs[i])));
  return {
    pieces: parts.flatMap(({ pieces }) => pieces),
    assemble: (blocks) =>
      reshape(
        concat(
          parts.map((part) => part.assemble(blocks)),
          terms[0].axis,
        ),
        shape,
      ),
  };
}
