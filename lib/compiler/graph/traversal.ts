import { createHash } from 'node:crypto';
import type { Node } from './node';

/** Every node that `outputs` need, each after its inputs. An unrolled RNN is too deep to recurse. */
export function inOrder(outputs: readonly Node[]): Node[] {
  const done = new Set<Node>();
  const stack = outputs.map((node) => ({ node, next: 0 })).reverse();
  while (stack.length > 0) {
    const top = stack[stack.length - 1];
    if (!done.has(top.node) && top.next < top.node.inputs.length) {
      stack.push({ node: top.node.inputs[top.next++], next: 0 });
    } else {
      done.add(top.node);
      stack.pop();
    }
  }
  return [...done];
}

/** Rebuilds the graph from its leaves up; `rule` gets each node with its inputs already rebuilt. */
export function rewrite<T>(outputs: readonly Node[], rule: (node: Node, inputs: T[]) => T): T[] {
  const results = new Map<Node, T>();
  const resultOf = (node: Node): T => results.get(node) as T;
  for (const node of inOrder(outputs)) results.set(node, rule(node, node.inputs.map(resultOf)));
  return outputs.map(resultOf);
}

/** How often each node is read, by other nodes or as an output. */
export function countUses(nodes: readonly Node[], outputs: readonly Node[]): Map<Node, number> {
  const uses = new Map<Node, number>();
  for (const used of [...nodes.flatMap((node) => node.inputs), ...outputs]) {
    uses.set(used, (uses.get(used) ?? 0) + 1);
  }
  return uses;
}

/** Text that two nodes share exactly when they apply the same operation. */
export function signature(node: Node): string {
  if (node.op !== 'constant') return JSON.stringify({ ...node, inputs: undefined });
  const { values } = node;
  const content =
    values.length === 1 && values[0] !== 0
      ? values[0]
      : createHash('sha1').update(values).digest('base64');
  return `${node.dtype}[${node.shape.join()}]${content}`;
}

/** Makes one node of any that apply the same operation to the same inputs. */
export function mergeDuplicates(outputs: readonly Node[]): Node[] {
  const known = new Map<string | Node, { node: Node; id: number }>();
  const merged = rewrite<{ node: Node; id: number }>(outputs, (node, inputs) => {
    const unique = node.op === 'input' || node.op === 'kernel';
    const key = unique ? node : signature(node) + inputs.map(({ id }) => id).join();
    const entry = known.get(key) ?? {
      node: inputs.length > 0 ? { ...node, inputs: inputs.map((input) => input.node) } : node,
      id: known.size,
    };
    known.set(key, entry);
    return entry;
  });
  return merged.map(({ node }) => node);
}
