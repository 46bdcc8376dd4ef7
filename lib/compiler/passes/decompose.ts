/** What each fused operation means, in primitives. A device that lacks one runs this instead. */
import {
  add,
  and,
  cast,
  div,
  equal,
  erf,
  less,
  map,
  matMul,
  mul,
  not,
  reduce,
  sub,
  where,
} from '../graph/arithmetic';
import { concat, fill, iota, reshape, sliceAxis, swapAxes, transpose } from '../graph/layout';
import { sizeOf } from '../graph/node';
import type { FusedFunction, Node, NodeOf } from '../graph/node';
import { rewrite } from '../graph/traversal';

/** The most logits that a projected loss forms at once. */
const MAX_LOGITS = 2 ** 24;

const column = (x: Node): Node => reshape(x, [...x.shape, 1]);
const alongRows = (fn: 'sum' | 'max', x: Node): Node => reduce(fn, x, [x.shape.length - 1]);
const mean = (x: Node): Node => div(alongRows('sum', x), x.shape[1]);
const square = (x: Node): Node => map('square', x);

function softmax(x: Node): Node {
  const odds = map('exp', sub(x, alongRows('max', x)));
  return mul(odds, div(1, alongRows('sum', odds)));
}

const softmaxGrad = (y: Node, dy: Node): Node => mul(y, sub(dy, alongRows('sum', mul(y, dy))));

function standardize(x: Node, [centred, epsilon]: readonly number[]): [Node, gain: Node] {
  const offsets = centred ? sub(x, mean(x)) : x;
  const gain = div(1, map('sqrt', add(mean(square(offsets)), epsilon)));
  return [mul(offsets, gain), gain];
}

/** GELU is x times a gate. */
function gate(x: Node, approximate: number): [gate: Node, slope: Node] {
  if (!approximate) {
    const density = mul(map('exp', mul(square(x), -0.5)), 1 / Math.sqrt(2 * Math.PI));
    return [mul(add(erf(mul(x, Math.SQRT1_2)), 1), 0.5), density];
  }
  const [linear, cubic] = [1, 0.044715].map((term) => term * Math.sqrt(2 / Math.PI));
  const tanh = map('tanh', mul(x, add(mul(square(x), cubic), linear)));
  const inner = add(mul(square(x), 3 * cubic), linear);
  return [mul(add(tanh, 1), 0.5), mul(mul(sub(1, square(tanh)), 0.5), inner)];
}

const isLabel = (labels: Node, classes: number): Node => equal(column(labels), iota(classes));
const namesClass = (labels: Node, classes: number): Node =>
  column(and(less(-1, labels), less(labels, classes)));

function crossEntropy(logits: Node, labels: Node): Node {
  const classes = logits.shape[1];
  const shifted = sub(logits, alongRows('max', logits));
  const own = alongRows('sum', where(isLabel(labels, classes), shifted, 0));
  const loss = sub(map('log', alongRows('sum', map('exp', shifted))), own);
  return where(namesClass(labels, classes), loss, 0);
}

function crossEntropyGrad(logits: Node, labels: Node, dy: Node): Node {
  const classes = logits.shape[1];
  const error = sub(softmax(logits), cast(isLabel(labels, classes), 'float32'));
  return where(namesClass(labels, classes), mul(error, dy), 0);
}

function projectedLoss([hidden, table, labels]: readonly Node[], withGradient: number): Node {
  const [rows] = hidden.shape;
  const most = Math.ceil(MAX_LOGITS / table.shape[0]);
  const blocks = Array.from({ length: Math.ceil(rows / most) }, (_, block) => {
    const cut = (x: Node): Node =>
      sliceAxis(x, 0, block * most, Math.min(most, rows - block * most));
    const logits = matMul(cut(hidden), swapAxes(table));
    const loss = crossEntropy(logits, cut(labels));
    if (!withGradient) return loss;
    return concat([matMul(crossEntropyGrad(logits, cut(labels), fill(1)), table), loss], 1);
  });
  return concat(blocks, 0);
}

/** Moves attention's operands to and from matrices: a group's queries are the rows of one. */
function headsOf([q, k]: readonly Node[]): Record<'from' | 'toQueries', (x: Node) => Node> {
  const [[count, queries, heads, depth], groups] = [q.shape, k.shape[2]];
  return {
    from: (x) =>
      reshape(swapAxes(x, 1, 2), [count, groups, (x.shape[1] * x.shape[2]) / groups, depth]),
    toQueries: (x) => swapAxes(reshape(x, [count, heads, queries, depth]), 1, 2),
  };
}

