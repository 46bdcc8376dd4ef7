import { sizeOf } from '../graph/node';
import type { Node } from '../graph/node';
import { inOrder } from '../graph/traversal';

const VIEWS: readonly Node['op'][] = ['reshape', 'transpose', 'broadcast', 'slice'];
const SUMS: readonly Node['op'][] = ['reduce', 'matMul', 'gramNorm'];

const shrinks = ({ op, shape, inputs }: Node): boolean =>
  SUMS.includes(op) && inputs.some((x) => sizeOf(x.shape) >= 2 * sizeOf(shape));

/**
 * Reorders `nodes`, each of which follows its inputs, so that one which makes much into little runs
 * as soon as it can. A layer's gradient is then reduced while it is in the cache, and is not kept
 * until the end of the backward pass.
 */
export function schedule(nodes: readonly Node[], uses: ReadonlyMap<Node, number>): Node[] {
  const turns: Node[][] = [];
  /** The turn after which a node can run. */
  const readyAt = new Map<Node, number>();
  for (const node of nodes) {
    const ready = node.inputs.reduce((last, x) => Math.max(last, readyAt.get(x) as number), -1);
    // These cost nothing until they are read.
    const lazy =
      node.inputs.length === 0 ||
      VIEWS.includes(node.op) ||
      (node.op === 'map' && uses.get(node) === 1);
    const early = !lazy && ready >= 0 && shrinks(node);
    if (early) turns[ready].push(node);
    readyAt.set(node, lazy || early ? ready : turns.push([node]) - 1);
  }
  return inOrder([...turns.flat(), ...nodes]);
}
