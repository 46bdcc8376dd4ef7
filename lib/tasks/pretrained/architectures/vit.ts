// The vision transformer (Dosovitskiy et al. 2021), as transformers' ViTForImageClassification computes it.
import { z } from 'zod';
import { ACTIVATIONS, type Layer, dense, dropout, firstToken } from '../blocks';
import { divides, size } from '../config';
import type { Architecture, ImageEncoder } from './architecture';
import { IMAGE_FIELDS, IMAGE_IMPLEMENTED, attentionInMemory, imageEncoder } from './image-encoder';

const SETTINGS = z
  .object({ ...IMAGE_FIELDS, intermediate_size: size.default(3072) })
  .refine(...divides('num_attention_heads', 'hidden_size'));

export const vit: Architecture<z.infer<typeof SETTINGS>, ImageEncoder> = {
  family: 'ViT',
  prefix: 'vit.',
  inMemory: (name) =>
    attentionInMemory(name)
      .replace('encoder.layer.', 'layers.')
      .replace('intermediate.dense', 'mlp.fc1')
      .replace('output.dense', 'mlp.fc2'),
  targets: ['q_proj', 'v_proj'],
  settings: SETTINGS,
  implemented: IMAGE_IMPLEMENTED,
  build(weights, settings) {
    const { hidden_size: width, intermediate_size: inner } = settings;
    const activate = ACTIVATIONS[settings.hidden_act];
    return {
      ...imageEncoder(weights, settings, {
        norms: ['layernorm_before', 'layernorm_after'],
        feedForward(name): Layer {
          const expand = dense(weights, `${name}.intermediate.dense`, [width, inner]);
          const contract = dense(weights, `${name}.output.dense`, [inner, width]);
          return (x) => contract(activate(expand(x)));
        },
        afterBranch: () => dropout(settings.hidden_dropout_prob),
      }),
      head: (layer) => ({
        needed: 'first',
        width,
        features: firstToken,
        logits: layer('classifier', width),
      }),
    };
  },
};
