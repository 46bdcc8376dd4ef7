// GPT-2 (Radford et al. 2019), as transformers' GPT2LMHeadModel computes it.
import * as tf from '@tensorflow/tfjs';
import { z } from 'zod';
import {
  ACTIVATIONS,
  type Layer,
  dense,
  dropout,
  joinHeads,
  layerNorm,
  lookUp,
  repeat,
  splitHeads,
} from '../blocks';
import { divides, rate, size } from '../config';
import type { Weights } from '../weights';
import type { Architecture, Context, Decoder } from './architecture';

const SETTINGS = z
  .object({
    vocab_size: size.default(50257),
    n_embd: size.default(768),
    n_inner: size.nullish(),
    n_layer: size.default(12),
    n_head: size.default(12),
    n_positions: size.default(1024),
    activation_function: z.string().default('gelu_new'),
    layer_norm_epsilon: z.number().positive().default(1e-5),
    tie_word_embeddings: z.boolean().default(true),
    embd_pdrop: rate.default(0.1),
    attn_pdrop: rate.default(0.1),
    resid_pdrop: rate.default(0.1),
  })
  .refine(...divides('n_head', 'n_embd'));
type Settings = z.infer<typeof SETTINGS>;

type Block = (x: tf.Tensor, context: Context, drops: boolean) => tf.Tensor;

function block(weights: Weights, settings: Settings, index: number): Block {
  const width = settings.n_embd;
  const inner = settings.n_inner ?? 4 * width;
  const linear = (part: string, inputs: number, outputs: number): Layer =>
    dense(weights, `h.${index}.${part}`, [inputs, outputs], { layout: 'in-out' });
  const norm = (part: string): Layer =>
    layerNorm(weights, `h.${index}.${part}`, width, settings.layer_norm_epsilon);
  const [firstNorm, spread] = [norm('ln_1'), linear('attn.c_attn', width, 3 * width)];
  const project = linear('attn.c_proj', width, width);
  const [secondNorm, expand] = [norm('ln_2'), linear('mlp.c_fc', width, inner)];
  const contract = linear('mlp.c_proj', inner, width);
  const activate = ACTIVATIONS[settings.activation_function];
  const drop = dropout(settings.resid_pdrop);

  return (x, context, drops) => {
    const [q, k, v] = tf
      .split(spread(firstNorm(x)), 3, 2)
      .map((y) => splitHeads(y, settings.n_head));
    const attended = context.attend(index, q, k, v, drops ? settings.attn_pdrop : 0);
    const mixed = x.add(drop(project(joinHeads(attended)), drops));
    return mixed.add(drop(contract(activate(expand(secondNorm(mixed)))), drops));
  };
}

export const gpt2: Architecture<Settings, Decoder> = {
  family: 'GPT2',
  prefix: 'transformer.',
  targets: ['c_attn'],
  settings: SETTINGS,
  implemented: {
    activation_function: Object.keys(ACTIVATIONS),
    scale_attn_weights: [true],
    scale_attn_by_inverse_layer_idx: [false],
  },
  build(weights, settings) {
    const { n_embd: width, vocab_size: vocabulary, tie_word_embeddings: tied } = settings;
    const [words, output] = weights.tables('wte.weight', [vocabulary, width], tied);
    const places = weights.pretrained('wpe.weight', [settings.n_positions, width]);
    const blocks = repeat(settings.n_layer, (i) => block(weights, settings, i));
    const norm = layerNorm(weights, 'ln_f', width, settings.layer_norm_epsilon);
    const drop = dropout(settings.embd_pdrop);
    return {
      vocabulary,
      positions: settings.n_positions,
      table: output(),
      cachedPerToken: 2 * blocks.length * width,
      states(ids, context, drops): tf.Tensor {
        const placed = lookUp(places, context.positions);
        const embedded = drop(lookUp(words, ids).add(placed), drops);
        return norm(blocks.reduce((x, next) => tf.tidy(() => next(x, context, drops)), embedded));
      },
    };
  },
};
