import { sameShape } from './node';
import type { Node, NodeOf } from './node';

/** Every node that `outputs` need, each after its inputs. An unrolled RNN is too deep to recurse. */
export function inOrder(outputs: readonly Node[]): Node[] {
  const seen = new Set<Node>();
  const order: Node[] = [];
  // The nodes on the way down from an output, and how many inputs of each have been visited.
  const path: Node[] = [];
  const visited: number[] = [];
  const enter = (node: Node): void => {
    if (seen.size === seen.add(node).size) return;
    path.push(node);
    visited.push(0);
  };
  for (const output of outputs) {
    enter(output);
    while (path.length > 0) {
      const top = path.length - 1;
      const { inputs } = path[top];
      if (visited[top] < inputs.length) {
        enter(inputs[visited[top]++]);
      } else {
        order.push(path.pop() as Node);
        visited.pop();
      }
    }
  }
  return order;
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
  const count = (used: Node): void => void uses.set(used, (uses.get(used) ?? 0) + 1);
  for (const node of nodes) node.inputs.forEach(count);
  outputs.forEach(count);
  return uses;
}

const bytesOf = ({ values }: NodeOf<'constant'>): Buffer =>
  Buffer.from(values.buffer, values.byteOffset, values.byteLength);

function sameSetting(a: unknown, b: unknown): boolean {
  if (Object.is(a, b)) return true;
  if (Array.isArray(a) && Array.isArray(b))
    return a.length === b.length && a.every((each, i) => sameSetting(each, b[i]));
  return typeof a === 'object' && JSON.stringify(a) === JSON.stringify(b);
}

/** Whether two nodes do the same to whatever inputs they have. Constants must agree in every bit. */
export function sameOperation(a: Node, b: Node): boolean {
  if (a.op !== b.op || a.dtype !== b.dtype || !sameShape(a.shape, b.shape)) return false;
  if (a.op === 'constant' && b.op === 'constant') {
    const isScalar = a.values.length === 1;
    return isScalar ? Object.is(a.values[0], b.values[0]) : bytesOf(a).equals(bytesOf(b));
  }
  const within = (x: Node, y: Node): boolean => {
    for (const name in x) {
      const field = name as keyof Node;
      if (field !== 'inputs' && field !== 'shape' && !sameSetting(x[field], y[field])) return false;
    }
    return true;
  };
  return within(a, b) && within(b, a);
}

const mix = (hash: number, value: number): number => (Math.imul(hash, 1_000_003) + value) | 0;

/** Tells most nodes with the same inputs apart, such as the many slices of one tensor. */
function hashOf(node: Node): number {
  const hash = node.shape.reduce(mix, 0);
  if (node.op === 'slice') return node.begin.reduce(mix, hash);
  if (node.op !== 'constant') return hash;
  const { buffer, byteOffset, length } = node.values;
  return new Int32Array(buffer, byteOffset, length).reduce(mix, hash);
}

/** Makes one node of any that apply the same operation to the same inputs. */
export function mergeDuplicates(outputs: readonly Node[]): Node[] {
  /** `earlier` is the last node before it that has the same hash. */
  type Merged = { node: Node; id: number; earlier?: Merged };
  const known = new Map<number, Merged>();
  let id = 0;
  const merged = rewrite<Merged>(outputs, (node, inputs) => {
    const takesThem = (other: Node): boolean =>
      other.inputs.length === inputs.length &&
      other.inputs.every((input, i) => input === inputs[i].node);
    const rebuilt = (): Node =>
      takesThem(node) ? node : { ...node, inputs: inputs.map((input) => input.node) };
    if (node.op === 'input' || node.op === 'kernel') return { node: rebuilt(), id: ++id };

    const hash = inputs.reduce((sum, input) => mix(sum, input.id), hashOf(node));
    const earlier = known.get(hash);
    for (let other = earlier; other; other = other.earlier)
      if (takesThem(other.node) && sameOperation(other.node, node)) return other;
    const entry = { node: rebuilt(), id: ++id, earlier };
    known.set(hash, entry);
    return entry;
  });
  return merged.map(({ node }) => node);
}