/** [count, groups, heads in a group × queries, keys] */
function attentionWeights(inputs: readonly Node[], [causal, scale]: readonly number[]): Node {
  const [q, k, , mask] = inputs;
  const [[count, queries, heads], keys] = [q.shape, k.shape[1]];
  const { from } = headsOf(inputs);
  const scores = mul(matMul(from(q), swapAxes(from(k))), scale);
  const shown = not(equal(reshape(mask, mask.shape.toSpliced(1, 0, 1)), 0));
  const seen = causal
    ? and(shown, map('lessEqual', iota(keys), add(column(iota(queries)), keys - queries)))
    : shown;
  const hidden = where(alongRows('max', seen), -Infinity, 0);
  const weights = softmax(where(seen, reshape(scores, [count, heads, queries, keys]), hidden));
  return reshape(where(seen, weights, 0), scores.shape);
}

function attentionGrad(inputs: readonly Node[], settings: readonly number[]): Node {
  const { from, toQueries } = headsOf(inputs);
  const [q, k, v, dy] = inputs.toSpliced(3, 1).map(from);
  const weights = attentionWeights(inputs, settings);
  const dScores = mul(softmaxGrad(weights, matMul(dy, swapAxes(v))), settings[1]);
  const gradients = [
    toQueries(matMul(dScores, k)),
    transpose(matMul(swapAxes(dScores), q), [0, 2, 1, 3]),
    transpose(matMul(swapAxes(weights), dy), [0, 2, 1, 3]),
  ];
  return concat(
    gradients.map((x) => reshape(x, [x.shape[0], sizeOf(x.shape.slice(1))])),
    1,
  );
}

/** The weight goes on b, in float32: lib/mechanisms/clipping/pieces.ts says why that is in range. */
function weightedProduct([a, b, weights, rows, indices]: readonly Node[]): Node {
  const weight = column(column(weights));
  const kept = (x: Node): Node =>
    reshape(where(less(0, weight), x, 0), [x.shape[0] * x.shape[1], x.shape[2]]);
  const left = rows ? concat([a, cast(isLabel(indices, a.shape[2]), 'float32')], 1) : a;
  const right = rows ? concat([b, rows], 1) : b;
  return matMul(swapAxes(kept(left)), kept(mul(right, weight)), true);
}

type Rule = (inputs: readonly Node[], settings: readonly number[]) => Node;

const RULES: Record<FusedFunction, Rule> = {
  softmax: ([x]) => softmax(x),
  softmaxGrad: ([y, dy]) => softmaxGrad(y, dy),
  normalize: ([x], settings) => standardize(x, settings)[0],
  normalizeGrad([x, dy], settings) {
    const [y, gain] = standardize(x, settings);
    return mul(sub(settings[0] ? sub(dy, mean(dy)) : dy, mul(y, mean(mul(y, dy)))), gain);
  },
  gelu: ([x], [approximate]) => mul(x, gate(x, approximate)[0]),
  geluGrad([x, dy], [approximate]) {
    const [open, slope] = gate(x, approximate);
    return mul(add(open, mul(x, slope)), dy);
  },
  crossEntropy: ([logits, labels]) => crossEntropy(logits, labels),
  crossEntropyGrad: ([logits, labels, dy]) => crossEntropyGrad(logits, labels, column(dy)),
  lastAlike([indices]) {
    const same = equal(column(indices), swapAxes(column(indices)));
    return alongRows('max', where(same, cast(iota(indices.shape[1]), 'float32'), 0));
  },
  projectedLoss: (inputs, [withGradient]) => projectedLoss(inputs, withGradient),
  attention(inputs, settings) {
    const { from, toQueries } = headsOf(inputs);
    return toQueries(matMul(attentionWeights(inputs, settings), from(inputs[2])));
  },
  attentionGrad,
  weightedProduct,
};

export function decomposition({ fn, settings, inputs, shape }: NodeOf<'fused'>): Node {
  return reshape(RULES[fn](inputs, settings), shape);
}

/** The same outputs, with no fused operation but those that are `kept`. */
export function decompose(outputs: readonly Node[], kept: readonly FusedFunction[] = []): Node[] {
  return rewrite<Node>(outputs, (node, inputs) => {
    const same = inputs.every((input, i) => input === node.inputs[i]) ? node : { ...node, inputs };
    return same.op === 'fused' && !kept.includes(same.fn) ? decomposition(same) : same;
  });
}
