import type * as tf from '@tensorflow/tfjs';
import { multiply } from '../../compiler/graph/arithmetic';
import { swapAxes } from '../../compiler/graph/layout';
import { einsum } from './einsum';
import { activate } from './elementwise';
import type { Rule, Rules } from './rule';

const product: Rule<tf._FusedMatMulAttrs> = (inputs, attrs) => {
  const { a, b } = inputs;
  return activate(
    multiply(attrs.transposeA ? swapAxes(a) : a, attrs.transposeB ? swapAxes(b) : b),
    inputs,
    attrs,
  );
};

export const productRules: Rules = { BatchMatMul: product, _FusedMatMul: product, Einsum: einsum };
