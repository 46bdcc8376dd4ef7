import type { Node } from '../graph/node';
import { inOrder, rewrite } from '../graph/traversal';

const CHEAP: readonly Node['op'][] = ['map', 'reshape', 'transpose', 'broadcast', 'slice'];
/** A mask with more readers than this, such as a recurrent layer's, is small, and is kept. */
const MAX_READERS = 4;

/**
 * Gives each reader of a dropout mask a copy of the nodes that draw it. The forward and the backward
 * pass then draw the same values from the key, and no mask is held between them.
 */
export function redraw(outputs: readonly Node[]): readonly Node[] {
  const nodes = inOrder(outputs);
  const fixed = new Set<Node>();
  const masks = new Set<Node>();
  const readers = new Map<Node, number>();
  for (const node of nodes) {
    const cheap = CHEAP.includes(node.op);
    if (node.op === 'constant' || (cheap && node.inputs.every((x) => fixed.has(x)))) {
      fixed.add(node);
    } else if (
      node.op === 'draw'
        ? node.redrawn
        : cheap && node.inputs.every((x) => fixed.has(x) || masks.has(x))
    ) {
      masks.add(node);
    } else {
      for (const x of node.inputs) if (masks.has(x)) readers.set(x, (readers.get(x) ?? 0) + 1);
    }
  }
  if (masks.size === 0) return outputs;

  const copy = (mask: Node): Node =>
    rewrite<Node>([mask], (node, inputs) => (masks.has(node) ? { ...node, inputs } : node))[0];
  return rewrite<Node>(outputs, (node, inputs) => {
    if (inputs.length === 0 || masks.has(node) || fixed.has(node)) return node;
    const own = inputs.map((x) => ((readers.get(x) ?? Infinity) <= MAX_READERS ? copy(x) : x));
    return { ...node, inputs: own };
  });
}
