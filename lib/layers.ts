/**
 * Layers that TensorFlow.js lacks. Importing it registers them, so that a saved model that uses them
 * loads. It needs no addon and no Node module, and so works in a browser too.
 * @module
 */
export * from './tfjs/layers';
