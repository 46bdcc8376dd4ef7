/** Nodes that pick or place rows by index. An index out of range stands for a row of zeros. */
import { and, less, map, reduce } from './arithmetic';
import { reshape } from './layout';
import { expect, makeNode } from './node';
import type { Node } from './node';

/** `checked` marks a gather for which TensorFlow.js would throw on an index out of range. */
export function gather(table: Node, indices: Node, checked: boolean = false): Node {
  expect(
    indices.dtype === 'int32' && indices.shape[0] === table.shape[0],
    'indices for each group',
  );
  const shape = [...indices.shape, table.shape[2]];
  return makeNode({ op: 'gather', checked }, [table, indices], { shape, dtype: table.dtype });
}

export function scatter(values: Node, indices: Node, rows: number, precise: boolean = false): Node {
  expect(values.dtype === 'float32' && indices.dtype === 'int32', 'floats to add up');
  expect(
    indices.shape.every((length, axis) => length === values.shape[axis]),
    'an index for each row',
  );
  const shape = values.shape.with(1, rows);
  return makeNode({ op: 'scatter', precise }, [values, indices], { shape, dtype: 'float32' });
}

/** A scalar that is true if every checked gather among `nodes` stays in range; none if none is checked. */
export function indicesInRange(nodes: readonly Node[]): Node | undefined {
  const checks = nodes
    .filter((node) => node.op === 'gather' && node.checked)
    .map(({ inputs: [table, indices] }) => {
      const inside = and(map('lessEqual', 0, indices), less(indices, table.shape[1]));
      return reshape(reduce('min', inside), []);
    });
  return checks.length > 0 ? checks.reduce(and) : undefined;
}
