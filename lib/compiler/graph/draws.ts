/** Nodes that draw from a key, for a device that has `draws`. A key is eight int32 words. */
import { fill, reshape } from './layout';
import { expect, makeNode, sizeOf } from './node';
import type { Node, NodeOf, Shape } from './node';

export type Distribution = NodeOf<'draw'>['distribution'];

function drawn(
  operation: Omit<NodeOf<'draw'>, 'inputs' | 'shape' | 'dtype'>,
  [key, rows, scale]: Node[],
  shape: Shape,
): Node {
  expect(rows.dtype === 'int32' && scale.dtype === 'float32', 'rows and a scale');
  const [count] = rows.shape;
  expect(key.dtype === 'int32' && sizeOf(key.shape) === 8 * count, 'a key for each row');
  const spec = { shape: [count, sizeOf(shape) / count], dtype: 'float32' } as const;
  return reshape(makeNode(operation, [key, rows, reshape(scale, [1])], spec), shape);
}

/** The bits that `fillGaussian` gives for this key and scale. */
export function gaussians(key: Node, shape: Shape, scale: Node): Node {
  const operation = { op: 'draw', distribution: 'gaussian', redrawn: false } as const;
  return drawn(operation, [key, fill(0, [1], 'int32'), scale], shape);
}

/**
 * Some `rows` of what `fillUniform` or `fillGaussian` gives, seen as rows of `rowShape`, each under
 * its own key. They are drawn again for the backward pass, and not kept until then.
 */
export function drawnRows(
  distribution: Distribution,
  key: Node,
  rows: Node,
  rowShape: Shape,
): Node {
  const operation = { op: 'draw', distribution, redrawn: true } as const;
  return drawn(operation, [key, rows, fill(1)], [rows.shape[0], ...rowShape]);
}
