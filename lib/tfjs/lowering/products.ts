import type * as tf from '@tensorflow/tfjs';
import { matMul, reduce } from '../../compiler/graph/arithmetic';
import { broadcast, swapAxes, unbroadcast } from '../../compiler/graph/layout';
import type { Node } from '../../compiler/graph/node';
import { activate } from './elementwise';
import type { Rule, Rules } from './rule';

/** One row of a matrix whose rows are all the same. */
function repeatedRow(x: Node): Node | undefined {
  const source = unbroadcast(x);
  if (x.shape.at(-2) === 1 || source.shape.at(-2) !== 1) return undefined;
  return broadcast(source, x.shape.with(-2, 1));
}

/** Behind a mean over positions, a gradient has the same row at each, and one product serves them all. */
function multiply(a: Node, b: Node): Node {
  const [left, right] = [a, b].map(repeatedRow);
  if (right && a.shape.at(-1) === b.shape.at(-2))
    return multiply(reduce('sum', a, [a.shape.length - 1]), right);
  if (!left) return matMul(a, b);
  const row = matMul(left, b);
  return broadcast(row, row.shape.with(-2, a.shape[a.shape.length - 2]));
}

const product: Rule<tf._FusedMatMulAttrs> = (inputs, attrs) => {
  const { a, b } = inputs;
  return activate(
    multiply(attrs.transposeA ? swapAxes(a) : a, attrs.transposeB ? swapAxes(b) : b),
    inputs,
    attrs,
  );
};

export const productRules: Rules = { BatchMatMul: product, _FusedMatMul: product };
