// RoBERTa (Liu et al. 2019), as transformers' RobertaForSequenceClassification computes it.
import * as tf from '@tensorflow/tfjs';
import { z } from 'zod';
import { dropout, firstToken, lookUp } from '../blocks';
import { divides, size } from '../config';
import type { Architecture, Head, TextEncoder } from './architecture';
import { BERT_FIELDS, BERT_VARIANT, bert } from './bert';
import { type Variant, textEncoder } from './text-encoder';

const SETTINGS = z
  .object({
    ...BERT_FIELDS,
    vocab_size: size.default(50265),
    pad_token_id: z.int().min(0).default(1),
  })
  .refine(...divides('num_attention_heads', 'hidden_size'))
  .refine((settings) => settings.pad_token_id + 1 < settings.max_position_embeddings, {
    path: ['pad_token_id'],
    error: 'Positions start after it, so it must be below max_position_embeddings - 1',
  });

export const roberta: Architecture<z.infer<typeof SETTINGS>, TextEncoder> = {
  family: 'Roberta',
  prefix: 'roberta.',
  targets: bert.targets,
  settings: SETTINGS,
  implemented: bert.implemented,
  build(weights, settings) {
    const { hidden_size: width, pad_token_id: padding } = settings;
    // The padding token stands at the position of its own id. The others are counted from there.
    const place: Variant['place'] = (table) => (ids) => {
      const counts = ids.notEqual(padding).toFloat();
      // A product gives the running sums, as a step with tf.cumsum is not compiled.
      const places = tf.range(0, ids.shape[1]!);
      const sums = counts.matMul(places.expandDims(1).lessEqual(places).toFloat());
      return lookUp(table, sums.mul(counts).add(padding), padding);
    };
    return {
      ...textEncoder(weights, settings, { ...BERT_VARIANT, place }),
      positions: settings.max_position_embeddings - padding - 1,
      headLayers: ['classifier.dense', 'classifier.out_proj'],
      head(layer): Head {
        const mix = layer('classifier.dense', width, width);
        const classify = layer('classifier.out_proj', width);
        const drop = dropout(settings.classifier_dropout ?? settings.hidden_dropout_prob);
        return {
          needed: 'first',
          width,
          features: firstToken,
          logits: (x, drops) => classify(drop(mix(drop(x, drops)).tanh(), drops)),
        };
      },
    };
  },
};
