import type * as tf from '@tensorflow/tfjs';
import { isNumeric } from '../../compiler/graph/node';
import type { Node } from '../../compiler/graph/node';
import { convolutionRules } from './convolutions';
import { elementwiseRules } from './elementwise';
import { fusedRules } from './fused';
import { indexingRules } from './indexing';
import { layoutRules } from './layout';
import { poolingRules } from './pooling';
import { productRules } from './products';
import { reductionRules } from './reductions';
import type { Inputs, Rules } from './rule';

const RULES: Rules = {
  ...convolutionRules,
  ...elementwiseRules,
  ...fusedRules,
  ...indexingRules,
  ...layoutRules,
  ...poolingRules,
  ...productRules,
  ...reductionRules,
};

export const hasLowering = (kernel: string): boolean => Object.hasOwn(RULES, kernel);

/** Whether a kernel works image by image, through patches many times the size of its input. */
export const makesPatches = (kernel: string): boolean =>
  Object.hasOwn(convolutionRules, kernel) || Object.hasOwn(poolingRules, kernel);

/**
 * A kernel's outputs in primitives, or undefined when no rule covers these arguments. That includes
 * invalid ones, so that TensorFlow.js's own kernel gets to report them in its own words.
 */
export function lower(
  kernel: string,
  inputs: Inputs,
  attrs: tf.NamedAttrMap | undefined,
): Node | Node[] | undefined {
  if (!hasLowering(kernel) || !Object.values(inputs).every(isNumeric)) return undefined;
  try {
    return RULES[kernel](inputs, attrs as never);
  } catch {
    return undefined;
  }
}
