import fc from 'fast-check';
import { map } from '../../../lib/compiler/graph/arithmetic';
import { fill, slice, transpose } from '../../../lib/compiler/graph/layout';
import { constant, input } from '../../../lib/compiler/graph/node';
import { inOrder, mergeDuplicates } from '../../../lib/compiler/graph/traversal';

const spec = { shape: [2, 2], dtype: 'float32' };
const STEPS = [
  (a, b) => map('add', a, b),
  (a, b) => map('sub', a, b),
  (a) => map('exp', a),
  (a) => transpose(a, [1, 0]),
  (a) => slice(a, [1, 0], [2, 2], [-1, 1]),
  (a) => slice(a, [0, 1], [2, 2], [1, -1]),
  (a) => ({ op: 'fused', fn: 'gelu', settings: [Infinity], inputs: [a], ...spec }),
  (a) => ({ op: 'fused', fn: 'gelu', settings: [-Infinity], inputs: [a], ...spec }),
  ...[0, -0, NaN, 3].map((value) => () => fill(value, [2, 2])),
  ...[0, -0].map((value) => () => constant([1, 2, 3, value], spec)),
];

test('two nodes are merged exactly when they spell the same expression', () => {
  const steps = fc.array(fc.tuple(fc.constantFrom(...STEPS), fc.nat(5), fc.nat(5)), {
    size: 'large',
    maxLength: 60,
  });
  const property = fc.property(steps, (chosen) => {
    const nodes = [input(spec), input(spec)];
    for (const [step, a, b] of chosen)
      nodes.push(step(nodes[a % nodes.length], nodes[b % nodes.length]));
    const number = (_, x) => (typeof x === 'number' ? `${x} ${1 / x}` : x);
    const spell = (node) =>
      node.op === 'input'
        ? `x${nodes.indexOf(node)}`
        : `${JSON.stringify({ ...node, inputs: null }, number)}(${node.inputs.map(spell)})`;

    const merged = mergeDuplicates(nodes);
    expect(merged.map(spell)).toEqual(nodes.map(spell));
    const order = inOrder(merged);
    expect(new Set(order.map(spell)).size).toBe(order.length);
    const follows = (node, i) => node.inputs.every((x) => order.slice(0, i).includes(x));
    expect(order.every(follows)).toBe(true);
  });
  fc.assert(property, { seed: 1 });
});
