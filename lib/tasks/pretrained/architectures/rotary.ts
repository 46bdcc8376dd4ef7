// Rotary position embeddings (Su et al. 2021), with the scalings that stretch them to longer texts.
import * as tf from '@tensorflow/tfjs';
import { z } from 'zod';
import type { Layer } from '../blocks';
import { type Implemented, size } from '../config';

const positive = z.number().positive();
const theta = z.number().gt(1);
const SCALING = z
  .object({
    rope_type: z.string().optional(),
    type: z.string().optional(),
    rope_theta: theta.optional(),
    factor: positive.nullish(),
    original_max_position_embeddings: size.optional(),
    low_freq_factor: positive.optional(),
    high_freq_factor: positive.optional(),
    attention_factor: positive.nullish(),
    mscale: z.number().min(0).nullish(),
    mscale_all_dim: z.number().min(0).nullish(),
    beta_fast: positive.nullish(),
    beta_slow: positive.nullish(),
    truncate: z.boolean().optional(),
  })
  .superRefine((scaling, context) => {
    const kind = kindOf(scaling);
    const missing = NEEDS[kind]?.find((field) => scaling[field] == null);
    if (missing) context.addIssue({ code: 'custom', path: [missing], message: `${kind} needs it` });
    if (kind === 'llama3' && !(scaling.high_freq_factor! > scaling.low_freq_factor!)) {
      const message = 'It must be above low_freq_factor';
      context.addIssue({ code: 'custom', path: ['high_freq_factor'], message });
    }
  });
type Scaling = z.infer<typeof SCALING>;

const kindOf = (scaling: { rope_type?: string; type?: string }): string =>
  scaling.rope_type ?? scaling.type ?? 'default';

/** The kinds of scaling, and the fields that each must have. */
const NEEDS: Record<string, readonly ('factor' | 'low_freq_factor' | 'high_freq_factor')[]> = {
  default: [],
  linear: ['factor'],
  // It changes nothing up to max_position_embeddings, and no longer text is taken.
  dynamic: [],
  llama3: ['factor', 'low_freq_factor', 'high_freq_factor'],
  yarn: [],
};

/** Before version 5, transformers wrote `rope_scaling` and `rope_theta`. */
export const ROTARY_FIELDS = {
  max_position_embeddings: size.default(2048),
  original_max_position_embeddings: size.optional(),
  rope_theta: theta.default(10000),
  rope_scaling: SCALING.nullish(),
  rope_parameters: SCALING.nullish(),
};
type Settings = z.infer<z.ZodObject<typeof ROTARY_FIELDS>>;

export const ROTARY_IMPLEMENTED: Implemented = Object.fromEntries([
  ['partial_rotary_factor', [1, null]],
  ...['rope_scaling', 'rope_parameters'].flatMap((name): [string, unknown[]][] => [
    [`${name}.rope_type`, Object.keys(NEEDS)],
    [`${name}.type`, Object.keys(NEEDS)],
    [`${name}.partial_rotary_factor`, [1, null]],
  ]),
]);

const clamp = (x: number): number => Math.min(1, Math.max(0, x));

/** YaRN (Peng et al. 2023): the share of each pair's frequency that is slowed. */
function yarnShares(
  scaling: Scaling,
  base: number,
  depth: number,
  trained: number,
): (pair: number) => number {
  const pairAt = (turns: number): number =>
    (depth * Math.log(trained / (2 * Math.PI * turns))) / (2 * Math.log(base));
  let [low, high] = [pairAt(scaling.beta_fast ?? 32), pairAt(scaling.beta_slow ?? 1)];
  if (scaling.truncate ?? true) [low, high] = [Math.floor(low), Math.ceil(high)];
  [low, high] = [Math.max(low, 0), Math.min(high, depth - 1)];
  return (pair) => clamp((pair - low) / (high - low || 0.001));
}

function yarnGain({ attention_factor, mscale, mscale_all_dim }: Scaling, factor: number): number {
  const gain = (weight: number): number => 1 + 0.1 * weight * Math.log(Math.max(factor, 1));
  return (
    attention_factor ?? (mscale && mscale_all_dim ? gain(mscale) / gain(mscale_all_dim) : gain(1))
  );
}

/** From positions [1 or texts, tokens] to the rotation of queries or keys of that `depth`. */
export function rotary(settings: Settings, depth: number): (positions: tf.Tensor) => Layer {
  const { rope_scaling: older, rope_parameters: newer, max_position_embeddings: most } = settings;
  const scaling = older && Object.keys(older).length > 0 ? older : (newer ?? {});
  const kind = kindOf(scaling);
  const base = scaling.rope_theta ?? settings.rope_theta;
  const trained =
    settings.original_max_position_embeddings ?? scaling.original_max_position_embeddings ?? most;
  const factor = scaling.factor ?? most / trained;
  const gain = kind === 'yarn' ? yarnGain(scaling, factor) : 1;

  function slowedShare(pair: number, frequency: number): number {
    if (kind === 'yarn') return yarnShares(scaling, base, depth, trained)(pair);
    if (kind !== 'llama3') return kind === 'linear' ? 1 : 0;
    const [low, high] = [scaling.low_freq_factor!, scaling.high_freq_factor!];
    return clamp((high - (trained * frequency) / (2 * Math.PI)) / (high - low));
  }
  const frequencies = Array.from({ length: depth / 2 }, (_, pair) => {
    const frequency = base ** ((-2 * pair) / depth);
    const share = slowedShare(pair, frequency);
    return frequency * (1 - share + share / factor);
  });

  return (positions) => {
    const angles = positions
      .toFloat()
      .reshape([...positions.shape, 1, 1])
      .mul(frequencies);
    const [cos, sin] = [angles.cos().mul(gain), angles.sin().mul(gain)];
    return (x) => {
      const [a, b] = tf.split(x, 2, 3);
      return tf.concat([a.mul(cos).sub(b.mul(sin)), b.mul(cos).add(a.mul(sin))], 3);
    };
  };
}
