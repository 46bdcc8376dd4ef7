/** Differentiates a graph backwards, by a rule for each primitive. */
import {
  add,
  cast,
  div,
  equal,
  less,
  map,
  mul,
  multiply,
  reduce,
  sub,
  where,
} from '../graph/arithmetic';
import { gather, scatter } from '../graph/indexing';
import {
  broadcast,
  fill,
  flip,
  iota,
  padAxis,
  reshape,
  sliceAxis,
  swapAxes,
  transpose,
  uniformValue,
} from '../graph/layout';
import { axesOf, expect, input, sizeOf } from '../graph/node';
import type { MapFunction, Node, NodeOf } from '../graph/node';
import { scan } from '../graph/scan';
import { inOrder, rewrite } from '../graph/traversal';
import { slide } from '../graph/windows';

/** Builds a graph on any nodes of the right shapes and types. */
export type GraphFunction = (inputs: readonly Node[]) => readonly Node[];

/** The gradient by operand `by`, given the result `y` and its gradient. Undefined stands for zero. */
type MapRule = (dy: Node, by: number, operands: readonly Node[], y: Node) => Node | undefined;

const flat: MapRule = () => undefined;
/** Chooses and does not multiply, so that an infinite `dy` leaves the other side at zero. */
const ifChosen = (first: Node, isFirst: boolean, dy: Node): Node =>
  isFirst ? where(first, dy, 0) : where(first, 0, dy);

const MAP_RULES: Partial<Record<MapFunction, MapRule>> = {
  neg: (dy) => map('neg', dy),
  square: (dy, _, [x]) => mul(dy, mul(x, 2)),
  sqrt: (dy, _, __, y) => div(dy, mul(y, 2)),
  exp: (dy, _, __, y) => mul(dy, y),
  log: (dy, _, [x]) => div(dy, x),
  floor: flat,
  add: (dy) => dy,
  sub: (dy, by) => (by === 0 ? dy : map('neg', dy)),
  mul: (dy, by, operands) => mul(dy, operands[1 - by]),
  div: (dy, by, [, b], y) => (by === 0 ? div(dy, b) : map('neg', mul(dy, div(y, b)))),
  maximum: (dy, by, [a, b]) => ifChosen(less(a, b), by === 1, dy),
  minimum: (dy, by, [a, b]) => ifChosen(less(b, a), by === 1, dy),
  where: (dy, by, [condition]) => ifChosen(condition, by === 1, dy),
  pow(dy, by, [a, b], y) {
    if (by === 1) return mul(dy, mul(y, map('log', where(less(0, a), a, 1))));
    // The slope of a⁰ is zero even at a = 0, where a⁻¹ is infinite.
    const lowered = uniformValue(b) ? sub(b, 1) : where(equal(b, 0), 0, sub(b, 1));
    return mul(dy, mul(b, map('pow', a, lowered)));
  },
};

function throughReduction({ fn }: NodeOf<'reduce'>, dy: Node, x: Node, y: Node): Node {
  const kept = x.shape.with(1, 1);
  const spread = reshape(dy, kept);
  if (fn === 'sum') return broadcast(spread, x.shape);
  if (fn === 'prod') {
    const [before, after] = [false, true].map((reverse) =>
      scan('mul', x, 1, { exclusive: true, reverse }),
    );
    return mul(spread, mul(before, after));
  }
  // Elements that tie for the extreme share its gradient.
  const wins = equal(x, reshape(y, kept));
  const count = reduce('sum', cast(wins, 'float32'), [1]);
  return where(wins, div(spread, map('maximum', count, 1)), 0);
}

function throughSlice({ begin, strides, inputs: [x] }: NodeOf<'slice'>, dy: Node): Node {
  return strides.reduce((part, stride, axis) => {
    const [count, step] = [part.shape[axis], Math.abs(stride)];
    const span = (count - 1) * step + 1;
    const first = stride > 0 ? begin[axis] : begin[axis] - span + 1;
    let spaced = stride > 0 ? part : flip(part, axis);
    if (span > count) {
      const column = reshape(spaced, part.shape.toSpliced(axis + 1, 0, 1));
      const gapped = padAxis(column, axis + 1, [0, step - 1]);
      spaced = sliceAxis(reshape(gapped, part.shape.with(axis, count * step)), axis, 0, span);
    }
    return padAxis(spaced, axis, [first, x.shape[axis] - first - span]);
  }, dy);
}

