/** Finds the factors of one example's gradient, from which its norm is cheaper than from itself. */
import { add, matMul } from '../graph/arithmetic';
import { concat, fill, reshape, swapAxes, transpose, uniformValue } from '../graph/layout';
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
  /** A product with rows added in: a table that is both looked up in and multiplied by. */
  | {
      readonly kind: 'tied';
      readonly parts: readonly [a: Node, b: Node, rows: Node, indices: Node];
    }
  | { readonly kind: 'whole'; readonly parts: readonly [flat: Node] };

export interface Factored {
  readonly pieces: readonly Piece[];
  /** Puts together one node a piece, taken from the front of `blocks`. */
  assemble(blocks: Node[]): Node;
}

const matrix = (x: Node): Node => reshape(x, x.shape.slice(-2));

/** (ab)ᵀ as bᵀaᵀ, for a weight that is transposed before it is used. Either side may be several axes. */
function untransposed(term: Node): Node {
  if (term.op !== 'transpose') return term;
  const [source] = term.inputs;
  const product = source.op === 'reshape' ? source.inputs[0] : source;
  if (product.op !== 'matMul' || sizeOf(product.shape.slice(0, -2)) > 1) return term;
  const moved = term.perm.filter((axis) => source.shape[axis] > 1);
  const inOrder = moved.toSorted((a, b) => a - b);
  const turn = inOrder.indexOf(moved[0]);
  const swapsSides =
    sameShape(moved, [...inOrder.slice(turn), ...inOrder.slice(0, turn)]) &&
    sizeOf(source.shape.slice(moved[0])) === product.shape.at(-1);
  if (!swapsSides) return term;
  const [a, b] = product.inputs.map((operand) => swapAxes(matrix(operand)));
  return matMul(b, a);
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
      terms.push(untransposed(node));
    }
  }
  return terms;
}

function asPiece(terms: readonly Node[], size: number): Piece {
  const [products, scatters] = ['matMul', 'scatter'].map((op) =>
    terms.filter((term) => term.op === op),
  );
  const factorable =
    terms.length > 0 &&
    products.length + scatters.length === terms.length &&
    terms.every(
      ({ shape }) => sizeOf(shape.slice(-2)) === size && shape.at(-1) === terms[0].shape.at(-1),
    );
  // Joining the positions of all uses keeps the cross terms between them in the norm.
  const joined = (uses: readonly Node[], part: (inputs: readonly Node[]) => Node): Node =>
    concat(
      uses.map(({ inputs }) => part(inputs)),
      0,
    );
  const factors = (): [Node, Node] => [
    joined(products, ([a]) => swapAxes(matrix(a))),
    joined(products, ([, b]) => matrix(b)),
  ];
  const rows = (): [Node, Node] => [
    joined(scatters, ([values]) => matrix(values)),
    joined(scatters, ([, at]) => reshape(at, [at.shape[1]])),
  ];

  if (factorable && scatters.length === 0) return { kind: 'product', parts: factors() };
  if (factorable && products.length === 0)
    return { kind: 'rows', parts: rows(), tableRows: terms[0].shape[1] };
  if (factorable) return { kind: 'tied', parts: [...factors(), ...rows()] };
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

/** For a weight whose axes are permuted before it is used, if its gradient factors in that order. */
function factorPermuted(terms: readonly Node[]): Factored | undefined {
  const [first] = terms;
  if (first?.op !== 'transpose') return undefined;
  const alike = terms.every(
    (term) =>
      term.op === 'transpose' &&
      sameShape(term.perm, first.perm) &&
      sameShape(term.shape, first.shape),
  );
  const inner = alike ? factor(terms.map(({ inputs }) => inputs[0])) : undefined;
  if (!inner || inner.pieces.some(({ kind }) => kind === 'whole')) return undefined;
  return {
    pieces: inner.pieces,
    assemble: (blocks) => transpose(inner.assemble(blocks), first.perm),
  };
}

/** Factors the sum of `addends`, which all have one shape. */
export function factor(addends: readonly Node[]): Factored {
  const [{ shape }] = addends;
  const terms = termsOf(addends);
  const permuted = factorPermuted(terms);
  if (permuted)
    return { ...permuted, assemble: (blocks) => reshape(permuted.assemble(blocks), shape) };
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
