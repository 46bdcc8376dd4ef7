// DistilBERT (Sanh et al. 2019), as transformers' DistilBertForSequenceClassification computes it.
import { z } from 'zod';
import { ACTIVATIONS, dropout, firstToken, positionEmbedding } from '../blocks';
import { divides, rate, size } from '../config';
import type { Architecture, Head, TextEncoder } from './architecture';
import { BERT_FIELDS } from './bert';
import { type Variant, textEncoder } from './text-encoder';

const { vocab_size, max_position_embeddings, pad_token_id, initializer_range } = BERT_FIELDS;
const SETTINGS = z
  .object({
    vocab_size,
    max_position_embeddings,
    pad_token_id,
    initializer_range,
    dim: size.default(768),
    hidden_dim: size.default(3072),
    n_layers: size.default(6),
    n_heads: size.default(12),
    activation: z.string().default('gelu'),
    dropout: rate.default(0.1),
    attention_dropout: rate.default(0.1),
    seq_classif_dropout: rate.default(0.2),
  })
  .refine(...divides('n_heads', 'dim'));

const VARIANT: Variant = {
  blocks: 'transformer.layer',
  attention: ['attention.q_lin', 'attention.k_lin', 'attention.v_lin', 'attention.out_lin'],
  feedForward: ['ffn.lin1', 'ffn.lin2'],
  norms: ['sa_layer_norm', 'output_layer_norm'],
  dropsAttended: false,
  place: positionEmbedding,
};

export const distilbert: Architecture<z.infer<typeof SETTINGS>, TextEncoder> = {
  family: 'DistilBert',
  prefix: 'distilbert.',
  targets: ['q_lin', 'v_lin'],
  settings: SETTINGS,
  implemented: { activation: Object.keys(ACTIVATIONS) },
  build(weights, settings) {
    const width = settings.dim;
    const asBert = {
      ...settings,
      hidden_size: width,
      intermediate_size: settings.hidden_dim,
      num_hidden_layers: settings.n_layers,
      num_attention_heads: settings.n_heads,
      type_vocab_size: 0,
      hidden_act: settings.activation,
      layer_norm_eps: 1e-12,
      hidden_dropout_prob: settings.dropout,
      attention_probs_dropout_prob: settings.attention_dropout,
    };
    return {
      ...textEncoder(weights, asBert, VARIANT),
      headLayers: ['pre_classifier', 'classifier'],
      head(layer): Head {
        const [mix, classify] = [layer('pre_classifier', width, width), layer('classifier', width)];
        const drop = dropout(settings.seq_classif_dropout);
        return {
          needed: 'first',
          width,
          features: firstToken,
          logits: (x, drops) => classify(drop(mix(x).relu(), drops)),
        };
      },
    };
  },
};