function throughWindow(
  { kind, window }: NodeOf<'window'>,
  dy: Node,
  by: number,
  x: Node,
): Node | undefined {
  if (kind === 'patches') return slide('unpatches', window, dy);
  if (kind === 'unpatches') return slide('patches', window, dy);
  if (kind === 'maxPool') return slide('maxPoolGrad', window, x, dy);
  if (by === 0) return undefined;
  const [count, , channels] = x.shape;
  const [positions, taps] = [window.output, window.size].map(sizeOf);
  const [values, inside, gradients] = [x, fill(1, x.shape), dy].map((images) =>
    reshape(slide('patches', window, images), [count, positions, taps, channels]),
  );
  const winner = reduce('argMax', where(less(0, inside), values, -Infinity), [2]);
  const picked = where(equal(winner, reshape(iota(taps), [taps, 1])), gradients, 0);
  return reshape(reduce('sum', picked, [2]), [count, positions, channels]);
}

function through(node: Node, dy: Node, by: number, operands: Node[], y: Node): Node | undefined {
  const [x, other] = operands;
  switch (node.op) {
    case 'map': {
      const rule = MAP_RULES[node.fn];
      expect(rule !== undefined, `no gradient through ${node.fn}`);
      return rule(dy, by, operands, y);
    }
    case 'reduce':
      return throughReduction(node, dy, x, y);
    case 'reshape':
      return reshape(dy, x.shape);
    case 'transpose':
      return transpose(
        dy,
        axesOf(x.shape).map((axis) => node.perm.indexOf(axis)),
      );
    case 'broadcast':
      return reduce(
        'sum',
        dy,
        axesOf(x.shape).filter((axis) => x.shape[axis] === 1),
      );
    case 'slice':
      return throughSlice(node, dy);
    case 'concat': {
      const lengths = operands.map(({ shape }) => shape[node.axis]);
      const begin = lengths.slice(0, by).reduce((sum, length) => sum + length, 0);
      return sliceAxis(dy, node.axis, begin, lengths[by]);
    }
    case 'matMul':
      return by === 0 ? multiply(dy, swapAxes(other)) : multiply(swapAxes(x), dy);
    case 'gather':
      return scatter(dy, other, x.shape[1]);
    case 'scatter':
      return gather(dy, other);
    case 'window':
      return throughWindow(node, dy, by, x);
    default:
      throw new TypeError(`A ${node.op} node has no gradient.`);
  }
}

/** `node` on other inputs, in the form that it would have had if it had been built on them. */
function rebuilt(node: Node, inputs: Node[]): Node {
  const [x, y, z] = inputs;
  if (node.op === 'reshape') return reshape(x, node.shape);
  if (node.op === 'transpose') return transpose(x, node.perm);
  if (node.op === 'broadcast') return broadcast(x, node.shape);
  if (node.op !== 'map') return x ? { ...node, inputs } : node;
  if (node.fn === 'cast') return cast(x, node.dtype);
  return node.fn === 'where' ? where(x, y, z) : map(node.fn, ...inputs);
}

/** The gradient by `inputs[by]` of what `build` makes of them, given that of each of its outputs. */
export function pullback(
  build: GraphFunction,
  inputs: readonly Node[],
  dys: readonly Node[],
  by: number,
): Node {
  if (inputs[by].dtype !== 'float32') return fill(0, inputs[by].shape);
  // Nodes simplify across their inputs, so only on stand-ins does the graph show where it begins.
  const standIns = inputs.map((x, i) => (i !== by && uniformValue(x) !== undefined ? x : input(x)));
  const outputs = build(standIns);
  const nodes = inOrder(outputs);
  const given = new Map(standIns.map((standIn, i) => [standIn, inputs[i]]));
  const rebuiltNodes = rewrite<Node>(nodes, (node, args) => given.get(node) ?? rebuilt(node, args));
  const values = new Map(nodes.map((node, i) => [node, rebuiltNodes[i]]));
  const valueOf = (node: Node): Node => values.get(node) as Node;

  const moves = new Set([standIns[by]]);
  for (const node of nodes)
    if (node.dtype === 'float32' && node.inputs.some((x) => moves.has(x))) moves.add(node);

  const gradients = new Map<Node, Node>();
  const credit = (node: Node, term: Node | undefined): void => {
    const sum = gradients.get(node);
    if (term && uniformValue(term) !== 0) gradients.set(node, sum ? add(sum, term) : term);
  };
  outputs.forEach((output, i) => moves.has(output) && credit(output, dys[i]));
  for (const node of nodes.toReversed()) {
    const dy = gradients.get(node);
    if (!dy) continue;
    const operands = node.inputs.map(valueOf);
    node.inputs.forEach((x, i) => {
      if (moves.has(x)) credit(x, through(node, dy, i, operands, valueOf(node)));
    });
  }
  return gradients.get(standIns[by]) ?? fill(0, inputs[by].shape);
}
