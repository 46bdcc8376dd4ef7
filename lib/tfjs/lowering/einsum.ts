/** An einsum as one batched product, so that a weight's gradient factors as a dense layer's does. */
import * as tf from '@tensorflow/tfjs';
import { cast, matMul, mul, reduce } from '../../compiler/graph/arithmetic';
import { reshape, transpose } from '../../compiler/graph/layout';
import { axesOf, expect, sizeOf } from '../../compiler/graph/node';
import type { Node } from '../../compiler/graph/node';
import type { Rule } from './rule';

/** A node with a label for each axis. */
interface Term {
  readonly node: Node;
  readonly labels: readonly string[];
}

const arranged = ({ node, labels }: Term, order: readonly string[]): Node =>
  transpose(
    node,
    order.map((label) => labels.indexOf(label)),
  );

function keepOnly({ node, labels }: Term, needed: readonly string[]): Term {
  const isKept = (_: unknown, axis: number): boolean => needed.includes(labels[axis]);
  const summed = axesOf(node.shape).filter((axis) => !isKept(axis, axis));
  return {
    node: reshape(reduce('sum', node, summed), node.shape.filter(isKept)),
    labels: labels.filter(isKept),
  };
}

/** Each label of either term is in the other or in `result`. */
function contract(a: Term, b: Term, result: readonly string[]): Term {
  const lengthOf = (label: string): number =>
    a.node.shape[a.labels.indexOf(label)] ?? b.node.shape[b.labels.indexOf(label)];
  const common = b.labels.filter((label) => a.labels.includes(label));
  const batch = common.filter((label) => result.includes(label));
  const inner = common.filter((label) => !result.includes(label));
  const [rows, columns] = [a, b].map(({ labels }) => labels.filter((x) => !common.includes(x)));
  const matrices = (term: Term, ...groups: string[][]): Node =>
    reshape(
      arranged(term, [...batch, ...groups.flat()]),
      [...(batch.length > 0 ? [batch] : []), ...groups].map((group) => sizeOf(group.map(lengthOf))),
    );
  const [left, right] = [matrices(a, rows, inner), matrices(b, inner, columns)];
  const product = inner.length > 0 ? matMul(left, right) : mul(left, right);
  const labels = [...batch, ...rows, ...columns];
  return { node: reshape(product, labels.map(lengthOf)), labels };
}

export const einsum: Rule<tf.EinsumAttrs> = (inputs, { equation }) => {
  const given = Object.values(inputs);
  const hasFloats = given.some(({ dtype }) => dtype === 'float32');
  const nodes = hasFloats ? given.map((node) => cast(node, 'float32')) : given;
  const { allDims, summedDims, idDims } = tf.backend_util.decodeEinsumEquation(
    equation,
    nodes.length,
  );
  tf.backend_util.checkEinsumDimSizes(allDims.length, idDims, nodes as unknown as tf.Tensor[]);
  const result = [...equation.replace(/\s/g, '').split('->')[1]];
  expect(result.length === allDims.length - summedDims.length, 'each label once in the result');
  const [a, b] = nodes.map((node, i): Term => {
    expect(idDims[i].length === node.shape.length, 'a label for each axis');
    return { node, labels: idDims[i].map((id) => allDims[id]) };
  });
  if (!b) return arranged(keepOnly(a, result), result);
  const [left, right] = [
    keepOnly(a, [...result, ...b.labels]),
    keepOnly(b, [...result, ...a.labels]),
  ];
  return arranged(contract(left, right, result), result);
};
