// A model's outputs as a loss needs them: logits for a cross-entropy, and the real positions.
import * as tf from '@tensorflow/tfjs';
import { ConfigurationError, UnsupportedModelError } from '../../base/errors';
import { ForwardPass, type Value } from './forward';
import { titleOf } from './layer-tree';
import { LogitFinder } from './logits';
import type { Link } from '../losses/losses';
import { LostMask, mixed, toLeading } from './masks';
import type { Penalties } from './penalties';

/** A model's outputs, and for each the mask that its layers carried to it, as zeros and ones. */
export interface Prediction {
  readonly outputs: tf.Tensor[];
  readonly masks: (tf.Tensor | undefined)[];
  /** For an output whose mask was lost on the way: what to throw, unless the data marks its padding. */
  readonly unmasked?: (UnsupportedModelError | undefined)[];
}

type Links = (output: number) => Link | undefined;

/** Where `links` names an output's final activation, that output is given as logits. */
function withLogits(forward: () => Value[], links: Links): Value[] {
  const finder = new LogitFinder();
  try {
    return finder.watch(forward).map(({ tensor, mask }, output) => {
      const link = links(output);
      return {
        tensor: link ? finder.logitsOf(tensor, link) : tensor,
        // A softmax's last axis holds classes, even if they were once positions.
        mask: link === 'softmax' ? mixed(mask, tensor.rank, [tensor.rank - 1]) : mask,
      };
    });
  } finally {
    finder.dispose();
  }
}

const refusal = ({ layer }: LostMask): UnsupportedModelError =>
  new UnsupportedModelError(
    `The model masks padding, but it is not known which positions are real after the layer ${titleOf(layer)}, ` +
      "so padding would be trained on. Give data.mask, with a 1 for each real position of the model's " +
      'output. A layer of your own can also say where they go, with supportsMasking and computeMask.',
  );

/** Runs a model for a loss. The model is as it was once this returns. */
export function applyLayers(
  model: tf.LayersModel,
  penalties: Penalties,
  inputs: tf.Tensor[],
  links: Links,
  training: boolean,
): Prediction {
  const forLogits = model.outputs.some((_, output) => links(output));
  const forward = (): Value[] =>
    penalties.guard(training, () => new ForwardPass(training, forLogits).run(model, inputs));
  const unmasked: UnsupportedModelError[] = [];
  const masks: (tf.Tensor | undefined)[] = [];
  const [outputs] = tf.tidy(() => {
    const values = forLogits ? withLogits(forward, links) : forward();
    values.forEach(({ tensor, mask }, output) => {
      try {
        masks[output] = mask && toLeading(mask, tensor.shape);
      } catch (error) {
        if (!(error instanceof LostMask)) throw error;
        unmasked[output] = refusal(error);
      }
    });
    return [values.map(({ tensor }) => tensor), masks as tf.Tensor[]];
  });
  return { outputs, masks, unmasked };
}

export function applyFunction(apply: () => unknown, links: Links): Prediction {
  const forward = (): Value[] =>
    [apply()].flat().map((tensor) => {
      if (tensor instanceof tf.Tensor) return { tensor };
      throw new ConfigurationError('model.apply must return a tensor or a list of tensors.');
    });
  return { outputs: withLogits(forward, links).map(({ tensor }) => tensor), masks: [] };
}
