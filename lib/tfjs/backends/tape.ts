/** The engine's gradient tape, which TensorFlow.js does not export. */
import type * as tf from '@tensorflow/tfjs';

export type Gradient = (dys: tf.Tensor[]) => Record<string, () => tf.Tensor>;

/** An operation on the tape. */
export interface TapeNode {
  kernelName: string;
  inputs: tf.NamedTensorMap;
  outputs: tf.Tensor[];
  saved: tf.Tensor[];
  gradient?: Gradient;
}

export interface TapeState {
  /** A new array for each outermost gradient. */
  activeTape: TapeNode[] | null;
  gradientDepth: number;
  kernelDepth: number;
}
