// GPT-2 (Radford et al. 2019), as transformers' GPT2LMHeadModel computes it.
import { join } from 'node:path';
import * as tf from '@tensorflow/tfjs';
import { z } from 'zod';
import { checkOptions } from '../../../base/errors';
import { attention } from '../../../tfjs/fused';
import {
  ACTIVATIONS,
  type Layer,
  dense,
  dropout,
  joinHeads,
  layerNorm,
  lookUp,
  positionEmbedding,
  splitHeads,
} from '../blocks';
import { Config, rate, size } from '../config';
import { type Decoder, type LanguageModel, languageModel } from '../heads';
import { TUNING_OPTIONS, type TuningOptions, checkTuning } from '../tuning';
import { Weights } from '../weights';

// The defaults are those of transformers, which may leave them out of the file.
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
    embd_pdrop: rate.default(0.1),
    attn_pdrop: rate.default(0.1),
    resid_pdrop: rate.default(0.1),
  })
  .refine((settings) => settings.n_embd % settings.n_head === 0, {
    path: ['n_head'],
    error: 'It must divide n_embd',
  });
type Settings = z.infer<typeof SETTINGS>;

const IMPLEMENTED = {
  activation_function: Object.keys(ACTIVATIONS),
  scale_attn_weights: [true],
  scale_attn_by_inverse_layer_idx: [false],
  tie_word_embeddings: [true],
};

type Block = (x: tf.Tensor, drops: boolean) => tf.Tensor;

function block(weights: Weights, settings: Settings, index: number): Block {
  const width = settings.n_embd;
  const inner = settings.n_inner ?? 4 * width;
  const linear = (part: string, inputs: number, outputs: number): Layer =>
    dense(weights, `h.${index}.${part}`, [inputs, outputs], 'in-out');
  const norm = (part: string): Layer =>
    layerNorm(weights, `h.${index}.${part}`, width, settings.layer_norm_epsilon);
  const [firstNorm, spread] = [norm('ln_1'), linear('attn.c_attn', width, 3 * width)];
  const project = linear('attn.c_proj', width, width);
  const [secondNorm, expand] = [norm('ln_2'), linear('mlp.c_fc', width, inner)];
  const contract = linear('mlp.c_proj', inner, width);
  const activate = ACTIVATIONS[settings.activation_function];

  return (x, drops) => {
    const drop: Layer = (y) => dropout(y, drops ? settings.resid_pdrop : 0);
    const [q, k, v] = tf
      .split(spread(firstNorm(x)), 3, 2)
      .map((y) => splitHeads(y, settings.n_head));
    const attended = attention(q, k, v, { causal: true, dropout: drops ? settings.attn_pdrop : 0 });
    const mixed = x.add(drop(project(joinHeads(attended))));
    return mixed.add(drop(contract(activate(expand(secondNorm(mixed))))));
  };
}

/** The GPT-2 in `folder`. One variable is both its table of tokens and its output layer. */
export function gpt2(folder: string, options: TuningOptions = {}): LanguageModel {
  checkOptions('gpt2', options, TUNING_OPTIONS);
  const tuning = checkTuning(options, ['c_attn']);
  const settings = new Config(join(folder, 'config.json')).read('gpt2', SETTINGS, IMPLEMENTED);

  const decoder = (weights: Weights): Decoder => {
    const width = settings.n_embd;
    const table = weights.pretrained('wte.weight', [settings.vocab_size, width]);
    const positions = positionEmbedding(
      weights.pretrained('wpe.weight', [settings.n_positions, width]),
    );
    const blocks: Block[] = [];
    for (let i = 0; i < settings.n_layer; i++) blocks.push(block(weights, settings, i));
    const norm = layerNorm(weights, 'ln_f', width, settings.layer_norm_epsilon);

    const hidden: Decoder['hidden'] = (ids, { training }) => {
      const drops = training && tuning.dropout;
      const placed = positions(ids);
      const embedded = dropout(lookUp(table, ids).add(placed), drops ? settings.embd_pdrop : 0);
      return norm(blocks.reduce((x, next) => tf.tidy(() => next(x, drops)), embedded));
    };
    return { hidden, table };
  };
  return languageModel(Weights.load(folder, 'transformer.', tuning, decoder));
}
