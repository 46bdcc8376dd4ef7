// What an architecture's file gives. Heads for the tasks are made from it in ../heads.ts.
import type * as tf from '@tensorflow/tfjs';
import type { z } from 'zod';
import type { Dropping, Layer, Needed } from '../blocks';
import type { Implemented } from '../config';
import type { Naming, Weights } from '../weights';

export interface Architecture<Settings, Body> extends Omit<Naming, 'bare'> {
  /** How the names of its classes in transformers start. */
  readonly family: string;
  /** The layers that LoRA adapts by default. */
  readonly targets: readonly string[];
  /** The fields of config.json that change the network. Their defaults are those of transformers. */
  readonly settings: z.ZodType<Settings>;
  readonly implemented: Implemented;
  build(weights: Weights, settings: Settings): Body;
}

export interface Limits {
  /** The most tokens in a text. For images, the patches at the config's size, and one. */
  readonly positions: number;
  /** The number of token ids, or 0 for images. */
  readonly vocabulary: number;
}

/** Makes a dense layer of a classifier's head. */
export type HeadLayer = (name: string, inputs: number, outputs?: number) => Layer;

/** How transformers' classification class reads an encoder's last states. */
export interface Head {
  readonly needed: Needed;
  /** From those states to [rows, width], with weights of the base model alone. */
  features(states: tf.Tensor, inputs: tf.Tensor[]): tf.Tensor;
  readonly width: number;
  /** From the features to logits. */
  readonly logits: Dropping;
}

export interface Encoder extends Limits {
  readonly width: number;
  /** The standard deviation of a new layer's weights. */
  readonly stddev: number;
  /** The dense layers that a stored head must have. The last gives the logits. */
  readonly headLayers: readonly string[];
  /** The last states, [rows, tokens, width]. */
  states(inputs: tf.Tensor[], needed: Needed, drops: boolean): tf.Tensor;
  /** `layer` gives as many outputs as there are classes, unless it is told otherwise. */
  head(layer: HeadLayer): Head;
}

export interface TextEncoder extends Encoder {
  /** The number of token types. Below 2, the input that gives them is ignored. */
  readonly tokenTypes: number;
}

export interface ImageEncoder extends Encoder {
  /** [height, width] in the config. */
  readonly imageSize: readonly [number, number];
  /** Whether images of any other size are taken too. */
  readonly anySize: boolean;
}

/** Where the tokens of a call stand, and what they attend to. A key-value cache is one such. */
export interface Context {
  /** [1 or texts, tokens], as int32. */
  readonly positions: tf.Tensor;
  /** Causal attention in the block at `index`. */
  attend(index: number, q: tf.Tensor, k: tf.Tensor, v: tf.Tensor, dropout: number): tf.Tensor;
}

export interface Decoder extends Limits {
  /** The last states, [texts, tokens, width]. */
  states(ids: tf.Tensor, context: Context, drops: boolean): tf.Tensor;
  /** The output layer, [vocabulary, width]. */
  readonly table: tf.Variable;
  /** How many numbers a key-value cache holds for a token. */
  readonly cachedPerToken: number;
}
