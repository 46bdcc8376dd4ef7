// Llama (Touvron et al. 2023), as transformers' LlamaForCausalLM computes it.
import * as tf from '@tensorflow/tfjs';
import { z } from 'zod';
import {
  ACTIVATIONS,
  type Layer,
  dense,
  joinHeads,
  lookUp,
  repeat,
  rmsNorm,
  splitHeads,
} from '../blocks';
import { divides, rate, size } from '../config';
import type { Weights } from '../weights';
import type { Architecture, Context, Decoder } from './architecture';
import { ROTARY_FIELDS, ROTARY_IMPLEMENTED, rotary } from './rotary';

const SETTINGS = z
  .object({
    ...ROTARY_FIELDS,
    vocab_size: size.default(32000),
    hidden_size: size.default(4096),
    intermediate_size: size.default(11008),
    num_hidden_layers: size.default(32),
    num_attention_heads: size.default(32),
    num_key_value_heads: size.nullish(),
    head_dim: size.nullish(),
    hidden_act: z.string().default('silu'),
    rms_norm_eps: z.number().positive().default(1e-6),
    pad_token_id: z.int().nullish(),
    tie_word_embeddings: z.boolean().default(false),
    attention_bias: z.boolean().default(false),
    mlp_bias: z.boolean().default(false),
    attention_dropout: rate.nullish(),
  })
  .transform((given) => ({
    ...given,
    num_key_value_heads: given.num_key_value_heads ?? given.num_attention_heads,
    head_dim: given.head_dim ?? Math.floor(given.hidden_size / given.num_attention_heads),
  }))
  .refine(...divides('num_key_value_heads', 'num_attention_heads'))
  .refine(({ head_dim }) => head_dim > 0 && head_dim % 2 === 0, {
    path: ['head_dim'],
    error: 'It must be even and positive, and is by default hidden_size / num_attention_heads',
  });
type Settings = z.infer<typeof SETTINGS>;

type Block = (x: tf.Tensor, rotate: Layer, context: Context, drops: boolean) => tf.Tensor;

function block(weights: Weights, settings: Settings, index: number): Block {
  const { hidden_size: width, intermediate_size: inner, head_dim: depth } = settings;
  const { num_attention_heads: heads, num_key_value_heads: groups } = settings;
  const name = `layers.${index}`;
  const attending = (part: string, ...shape: [number, number]): Layer =>
    dense(weights, `${name}.self_attn.${part}_proj`, shape, { biased: settings.attention_bias });
  const feeding = (part: string, ...shape: [number, number]): Layer =>
    dense(weights, `${name}.mlp.${part}_proj`, shape, { biased: settings.mlp_bias });
  const [firstNorm, secondNorm] = ['input', 'post_attention'].map((part) =>
    rmsNorm(weights, `${name}.${part}_layernorm`, width, settings.rms_norm_eps),
  );
  const query = attending('q', width, heads * depth);
  const [key, value] = ['k', 'v'].map((part) => attending(part, width, groups * depth));
  const project = attending('o', heads * depth, width);
  const [gate, expand] = ['gate', 'up'].map((part) => feeding(part, width, inner));
  const contract = feeding('down', inner, width);
  const activate = ACTIVATIONS[settings.hidden_act];

  return (x, rotate, context, drops) => {
    const normal = firstNorm(x);
    const attended = context.attend(
      index,
      rotate(splitHeads(query(normal), heads)),
      rotate(splitHeads(key(normal), groups)),
      splitHeads(value(normal), groups),
      drops ? (settings.attention_dropout ?? 0) : 0,
    );
    const mixed = x.add(project(joinHeads(attended)));
    const fed = secondNorm(mixed);
    return mixed.add(contract(activate(gate(fed)).mul(expand(fed))));
  };
}

export const llama: Architecture<Settings, Decoder> = {
  family: 'Llama',
  prefix: 'model.',
  targets: ['q_proj', 'v_proj'],
  settings: SETTINGS,
  implemented: { hidden_act: Object.keys(ACTIVATIONS), ...ROTARY_IMPLEMENTED },
  build(weights, settings) {
    const { hidden_size: width, vocab_size: vocabulary, tie_word_embeddings: tied } = settings;
    const [words, output] = weights.tables('embed_tokens.weight', [vocabulary, width], tied);
    const blocks = repeat(settings.num_hidden_layers, (i) => block(weights, settings, i));
    const norm = rmsNorm(weights, 'norm', width, settings.rms_norm_eps);
    const rotation = rotary(settings, settings.head_dim);
    // Early files have -1, which PyTorch counts from the end.
    const given = settings.pad_token_id ?? undefined;
    const padding = given !== undefined && given < 0 ? given + vocabulary : given;
    return {
      vocabulary,
      positions: settings.max_position_embeddings,
      table: output(),
      cachedPerToken: 2 * blocks.length * settings.num_key_value_heads * settings.head_dim,
      states(ids, context, drops): tf.Tensor {
        const rotate = rotation(context.positions);
        const step = (x: tf.Tensor, next: Block): tf.Tensor =>
          tf.tidy(() => next(x, rotate, context, drops));
        return norm(blocks.reduce(step, lookUp(words, ids, padding)));
      },
    };
  },
};
