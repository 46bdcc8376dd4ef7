// BERT (Devlin et al. 2019), as transformers' BertForSequenceClassification computes it.
import { z } from 'zod';
import {
  ACTIVATIONS,
  type Layer,
  dense,
  dropout,
  firstToken,
  headDense,
  positionEmbedding,
} from '../blocks';
import { divides, rate, size } from '../config';
import type { Architecture, Head, TextEncoder } from './architecture';
import { type Variant, textEncoder } from './text-encoder';

export const BERT_FIELDS = {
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
  initializer_range: z.number().min(0).max(1).default(0.02),
  hidden_dropout_prob: rate.default(0.1),
  attention_probs_dropout_prob: rate.default(0.1),
  classifier_dropout: rate.nullish(),
};
const SETTINGS = z.object(BERT_FIELDS).refine(...divides('num_attention_heads', 'hidden_size'));

export const BERT_VARIANT: Variant = {
  blocks: 'encoder.layer',
  attention: [
    'attention.self.query',
    'attention.self.key',
    'attention.self.value',
    'attention.output.dense',
  ],
  feedForward: ['intermediate.dense', 'output.dense'],
  norms: ['attention.output.LayerNorm', 'output.LayerNorm'],
  dropsAttended: true,
  place: positionEmbedding,
};

export const bert: Architecture<z.infer<typeof SETTINGS>, TextEncoder> = {
  family: 'Bert',
  prefix: 'bert.',
  targets: ['query', 'value'],
  settings: SETTINGS,
  implemented: {
    hidden_act: Object.keys(ACTIVATIONS),
    position_embedding_type: ['absolute'],
    is_decoder: [false],
  },
  build: (weights, settings) => ({
    ...textEncoder(weights, settings, BERT_VARIANT),
    headLayers: ['pooler.dense', 'classifier'],
    head(layer): Head {
      const width = settings.hidden_size;
      // A masked language model is saved with no pooler. A new one must learn, so it joins the head.
      const isStored = weights.shapeOf('pooler.dense.weight') !== undefined;
      const linear = isStored
        ? dense(weights, 'pooler.dense', [width, width])
        : headDense(weights, 'pooler.dense', [width, width], settings.initializer_range, (name) =>
            weights.inBase(name),
          );
      const pool: Layer = (x) => linear(x).tanh();
      const classify = layer('classifier', width);
      const drop = dropout(settings.classifier_dropout ?? settings.hidden_dropout_prob);
      return {
        needed: 'first',
        width,
        features: (states) => (isStored ? pool(firstToken(states)) : firstToken(states)),
        logits: (x, drops) => classify(drop(isStored ? x : pool(x), drops)),
      };
    },
  }),
};
