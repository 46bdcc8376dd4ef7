// BERT (Devlin et al. 2019), as transformers' BertForSequenceClassification computes it.
import { join } from 'node:path';
import * as tf from '@tensorflow/tfjs';
import { z } from 'zod';
import { ConfigurationError, checkInteger, checkOptions } from '../../../base/errors';
import { attention } from '../../../tfjs/fused';
import type { FunctionModel } from '../../../training/models/model';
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
import { classifierHead } from '../heads';
import { TUNING_OPTIONS, type TuningOptions, checkTuning } from '../tuning';
import { type Loaded, Weights } from '../weights';

// The defaults are those of transformers, which may leave them out of the file.
const SETTINGS = z
  .object({
    vocab_size: size.default(30522),
    hidden_size: size.default(768),
    intermediate_size: size.default(3072),
    num_hidden_layers: size.default(12),
    num_attention_heads: size.default(12),
    max_position_embeddings: size.default(512),
    type_vocab_size: size.default(2),
    pad_token_id: z.int().min(0).nullable().default(0),
    hidden_act: z.string().default('gelu'),
    layer_norm_eps: z.number().positive().default(1e-12),
    initializer_range: z.number().min(0).default(0.02),
    hidden_dropout_prob: rate.default(0.1),
    attention_probs_dropout_prob: rate.default(0.1),
    classifier_dropout: rate.nullish(),
  })
  .refine((settings) => settings.hidden_size % settings.num_attention_heads === 0, {
    path: ['num_attention_heads'],
    error: 'It must divide hidden_size',
  });
type Settings = z.infer<typeof SETTINGS>;

const IMPLEMENTED = {
  hidden_act: Object.keys(ACTIVATIONS),
  position_embedding_type: ['absolute'],
  is_decoder: [false],
};

function embeddings(weights: Weights, settings: Settings): Layer {
  const width = settings.hidden_size;
  const table = (name: string, rows: number): tf.Variable =>
    weights.pretrained(`embeddings.${name}_embeddings.weight`, [rows, width]);
  const words = table('word', settings.vocab_size);
  const positions = positionEmbedding(table('position', settings.max_position_embeddings));
  const types = table('token_type', settings.type_vocab_size);
  const norm = layerNorm(weights, 'embeddings.LayerNorm', width, settings.layer_norm_eps);
  return (ids) => {
    const placed = positions(ids).add(types.slice(0, 1));
    return norm(lookUp(words, ids, settings.pad_token_id ?? undefined).add(placed));
  };
}

/** The new states of the tokens in `read`, which attend to all of `x`. */
type Block = (read: tf.Tensor, x: tf.Tensor, mask: tf.Tensor, drops: boolean) => tf.Tensor;

function block(weights: Weights, settings: Settings, index: number): Block {
  const { hidden_size: width, intermediate_size: inner, num_attention_heads: heads } = settings;
  const name = `encoder.layer.${index}`;
  const linear = (part: string, inputs = width, outputs = width): Layer =>
    dense(weights, `${name}.${part}`, [inputs, outputs], 'out-in');
  const norm = (part: string): Layer =>
    layerNorm(weights, `${name}.${part}.LayerNorm`, width, settings.layer_norm_eps);
  const [query, key, value] = ['query', 'key', 'value'].map((part) =>
    linear(`attention.self.${part}`),
  );
  const [project, firstNorm] = [linear('attention.output.dense'), norm('attention.output')];
  const expand = linear('intermediate.dense', width, inner);
  const [contract, secondNorm] = [linear('output.dense', inner, width), norm('output')];
  const activate = ACTIVATIONS[settings.hidden_act];

  return (read, x, mask, drops) => {
    const drop: Layer = (y) => dropout(y, drops ? settings.hidden_dropout_prob : 0);
    const [q, k, v] = [query(read), key(x), value(x)].map((y) => splitHeads(y, heads));
    const attended = attention(q, k, v, {
      mask,
      dropout: drops ? settings.attention_probs_dropout_prob : 0,
    });
    const mixed = firstNorm(read.add(drop(project(joinHeads(attended)))));
    return secondNorm(mixed.add(drop(contract(activate(expand(mixed))))));
  };
}

/** A classifier of texts. */
export interface Classifier extends FunctionModel, Loaded {
  /** From token ids and their mask, both [texts, tokens], to logits. A token with mask 0 is not seen. */
  apply(inputs: tf.Tensor[], mode: { training: boolean }): tf.Tensor;
}

function checkInputs(inputs: unknown): [ids: tf.Tensor, mask: tf.Tensor] {
  const [ids, mask, ...more] = [inputs].flat();
  const both = ids instanceof tf.Tensor && mask instanceof tf.Tensor && more.length === 0;
  if (both && tf.util.arraysEqual(ids.shape, mask.shape)) return [ids, mask];
  throw new ConfigurationError(
    'BERT takes two inputs of one shape, [texts, tokens]: the token ids and the attention mask.',
  );
}

/** The BERT in `folder`, with a head for `classes` classes that reads the first token. */
export function bertClassifier(
  folder: string,
  options: TuningOptions & { classes: number },
): Classifier {
  checkOptions('bertClassifier', options, ['classes', ...TUNING_OPTIONS]);
  const classes = checkInteger('classes', options.classes, { min: 2, max: 2 ** 20 });
  const tuning = checkTuning(options, ['query', 'value']);
  const settings = new Config(join(folder, 'config.json')).read('bert', SETTINGS, IMPLEMENTED);

  return Weights.load(folder, 'bert.', tuning, (weights) => {
    const width = settings.hidden_size;
    const embed = embeddings(weights, settings);
    const blocks: Block[] = [];
    for (let i = 0; i < settings.num_hidden_layers; i++) blocks.push(block(weights, settings, i));
    const pool = dense(weights, 'pooler.dense', [width, width], 'out-in');
    const classify = classifierHead(weights, width, classes, settings.initializer_range);
    const headRate = settings.classifier_dropout ?? settings.hidden_dropout_prob;

    const apply: Classifier['apply'] = (inputs, { training }) => {
      const [ids, mask] = checkInputs(inputs);
      const drops = training && tuning.dropout;
      const seen = mask.expandDims(1);
      const first = blocks.reduce(
        // The head reads the first token alone, so the last block computes no other.
        (x, next, i) =>
          tf.tidy(() => next(i === blocks.length - 1 ? x.slice(0, [-1, 1]) : x, x, seen, drops)),
        dropout(embed(ids), drops ? settings.hidden_dropout_prob : 0),
      );
      return classify(dropout(pool(first.squeeze([1])).tanh(), drops ? headRate : 0));
    };
    return { apply };
  });
}
