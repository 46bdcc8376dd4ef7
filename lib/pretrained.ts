/**
 * Private fine-tuning of pretrained models, for texts and images.
 * @module
 */
import './tfjs/backends';

export * from './tasks/pretrained';
