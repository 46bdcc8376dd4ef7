/** Turns a graph for one example into one for a batch, by a rule for each primitive. */
import { matMul } from '../graph/arithmetic';
import { gather, scatter } from '../graph/indexing';
import { broadcast, concat, reshape, slice, swapAxes, transpose } from '../graph/layout';
import { empty, input, makeNode, sizeOf } from '../graph/node';
import type { Node, NodeOf } from '../graph/node';
import { rewrite } from '../graph/traversal';
import { decomposition } from './decompose';

/** A node of the new graph. One that varies with the example has a leading batch axis. */
interface Value {
  readonly node: Node;
  readonly varies: boolean;
}

function withBatchAxis({ node, varies }: Value, count: number): Node {
  if (varies) return node;
  const shape = [count, ...node.shape];
  return sizeOf(shape) === 0 ? empty({ shape, dtype: node.dtype }) : broadcast(node, shape);
}

/** [batch, n, …] as [batch × n, …], for primitives that already treat their first axis as a batch. */
function folded(x: Node): Node {
  return reshape(x, x.shape.toSpliced(0, 2, x.shape[0] * x.shape[1]));
}

/** Looks a whole batch's indices up in one table, without copying the table. */
function gatherShared(node: NodeOf<'gather'>, table: Node, indices: Node): Node {
  const [count, groups, length] = indices.shape;
  const rows = gather(
    table,
    reshape(swapAxes(indices, 0, 1), [groups, count * length]),
    node.checked,
  );
  return swapAxes(reshape(rows, [groups, count, length, table.shape[2]]), 0, 1);
}

/** Every operand's first axis is a batch already, except for a projected loss's table. */
function batchFused(node: NodeOf<'fused'>, values: Value[], count: number): Node {
  const table = node.fn === 'projectedLoss' ? values[1] : undefined;
  if (table?.varies) {
    const standIns = node.inputs.map(input);
    const given = new Map(standIns.map((standIn, i) => [standIn, values[i]]));
    return batchAll([decomposition({ ...node, inputs: standIns })], given, count)[0].node;
  }
  const inputs = values.map((value) =>
    value === table ? value.node : folded(withBatchAxis(value, count)),
  );
  const shape = node.shape.with(0, count * node.shape[0]);
  return reshape(makeNode(node, inputs, { shape, dtype: node.dtype }), [count, ...node.shape]);
}

function batchNode(node: Node, values: Value[], count: number): Node {
  const shape = [count, ...node.shape];
  if (node.op === 'kernel') {
    return {
      ...node,
      shape,
      inputs: values.map((value) => value.node),
      perExample: values.map(({ varies }) => varies),
    };
  }
  if (node.op === 'fused') return batchFused(node, values, count);
  const inputs = values.map((value) => withBatchAxis(value, count));
  const [x, y] = inputs;
  switch (node.op) {
    case 'map':
      return makeNode(node, inputs, { shape, dtype: node.dtype });
    case 'reshape':
      return reshape(x, shape);
    case 'broadcast':
      return broadcast(x, shape);
    case 'transpose':
      return transpose(x, [0, ...node.perm.map((axis) => axis + 1)]);
    case 'slice':
      return slice(x, [0, ...node.begin], shape, [1, ...node.strides]);
    case 'concat':
      return concat(inputs, node.axis + 1);
    case 'matMul':
      return matMul(x, y);
    case 'gather':
      return values[0].varies
        ? reshape(gather(folded(x), folded(y), node.checked), shape)
        : gatherShared(node, values[0].node, y);
    case 'scatter':
      return reshape(scatter(folded(x), folded(y), node.shape[1]), shape);
    case 'reduce':
    case 'window':
      return reshape(
        makeNode(node, inputs.map(folded), {
          shape: node.shape.with(0, count * node.shape[0]),
          dtype: node.dtype,
        }),
        shape,
      );
    default:
      throw new TypeError(`A trace cannot hold a ${node.op} node that varies.`);
  }
}

function batchAll(outputs: readonly Node[], given: Map<Node, Value>, count: number): Value[] {
  return rewrite<Value>(
    outputs,
    (node, args) =>
      given.get(node) ??
      (args.some(({ varies }) => varies)
        ? { node: batchNode(node, args, count), varies: true }
        : {
            node: args.length > 0 ? { ...node, inputs: args.map((arg) => arg.node) } : node,
            varies: false,
          }),
  );
}

/** An input for `count` of `node`. */
export const batchedInput = ({ shape, dtype }: Node, count: number): Node =>
  input({ shape: [count, ...shape], dtype });

/**
 * `outputs` for `count` examples at once, each with a leading batch axis, and the batched nodes that
 * replace `perExample`. No rule lets one position along that axis reach another.
 */
export function batch(
  outputs: readonly Node[],
  perExample: readonly Node[],
  count: number,
  inputs: Node[] = perExample.map((node) => batchedInput(node, count)),
): { inputs: Node[]; outputs: Node[] } {
  const given = new Map(perExample.map((node, i) => [node, { node: inputs[i], varies: true }]));
  const values = batchAll(outputs, given, count);
  return { inputs, outputs: values.map((value) => withBatchAxis(value, count)) };
}
