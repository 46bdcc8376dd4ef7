import * as tf from '@tensorflow/tfjs';
import type { Node, Shape } from '../../compiler/graph/node';

/** A kernel's inputs by name. One that takes a list has them under '0', '1', … */
export type Inputs = Readonly<Record<string, Node>>;

/** Expresses one kernel in primitives. It throws for arguments that it does not cover. */
export type Rule<Attrs = never> = (inputs: Inputs, attrs: Attrs) => Node | Node[];

/** Rules by kernel name. */
export type Rules = Readonly<Record<string, Rule>>;

/** An `axis` attribute as a list of axes counted from the front. */
export function parseAxes(axis: number | number[] | undefined, shape: Shape): number[] {
  return tf.util.parseAxisParam(axis as number | number[], [...shape]);
}
