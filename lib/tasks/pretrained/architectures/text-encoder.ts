// What BERT, RoBERTa and DistilBERT share: blocks that normalise after each sum.
import type * as tf from '@tensorflow/tfjs';
import {
  ACTIVATIONS,
  type EncoderBlock,
  type Layer,
  dense,
  dropout,
  layerNorm,
  lookUp,
  repeat,
  selfAttention,
  throughBlocks,
} from '../blocks';
import type { Weights } from '../weights';
import type { TextEncoder } from './architecture';

/** By BERT's names. */
export interface EncoderSettings {
  readonly vocab_size: number;
  readonly hidden_size: number;
  readonly intermediate_size: number;
  readonly num_hidden_layers: number;
  readonly num_attention_heads: number;
  readonly max_position_embeddings: number;
  /** 0 if there is no table of types. */
  readonly type_vocab_size: number;
  readonly pad_token_id: number | null;
  readonly hidden_act: string;
  readonly layer_norm_eps: number;
  readonly initializer_range: number;
  readonly hidden_dropout_prob: number;
  readonly attention_probs_dropout_prob: number;
}

export interface Variant {
  /** The name of the list of blocks, and then the names within a block. */
  readonly blocks: string;
  readonly attention: readonly [query: string, key: string, value: string, result: string];
  readonly feedForward: readonly [string, string];
  readonly norms: readonly [string, string];
  /** Whether dropout follows the attention's last layer. */
  readonly dropsAttended: boolean;
  /** From the table of positions to a function of the token ids that gives their rows of it. */
  readonly place: (table: tf.Variable) => Layer;
}

function block(
  weights: Weights,
  settings: EncoderSettings,
  variant: Variant,
  index: number,
): EncoderBlock {
  const { hidden_size: width, intermediate_size: inner } = settings;
  const name = `${variant.blocks}.${index}`;
  const linear = (part: string, inputs = width, outputs = width): Layer =>
    dense(weights, `${name}.${part}`, [inputs, outputs]);
  const norm = (part: string): Layer =>
    layerNorm(weights, `${name}.${part}`, width, settings.layer_norm_eps);
  const attend = selfAttention(
    variant.attention.map((part) => linear(part)),
    settings.num_attention_heads,
    settings.attention_probs_dropout_prob,
  );
  const firstNorm = norm(variant.norms[0]);
  const expand = linear(variant.feedForward[0], width, inner);
  const contract = linear(variant.feedForward[1], inner, width);
  const secondNorm = norm(variant.norms[1]);
  const activate = ACTIVATIONS[settings.hidden_act];
  const drop = dropout(settings.hidden_dropout_prob);

  return (read, x, drops, mask) => {
    const attended = drop(attend(read, x, drops, mask), drops && variant.dropsAttended);
    const mixed = firstNorm(read.add(attended));
    return secondNorm(mixed.add(drop(contract(activate(expand(mixed))), drops)));
  };
}

export function textEncoder(
  weights: Weights,
  settings: EncoderSettings,
  variant: Variant,
): Omit<TextEncoder, 'head' | 'headLayers'> {
  const { hidden_size: width, type_vocab_size: tokenTypes } = settings;
  const table = (name: string, rows: number): tf.Variable =>
    weights.pretrained(`embeddings.${name}_embeddings.weight`, [rows, width]);
  const words = table('word', settings.vocab_size);
  const place = variant.place(table('position', settings.max_position_embeddings));
  const types = tokenTypes > 0 ? table('token_type', tokenTypes) : undefined;
  const norm = layerNorm(weights, 'embeddings.LayerNorm', width, settings.layer_norm_eps);
  const blocks = repeat(settings.num_hidden_layers, (i) => block(weights, settings, variant, i));
  const drop = dropout(settings.hidden_dropout_prob);

  return {
    width,
    tokenTypes,
    positions: settings.max_position_embeddings,
    vocabulary: settings.vocab_size,
    stddev: settings.initializer_range,
    states([ids, mask, given], needed, drops) {
      const typed = given && tokenTypes > 1 ? lookUp(types!, given) : types?.slice(0, 1);
      const placed = typed ? place(ids).add(typed) : place(ids);
      const embedded = norm(lookUp(words, ids, settings.pad_token_id ?? undefined).add(placed));
      return throughBlocks(blocks, drop(embedded, drops), needed, drops, mask.expandDims(1));
    },
  };
}
