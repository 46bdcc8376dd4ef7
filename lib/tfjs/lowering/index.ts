import type * as tf from '@tensorflow/tfjs';
import { isNumeric } from '../../compiler/graph/node';
import type { Node } from '../../compiler/graph/node';
import { convolutionRules } from './convolutions';
import { elementwiseRules } from './elementwise';
import { fusedRules } from './fused';
import { indexingRules } from './indexing';
import { layoutRules } from './layout';
import { orderedRules } from './ordered';
import { dilation, poolingRules } from './pooling';
import { productRules } from './products';
import { rearrangingRules } from './rearranging';
import { reductionRules } from './reductions';
import type { Inputs, Rules } from './rule';
import { samplingRules } from './sampling';
import { scatteringRules } from './scattering';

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

/** These pay only as part of a larger graph. A single call is left to TensorFlow.js's own loop. */
const TRACED_RULES: Rules = {
  ...RULES,
  ...orderedRules,
  ...rearrangingRules,
  ...samplingRules,
  ...scatteringRules,
  Dilation2D: dilation,
};

export const canLower = (kernel: string): boolean => Object.hasOwn(TRACED_RULES, kernel);

/** Whether our backends compile a single call of this kernel. */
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
  if (!canLower(kernel) || !Object.values(inputs).every(isNumeric)) return undefined;
  try {
    return TRACED_RULES[kernel](inputs, attrs as never);
  } catch {
    return undefined;
  }
}
