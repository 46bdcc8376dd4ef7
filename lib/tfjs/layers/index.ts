/** Importing this registers our layers, so that TensorFlow.js loads a model that uses them. */
import * as tf from '@tensorflow/tfjs';

export { multiHeadAttention, type MultiHeadAttentionOptions } from './attention';
export { groupNormalization, type GroupNormalizationOptions } from './group-normalization';
export { loraDense, type LoraDenseOptions } from './lora-dense';
export { positionEmbedding, type PositionEmbeddingOptions } from './position-embedding';
export { rmsNormalization, type RmsNormalizationOptions } from './rms-normalization';
export { transformerBlock, type TransformerBlockOptions } from './transformer-block';
export { withGroupNormalization } from './with-group-normalization';

// TensorFlow.js reads its own saved 'gelu_new' as 'geluNew', and then knows no such activation.
const { classNameMap } = tf.serialization.SerializationMap.getMap();
classNameMap.geluNew ??= classNameMap.gelu_new;
