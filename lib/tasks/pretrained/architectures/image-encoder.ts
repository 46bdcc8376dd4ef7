// What ViT and DINOv2 share: patches as tokens, and blocks that normalise before each branch.
import * as tf from '@tensorflow/tfjs';
import { z } from 'zod';
import { ConfigurationError } from '../../../base/errors';
import {
  ACTIVATIONS,
  type Dropping,
  type EncoderBlock,
  type Layer,
  dense,
  dropout,
  layerNorm,
  repeat,
  selfAttention,
  throughBlocks,
} from '../blocks';
import { type Implemented, rate, size } from '../config';
import type { Weights } from '../weights';
import type { ImageEncoder } from './architecture';

type Pair = readonly [number, number];

/** A height and a width, or one number for both. */
export const sides = (usual: number): z.ZodType<Pair> =>
  z
    .union([size, z.tuple([size, size])])
    .default(usual)
    .transform((given): Pair => (typeof given === 'number' ? [given, given] : given));

export const IMAGE_FIELDS = {
  hidden_size: size.default(768),
  num_hidden_layers: size.default(12),
  num_attention_heads: size.default(12),
  head_dim: size.optional(),
  hidden_act: z.string().default('gelu'),
  layer_norm_eps: z.number().positive().default(1e-12),
  initializer_range: z.number().min(0).max(1).default(0.02),
  image_size: sides(224),
  patch_size: sides(16),
  qkv_bias: z.boolean().default(true),
  hidden_dropout_prob: rate.default(0),
  attention_probs_dropout_prob: rate.default(0),
};
type Settings = z.infer<z.ZodObject<typeof IMAGE_FIELDS>>;

export const IMAGE_IMPLEMENTED: Implemented = {
  hidden_act: Object.keys(ACTIVATIONS),
  num_channels: [3],
};

/** How many whole patches fit down and across. */
export const gridOf = ([height, width]: Pair, patch: Pair): Pair => [
  Math.floor(height / patch[0]),
  Math.floor(width / patch[1]),
];

/** transformers 5 renames the layers of attention as it loads them. */
export const attentionInMemory = (name: string): string =>
  name
    .replace(/attention\.attention\.([qkv])(?:uery|ey|alue)/, 'attention.$1_proj')
    .replace('attention.output.dense', 'attention.o_proj');

export interface Variant {
  /** The names of a block's two normalisations. */
  readonly norms: readonly [string, string];
  /** The second branch of the block called `name`. */
  feedForward(name: string): Layer;
  /** What the result of that block's first or second branch goes through before it is added. */
  afterBranch(name: string, branch: 1 | 2): Dropping;
  /** From the patches' positions, [patches, width], to those of another grid. Without it, one size is taken. */
  resample?(positions: tf.Tensor, grid: Pair): tf.Tensor;
}

function block(weights: Weights, settings: Settings, variant: Variant, name: string): EncoderBlock {
  const { hidden_size: width, num_attention_heads: heads } = settings;
  const inner = settings.head_dim ? heads * settings.head_dim : width;
  const [firstNorm, secondNorm] = variant.norms.map((part) =>
    layerNorm(weights, `${name}.${part}`, width, settings.layer_norm_eps),
  );
  const layers = ['query', 'key', 'value'].map((part) =>
    dense(weights, `${name}.attention.attention.${part}`, [width, inner], {
      biased: settings.qkv_bias,
    }),
  );
  layers.push(dense(weights, `${name}.attention.output.dense`, [inner, width]));
  const attend = selfAttention(layers, heads, settings.attention_probs_dropout_prob);
  const feed = variant.feedForward(name);
  const [afterFirst, afterSecond] = [variant.afterBranch(name, 1), variant.afterBranch(name, 2)];

  return (read, x, drops) => {
    const normal = firstNorm(x);
    const attended = attend(read === x ? normal : firstNorm(read), normal, drops);
    const mixed = read.add(afterFirst(attended, drops));
    return mixed.add(afterSecond(feed(secondNorm(mixed)), drops));
  };
}

/** [images × patches, 3 × a patch's pixels], in the order of a convolution's weight in PyTorch. */
function patchesOf(images: tf.Tensor, [down, across]: Pair, [height, width]: Pair): tf.Tensor {
  return images
    .slice(0, [-1, down * height, across * width])
    .reshape([-1, height, across, width, 3])
    .transpose([0, 2, 4, 1, 3])
    .reshape([-1, 3 * height * width]);
}

function embeddings(weights: Weights, settings: Settings, { resample }: Variant): Layer {
  const { hidden_size: width, patch_size: patch, image_size: usual } = settings;
  const weight = (name: string, shape: number[]): tf.Variable =>
    weights.pretrained(`embeddings.${name}`, shape);
  const [down, across] = gridOf(usual, patch);
  const first = weight('cls_token', [1, 1, width]);
  const table = weight('position_embeddings', [1, 1 + down * across, width]);
  const kernel = weight('patch_embeddings.projection.weight', [width, 3, ...patch]);
  const bias = weight('patch_embeddings.projection.bias', [width]);

  return (images) => {
    const given = images.shape.slice(1, 3) as [number, number];
    const grid = gridOf(given, patch);
    if (resample ? grid.includes(0) : !tf.util.arraysEqual(given, [...usual])) {
      const wanted = resample ? `at least ${patch.join(' × ')}` : usual.join(' × ');
      throw new ConfigurationError(`This model takes images of ${wanted} pixels. Resize them.`);
    }
    const [own, others] = tf.split(table.reshape([-1, width]), [1, down * across]);
    const placed = tf.concat([
      own.add(first.reshape([1, width])),
      resample?.(others, grid) ?? others,
    ]);
    const tokens = tf
      .matMul(patchesOf(images, grid, patch), kernel.reshape([width, -1]), false, true)
      .add(bias)
      .reshape([images.shape[0], -1, width]);
    return tf.concat([tf.zeros([images.shape[0], 1, width]), tokens], 1).add(placed);
  };
}

export function imageEncoder(
  weights: Weights,
  settings: Settings,
  variant: Variant,
): Omit<ImageEncoder, 'head'> {
  const width = settings.hidden_size;
  const embed = embeddings(weights, settings, variant);
  const blocks = repeat(settings.num_hidden_layers, (i) =>
    block(weights, settings, variant, `encoder.layer.${i}`),
  );
  const norm = layerNorm(weights, 'layernorm', width, settings.layer_norm_eps);
  const drop = dropout(settings.hidden_dropout_prob);
  const [down, across] = gridOf(settings.image_size, settings.patch_size);
  return {
    width,
    positions: 1 + down * across,
    vocabulary: 0,
    imageSize: settings.image_size,
    anySize: variant.resample !== undefined,
    stddev: settings.initializer_range,
    headLayers: ['classifier'],
    states: ([images], needed, drops) =>
      norm(throughBlocks(blocks, drop(embed(images), drops), needed, drops)),
  };
}
