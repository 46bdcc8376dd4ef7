// DINOv2 (Oquab et al. 2023), as transformers' Dinov2ForImageClassification computes it.
import * as tf from '@tensorflow/tfjs';
import { z } from 'zod';
import { ACTIVATIONS, type Dropping, type Layer, dense, firstToken, silu } from '../blocks';
import { divides, rate } from '../config';
import type { Weights } from '../weights';
import type { Architecture, ImageEncoder } from './architecture';
import {
  IMAGE_FIELDS,
  IMAGE_IMPLEMENTED,
  attentionInMemory,
  gridOf,
  imageEncoder,
  sides,
} from './image-encoder';

const SETTINGS = z
  .object({
    ...IMAGE_FIELDS,
    layer_norm_eps: z.number().positive().default(1e-6),
    patch_size: sides(14),
    mlp_ratio: z.number().positive().default(4),
    use_swiglu_ffn: z.boolean().default(false),
    drop_path_rate: rate.default(0),
  })
  .refine(...divides('num_attention_heads', 'hidden_size'))
  .refine(
    ({ image_size, patch_size }) => {
      const [down, across] = gridOf(image_size, patch_size);
      return down === across && down > 0;
    },
    { path: ['image_size'], error: 'It must hold a square of patches' },
  );
type Settings = z.infer<typeof SETTINGS>;

/** Keys' cubic kernel, with PyTorch's a = -0.75. */
function cubic(distance: number): number {
  const [x, a] = [Math.abs(distance), -0.75];
  return x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : a * (((x - 5) * x + 8) * x - 4);
}

/** PyTorch's bicubic interpolation along one axis, without aligned corners, as a [to, from] matrix. */
function interpolation(from: number, to: number): tf.Tensor {
  const values = new Float32Array(to * from);
  for (let row = 0; row < to; row++) {
    const centre = ((row + 0.5) * from) / to - 0.5;
    for (let tap = Math.floor(centre) - 1; tap <= Math.floor(centre) + 2; tap++) {
      values[row * from + Math.min(from - 1, Math.max(0, tap))] += cubic(tap - centre);
    }
  }
  return tf.tensor(values, [to, from]);
}

/** Products with constants, so that a gradient reaches the table. */
function resample(positions: tf.Tensor, grid: readonly [number, number]): tf.Tensor {
  const [side, width] = [Math.sqrt(positions.shape[0]), positions.shape[1]!];
  if (grid.every((count) => count === side)) return positions;
  const alongFirstAxis = (x: tf.Tensor, to: number): tf.Tensor =>
    tf
      .matMul(interpolation(side, to), x.reshape([side, -1]))
      .reshape([to, -1, width])
      .transpose([1, 0, 2]);
  return grid.reduce(alongFirstAxis, positions).reshape([-1, width]);
}

function feedForward(weights: Weights, settings: Settings, name: string): Layer {
  const width = settings.hidden_size;
  const inner = Math.floor(width * settings.mlp_ratio);
  if (!settings.use_swiglu_ffn) {
    const expand = dense(weights, `${name}.mlp.fc1`, [width, inner]);
    const contract = dense(weights, `${name}.mlp.fc2`, [inner, width]);
    return (x) => contract(ACTIVATIONS[settings.hidden_act](expand(x)));
  }
  const gated = 8 * Math.ceil(Math.floor((2 * inner) / 3) / 8);
  // transformers holds this layer as two, so PEFT could not load one adapter for it.
  const expand = dense(weights, `${name}.mlp.weights_in`, [width, 2 * gated], { adaptable: false });
  const contract = dense(weights, `${name}.mlp.weights_out`, [gated, width]);
  return (x) => {
    const [gate, value] = tf.split(expand(x), 2, 2);
    return contract(silu(gate).mul(value));
  };
}

export const dinov2: Architecture<Settings, ImageEncoder> = {
  family: 'Dinov2',
  prefix: 'dinov2.',
  inMemory: (name) => attentionInMemory(name).replace('mlp.weights_out', 'mlp.down_proj'),
  targets: ['q_proj', 'v_proj'],
  settings: SETTINGS,
  implemented: IMAGE_IMPLEMENTED,
  build(weights, settings) {
    const { hidden_size: width, drop_path_rate: skipped } = settings;
    return {
      ...imageEncoder(weights, settings, {
        norms: ['norm1', 'norm2'],
        feedForward: (name) => feedForward(weights, settings, name),
        afterBranch(name, branch): Dropping {
          const scale = weights.pretrained(`${name}.layer_scale${branch}.lambda1`, [width]);
          return (x, drops) =>
            drops && skipped > 0
              ? x.mul(scale).mul(tf.dropout(tf.ones([x.shape[0], 1, 1]), skipped))
              : x.mul(scale);
        },
        resample,
      }),
      head: (layer) => ({
        needed: 'all',
        width: 2 * width,
        features: (states) => tf.concat([firstToken(states), states.slice([0, 1]).mean(1)], 1),
        logits: layer('classifier', 2 * width),
      }),
    };
  },
};
